"""Tell the breast from air, labels and film borders. See docs/explanation/mask.md."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from mammostyle.imaging.air import Pixels, air_ceiling, is_inverted
from mammostyle.imaging.borders import BRIGHT, WHITE
from mammostyle.imaging.morphology import Mask
from mammostyle.imaging.outline import certainty

_WORKING_SIDE = 400
_FILM_EDGE = 0.12  # A step in tone that tissue does not take within three pixels.
_BAND = 16  # Reduced rows taken at a time.


def breast_mask(pixels: Pixels, small: Pixels | None = None) -> Mask:
    """The breast up to its skin line, from `[H, W]` pixels with bright tissue and no window.

    `small` is `reduced(pixels)`, for a caller who has it already.
    """
    mask, box = np.zeros(pixels.shape, dtype=bool), _frame(pixels)
    small = reduced(pixels) if small is None else small
    pixels, factor = pixels[box], _factor(pixels[box])

    above_air = pixels > air_ceiling(small, pixels[::factor, ::factor])
    heights, widths = (np.minimum(n - np.arange(0, n, factor), factor) for n in pixels.shape)
    share = _pooled(above_air.view(np.uint8), factor, np.add) / np.outer(heights, widths)
    # A small block has too few pixels to outvote noise, so its neighbours vote too.
    matter = share > 0.4 if factor > 3 else ndimage.uniform_filter(share, 3) > 0.55
    if not matter.any():
        return mask

    # Undo any gamma: the median tone becomes 0.5, and the brightest pixel 1.
    peaks = _pooled(pixels, factor, np.maximum)
    top = peaks.max()
    below = small[matter & (small < 0.98 * top)]
    power = math.log(0.5) / math.log(np.median(below) / top) if below.size else 1
    tone, white = (small.clip(0) / top) ** power, peaks > top * WHITE ** (1 / power)

    turns = _turns_to_chest_wall(matter)
    level = certainty(*(np.rot90(each, turns).copy() for each in (tone, matter, white)))
    level = np.rot90(level, -turns).repeat(factor, axis=1)[:, : pixels.shape[1]]
    for row in range(factor):
        lit = above_air[row::factor]
        mask[box][row::factor] = level[: len(lit)] + lit > 1
    if factor > 3 and pixels.shape[1] > 3:
        # The last white pixels of a film's cut edge would set the maximum of min-max.
        edge = (pixels[:, [0, 3]].clip(0) / top) ** power
        cut = edge[:, 0] > np.maximum(BRIGHT, edge[:, 1] + _FILM_EDGE)
        mask[box][cut | (cut.mean() > 0.01), :2] = False
    return mask


def otsu_mask(pixels: Pixels, padding: Mask) -> Mask:
    """Otsu's threshold alone, with padding kept out of the histogram."""
    values = pixels[~padding]
    if values.size == 0:
        return ~padding
    return np.asarray((pixels > threshold_otsu(values)) & ~padding)


def chest_wall_is_right(mask: Mask) -> bool:
    """A breast is taller at the chest wall than at the nipple, wherever it lies in the image."""
    heights = np.trim_zeros(mask.sum(axis=0, dtype=np.int32))
    end = max(1, len(heights) // 4)
    return bool(heights[-end:].sum() > heights[:end].sum())


def air_is_bright(pixels: Pixels) -> bool:
    """Whether the image is inverted, with dark tissue on bright air."""
    return is_inverted(reduced(pixels))


def reduced(pixels: Pixels) -> Pixels:
    """The image within `_frame`, as the means of square blocks, at most 400 along a side."""
    pixels = pixels[_frame(pixels)]
    factor = _factor(pixels)
    if factor == 1:
        return pixels
    # Pillow copies what it is given, and a band's copy stays in the processor's cache.
    bands = np.split(pixels, range(_BAND * factor, len(pixels), _BAND * factor))
    return np.concatenate([np.asarray(Image.fromarray(band).reduce(factor)) for band in bands])


def _factor(pixels: Pixels) -> int:
    long_side: int = max(pixels.shape)
    return math.ceil(long_side / _WORKING_SIDE)


def _frame(pixels: Pixels) -> tuple[slice, slice]:
    """The slices that cut off black margins and put the brighter side on the left.

    A padded or mirrored copy is then the same array, and so gets the same mask.
    """
    columns = np.flatnonzero(pixels.max(axis=0) > 0)
    if len(columns) == 0:
        return np.s_[:, :]
    top, bottom = (
        next(index for index, row in enumerate(rows) if row.any())
        for rows in (pixels, pixels[::-1])
    )
    rows, (left, right) = slice(top, len(pixels) - bottom), columns[[0, -1]]
    profile = pixels[rows, left : right + 1][::16].sum(axis=0)
    half = len(profile) // 2
    if profile[::-1][:half].sum() > profile[:half].sum():
        return rows, slice(right, left - 1 if left else None, -1)
    return rows, slice(left, right + 1)


def _pooled(values: NDArray[Any], factor: int, combine: np.ufunc) -> NDArray[Any]:
    """One value for each square block. Strided rows are far quicker than `reduceat`."""
    for _ in range(2):
        pooled = values[::factor].astype(np.result_type(values, np.uint16))
        for row in range(1, factor):
            rows = values[row::factor]
            combine(pooled[: len(rows)], rows, out=pooled[: len(rows)])
        values = pooled.T
    return values


def _turns_to_chest_wall(matter: Mask) -> int:
    """The quarter turns that bring the chest wall to the left."""
    turned = (np.rot90(matter, turns) for turns in range(4))
    return int(np.argmax([each[:, each.shape[1] // 8].sum() for each in turned]))
