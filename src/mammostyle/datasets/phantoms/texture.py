"""Random fields that look like breast tissue. Lengths are in pixels."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Field = NDArray[np.float32]


def power_law_noise(
    rng: np.random.Generator, shape: tuple[int, ...], exponent: float, largest_px: float
) -> Field:
    """Noise of unit variance whose power falls as 1 / f^exponent, and is flat above `largest_px`.

    Mammograms have an exponent near 3.
    """
    padded = [fft.next_fast_len(size, real=True) for size in shape]
    squared = fft.fftfreq(padded[0])[:, None] ** 2 + fft.rfftfreq(padded[1]) ** 2
    amplitude = (squared + largest_px**-2).astype(np.float32) ** (-exponent / 4)
    white = rng.standard_normal(padded, dtype=np.float32)
    noise = fft.irfft2(fft.rfft2(white) * amplitude, padded)[: shape[0], : shape[1]]
    return np.asarray((noise - noise.mean()) / noise.std(), dtype=np.float32)


def strands(
    rng: np.random.Generator, shape: tuple[int, ...], focus: tuple[float, float], gap_px: float
) -> Field:
    """Thin lines in [0, 1], about `gap_px` apart, that drift towards `focus` (row, column).

    They are the zero crossings of smooth noise laid out in polar coordinates about the focus and
    stretched along the radius, as ducts and Cooper's ligaments run towards the nipple.
    """
    rows, columns = np.indices(shape, dtype=np.float32)
    down, back = rows - focus[0], focus[1] - columns
    along = np.hypot(down, back) / (5 * gap_px)
    across = (np.arctan2(down, back) + np.pi) * (0.4 * shape[0] / gap_px)
    knots = rng.standard_normal((int(along.max()) + 2, int(across.max()) + 2), dtype=np.float32)
    noise = ndimage.map_coordinates(knots, [along, across], order=1)
    noise = ndimage.gaussian_filter(noise, gap_px / 6, truncate=3)
    # Dividing by the slope turns a value into a distance, so that every line is equally thin.
    distance = noise / (np.hypot(*np.gradient(noise)) + 1e-6)
    width = max(0.8, gap_px / 7)
    return np.asarray(1 / (1 + (distance / width) ** 2) ** 2, dtype=np.float32)
