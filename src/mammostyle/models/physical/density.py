"""Telling a difference between two sites' patients from one between their scanners.

Matching quantiles takes every difference between two histograms for the scanners'. But if one
site's breasts are denser, each rank there holds tissue that ranks higher here, by about the same
amount in log odds. That is the `shift`.
"""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, logit, softmax

from mammostyle.models.physical.profile import CLASSES, DEPTHS_MM, RANKS, SHARES, Profile
from mammostyle.models.physical.sampling import FREQUENCIES, Values

_SHIFTS = np.linspace(-2, 2, 41)
_LEAST_SHIFT = 0.6  # Smaller ones are found between equal populations too.
_NO_GLANDS = (DEPTHS_MM >= 1) & (DEPTHS_MM < 5)
_TEXTURE = (FREQUENCIES > 0.15) & (FREQUENCIES < 0.4)  # Where grain and blur are slight.
_TEXTURE_ERROR = 0.06
_COARSEST, _CONTRAST_BY_DENSITY = 3, 0.25


def at_equal_density(source: Profile, target: Profile) -> Values:
    """The quantiles that the target would have inside the rim, with the source's patients."""
    costs = [_strangeness(each, source, target) for each in _shifted(target.values.tones)]
    shift = float(softmax(-np.array(costs) - _SHIFTS**2 / 2) @ _SHIFTS)
    shift *= 1 - (_LEAST_SHIFT / max(abs(shift), _LEAST_SHIFT)) ** 4
    return _shifted(target.values.tones, shift)


def chance_alike(source: Profile, target: Profile) -> float:
    """That the sites have one tone curve: density explains their quantiles, and their rims agree.

    The tissue just under the skin has no glands, and runs from air to fat as a grey wedge does.
    Nor do sites share a curve if their coarsest detail differs by more than density explains, or if
    texture differs far more in some tones than in others, as under an S-shaped curve.
    """
    ours, theirs = source.values, target.values
    # Both ways, since a fatty site's quantiles say little about dense tissue.
    misfit = min(
        np.min(
            (_shifted(b.values.tones) - a.values.tones) ** 2 @ SHARES / tone_error(a, b) ** 2
            + (_SHIFTS / 1.2) ** 2
        )
        for a, b in ((source, target), (target, source))
    )
    error = np.hypot(source.errors.rim, target.errors.rim) + 0.01 * target.span
    # A rim that is out of sight counts as one that differs by chance.
    rim = np.nan_to_num(((theirs.rim - ours.rim) / error)[_NO_GLANDS] ** 2, nan=1).mean()
    before, after = (each.log_powers[:_COARSEST].mean() / 2 for each in (ours, theirs))
    contrast = ((after - before) / _CONTRAST_BY_DENSITY) ** 4
    uneven = (_unevenness(_texture(target) - _texture(source)) / 6) ** 2
    # The weights were set on simulated changes to real tissue.
    return float(expit(4 - 0.3 * misfit - 2.5 * rim - contrast - uneven))


def tone_error(source: Profile, target: Profile) -> float:
    """By how much other patients' tones would differ, once their density is allowed for."""
    between_samples = np.sqrt(SHARES @ (source.errors.tones**2 + target.errors.tones**2))
    return float(0.4 * between_samples + 0.01 * target.span)


def _shifted(tones: Values, shifts: Values | float = _SHIFTS) -> Values:
    """`[RANKS]` for each of `shifts`: the quantiles that a site would have with another density."""
    quantile = make_interp_spline(logit(RANKS), tones, k=1)
    return np.asarray(quantile(np.add.outer(shifts, logit(RANKS))).clip(0, 1))


def _strangeness(matched: Values, source: Profile, target: Profile) -> float:
    """How unlike a scanner it would be to turn the source's quantiles into `matched`.

    A scanner's curve is smooth, and where it stretches tones most it stretches texture most. Each
    miss costs log(1 + z²), so that one which no shift mends has no say.
    """
    ours, theirs = source.values, target.values
    crooked = SHARES @ _bends(matched, source, target) ** 2 / (tone_error(source, target) / 3) ** 2

    toned, slopes = source.toned_classes(ours.tones, matched)
    gains = np.interp(toned, theirs.class_tones, _texture(target)) - _texture(source) - slopes
    return float(np.log1p([crooked, _unevenness(gains)]).sum())


def _texture(site: Profile) -> Values:
    """The logarithm of its amplitude in each class of tone."""
    return np.asarray(site.values.log_powers[_TEXTURE].mean(axis=(0, 2)) / 2)


def _unevenness(gains: Values) -> float:
    """The variance of each class's gain in texture, over that which chance would give."""
    return float(
        np.cov(np.nan_to_num(gains), aweights=np.diff(CLASSES), ddof=0) / _TEXTURE_ERROR**2
    )


def _bends(matched: Values, source: Profile, target: Profile) -> Values:
    """`matched`, less the power of the source's quantiles that comes nearest."""
    x, y = source.values.tones + 0.01 * source.span, matched + 0.01 * target.span
    terms = np.stack([np.ones_like(x), np.log(np.maximum(x, 1e-9))], axis=1)
    weights = SHARES**0.25 * y
    fitted = terms @ np.linalg.lstsq(terms * weights[:, None], weights * np.log(y))[0]
    return np.asarray(y - np.exp(fitted))
