"""Find the grey level of air, in reduced images."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.morphology import convex_hull_image

from mammostyle.imaging.geometry import extent
from mammostyle.imaging.morphology import Mask, areas, closed, dilated, opened

Pixels = NDArray[np.float32]

# Shares of the contrast.
_FLAT = 0.04  # What air may change between neighbouring places, after smoothing.
_UNEVEN = 0.02  # Its interquartile range, after smoothing.
_AT_END = 0.1  # How near it lies to an end of the grey scale.
_LEAST_AIR = 0.03  # Of the image's area.
_EMBRACED = 0.03  # Of the tissue: what lies within the convex hull of the air.
_SHORTEST_SKIN = 0.2  # Of the long side.


def air_ceiling(small: Pixels, samples: Pixels) -> float:
    """The brightest that air gets, judged from the flat, dark places farthest from the breast.

    `samples` holds one pixel from each block that `small` averages. Without such places the
    ceiling is 0, so that only black counts as air.
    """
    smooth = ndimage.uniform_filter(small, 5)[::2, ::2]
    grey = smooth[smooth < 0.95 * smooth.max()]  # White would draw Otsu's threshold too high.
    if grey.size == 0:
        return 0.0
    bright = smooth > threshold_otsu(grey)
    tissue = np.median(smooth[bright])
    air = ~bright & (ndimage.morphological_gradient(smooth, 3) < _FLAT * (tissue - smooth))
    if air.mean() < _LEAST_AIR:
        return 0.0
    sizes = areas(opened(bright, 0.02 * max(smooth.shape)))
    distance = ndimage.distance_transform_edt(sizes < sizes.max())
    air &= distance >= np.median(distance[air])
    low, level, high = np.percentile(samples[::2, ::2][air], [25, 50, 75])
    darker, lighter = np.percentile(smooth[air], [25, 75])
    even = lighter - darker <= _UNEVEN * (tissue - level)
    # Tukey's fence; for air without noise, a margin that no gamma changes.
    ceiling = max(high + 1.5 * (high - low), max(level, 0) ** 0.9 * tissue**0.1)
    if ceiling > 0 and (small <= 0).mean() > _LEAST_AIR and lighter > 1.05 * darker:
        # Beside black air, an uneven grey is haze or else dim fat, so only the faintest may go.
        faintest = samples[samples > 0].min() ** 0.7 * tissue**0.3
        return float(min(ceiling, faintest, 0.2 * tissue))
    return float(ceiling) if even else 0.0


def is_inverted(small: Pixels) -> bool:
    """Whether more of the skin line lies on flat white than on flat black."""
    grey = small < small.max() - _AT_END * np.ptp(small)
    if not grey.any():
        return False
    small = ndimage.uniform_filter(small[extent(grey)], 3)  # White margins are no evidence.
    low, high = np.percentile(small, [1, 99])
    contrast, side = high - low, max(small.shape)
    ends = small > high - _AT_END * contrast, small < low + _AT_END * contrast
    between = ~(ends[0] | ends[1])
    if low > 0.75 * high or not between.any():
        return False
    slope = ndimage.morphological_gradient(small, 3)
    flat = slope <= min(_FLAT / 2 * contrast, np.median(slope[between]) / 8)
    bright, dark = (opened(closed(flat & end, 1), 0.01 * side) for end in ends)
    # A rounded breast leaves the corners to air, even where it is flat itself.
    corners = np.ix_(*(abs(np.linspace(-1, 1, length)) > 0.6 for length in small.shape))
    if bright[corners].sum() <= dark[corners].sum():
        return False
    tissue = opened(~(bright | dark), 0.04 * side)
    needed = max(1.2 * _skin_length(tissue, dark), _SHORTEST_SKIN * side)
    if _skin_length(tissue, bright) <= needed:
        return False
    # Air bends round the breast. An implant or a saturated muscle is flat too, but convex.
    embraced = convex_hull_image(bright) & tissue & between
    return bool(embraced.sum() > _EMBRACED * (tissue & between).sum())


def _skin_length(tissue: Mask, air: Mask) -> int:
    """The outline that the two share, without the straight edges of borders and paddles."""
    outline = dilated(tissue, 1) & ~tissue & dilated(air, 2)
    run = max(3, max(tissue.shape) // 10)
    for line in ((run, 1), (1, run)):
        outline &= ~ndimage.grey_opening(outline, line)
    return int(np.count_nonzero(outline))
