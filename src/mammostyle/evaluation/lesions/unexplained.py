"""What is left of a translation once its overall tone and sharpness are accounted for."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammostyle.evaluation.arrays import Mask, Pixels

FITTED_PIXELS = 4096
REWEIGHTINGS = 4
TONE_BANDS = 8
LEAST_GRAIN = 1e-3


def unexplained(terms: Pixels, translated: Pixels, tissue: Mask) -> Pixels:
    """`translated` less its prediction from its source's `terms`, by one rule for the image."""
    terms = terms.reshape(-1, translated.size)
    # A pixel that was clipped to black or white says nothing about the rule.
    unclipped = tissue & (translated > 0) & (translated < 1)
    sample = _sample(unclipped if unclipped.any() else tissue)
    rule = _robust_fit(terms[:, sample].T.astype(np.float64), translated.ravel()[sample])
    residual = translated - (rule.astype(np.float32) @ terms).reshape(tissue.shape).clip(0, 1)
    if not tissue.all():
        residual[~tissue] = translated[~tissue] - np.median(translated[~tissue])
    return np.asarray(residual)


def grain_map(residual: Pixels, predicted: Pixels, tissue: Mask) -> Pixels:
    """The strength of the grain at each pixel, taken to depend on brightness alone.

    Equalising multiplies the grain of the commonest tones and damps that of the rest.
    """
    sample = _sample(tissue)
    fine = (residual - ndimage.uniform_filter(residual, 5)).ravel()[sample]
    tones = predicted.ravel()[sample]
    bands = np.array_split(tones.argsort(), min(TONE_BANDS, len(sample)))
    # Looking up 256 levels is several times quicker than interpolating at every pixel.
    grain = np.interp(
        np.linspace(0, 1, 256),
        [tones[band].mean() for band in bands],
        [deviation(fine[band]) for band in bands],
    )
    return (grain + LEAST_GRAIN).astype(np.float32)[np.rint(255 * predicted).astype(np.uint8)]


def deviation(values: NDArray[np.floating]) -> float:
    """The standard deviation of normal values about 0, which a few outliers do not move."""
    values = values[:: 1 + len(values) // FITTED_PIXELS]
    return 1.4826 * float(np.median(np.abs(values))) if len(values) else 0.0


def _sample(tissue: Mask) -> NDArray[np.intp]:
    pixels = np.flatnonzero(tissue)
    return pixels[:: (len(pixels) // FITTED_PIXELS) | 1]  # An odd step visits every column.


def terms_of(source: Pixels, tissue: Mask) -> Pixels:
    """[N, H, W]: a tone curve, detail at three scales with a gain that follows tone, and slopes."""
    tone = (source - source[tissue].mean()) / (source[tissue].std() + np.float32(LEAST_GRAIN))
    fine = ndimage.gaussian_filter(tone, 0.8, truncate=3)
    medium = ndimage.gaussian_filter(fine, 1.3, truncate=3)
    coarse = ndimage.gaussian_filter(medium, 2.6, truncate=3)
    square, fine_square = tone * tone, fine * fine
    curve = [np.ones_like(tone), tone, square, square * tone]
    detail = [tone - fine, fine - medium, medium - coarse]
    by_tone = [band * gain for band in detail for gain in (fine, fine_square)]
    # Slopes take up the fraction of a pixel that is left of a shift.
    return np.stack([*curve, *detail, *by_tone, *np.gradient(tone)])


def _robust_fit(terms: NDArray[np.float64], values: Pixels) -> NDArray[np.float64]:
    """Least squares under Cauchy weights, so that a spot does not bend the rule to hide itself."""
    weights = np.ones(len(values))
    for _ in range(REWEIGHTINGS):
        weighted = terms.T * weights
        rule = np.linalg.lstsq(weighted @ terms, weighted @ values, rcond=1e-10)[0]
        errors = values - terms @ rule
        weights = 1 / (1 + (errors / (3 * deviation(errors) + LEAST_GRAIN)) ** 2)
    return np.asarray(rule)
