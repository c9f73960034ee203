"""Tell the breast from air, labels and film borders."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from mammostyle.imaging.borders import film_borders, film_edges
from mammostyle.imaging.geometry import extent

Pixels = NDArray[np.float32]
Mask = NDArray[np.bool_]

_WORKING_SIDE = 400
_ABOVE_AIR = 0.04  # Of the contrast. Otsu's threshold lies far higher, in the fat.
_THINNEST_BREAST = 0.05  # A radius, as a share of the long side; labels are thinner.
_LARGEST_LABEL = 0.04  # Of the image's area.
_LEAST_AIR = 0.1  # Of the image's area.
_BAND = 16  # Reduced rows taken at a time.
_POSSIBLE, _SURE = 50, 150  # Air is 0, the outermost reduced tissue 100 and the rest 200.


def breast_mask(pixels: Pixels, small: Pixels | None = None) -> Mask:
    """The breast up to its skin line, from `[H, W]` pixels with bright tissue and no window.

    `small` is `reduced(pixels)`, for a caller who has it already.
    """
    small = reduced(pixels) if small is None else small
    if small.min() == small.max():
        return np.zeros(pixels.shape, dtype=bool)
    air, threshold, bright = _levels(small)
    borders = film_borders((small - air) / (bright - air))
    tissue = _without_labels(small, (small > threshold) & ~borders, borders)
    mask = _at_full_size(tissue, pixels, threshold)
    mask[film_edges(pixels, mask)] = False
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
    """Air is flat, and lies at one end of the grey scale. Dense tissue is bright, but not flat."""
    small = reduced(pixels)
    low, high = np.percentile(small, [1, 99])
    contrast = high - low
    flat = small[ndimage.morphological_gradient(small, 5) < 0.02 * contrast]
    bright, dark = (flat > high - contrast / 4).sum(), (flat < low + contrast / 4).sum()
    return bool(bright > max(2 * dark, _LEAST_AIR * small.size))


def reduced(pixels: Pixels) -> Pixels:
    """The means of square blocks, at most 400 along a side."""
    factor = _factor(pixels)
    if factor == 1:
        return pixels
    # Pillow copies what it is given, and a band's copy stays in the processor's cache.
    bands = np.split(pixels, range(_BAND * factor, len(pixels), _BAND * factor))
    return np.concatenate([np.asarray(Image.fromarray(band).reduce(factor)) for band in bands])


def _factor(pixels: Pixels) -> int:
    long_side: int = max(pixels.shape)
    return math.ceil(long_side / _WORKING_SIDE)


def _at_full_size(tissue: Mask, pixels: Pixels, threshold: float) -> Mask:
    """The outermost reduced pixels are part air, so the full image decides there."""
    factor = _factor(pixels)
    certainty = tissue.astype(np.uint8) + ndimage.binary_erosion(tissue, border_value=1)
    wide = _enlarged(certainty * np.uint8(100), pixels.shape[1], factor, axis=1)
    mask = np.empty(pixels.shape, dtype=bool)
    # A band crosses the skin line in few columns, and only those need interpolating.
    for top in range(0, len(wide), _BAND):
        first, rows = max(top - 1, 0), slice(top * factor, (top + _BAND) * factor)
        band = wide[first : top + _BAND + 1]
        mask[rows] = inside = band.min(axis=0) > _SURE
        if (doubtful := (band > _POSSIBLE) & ~inside).any():
            _, columns = extent(doubtful)
            bright = pixels[rows, columns] > threshold
            level = _enlarged(band[:, columns], len(band) * factor, factor, axis=0)
            level = level[(top - first) * factor :][: len(bright)]
            mask[rows, columns] = (level > _SURE) | (bright & (level > _POSSIBLE))
    return mask


def _enlarged(levels: NDArray[np.uint8], length: int, factor: int, axis: int) -> NDArray[np.uint8]:
    """Stretched `factor` times along one axis, as far as `length`."""
    rows, columns = levels.shape
    size = (length, rows) if axis else (columns, length)
    box = (0, 0, length / factor, rows) if axis else (0, 0, columns, length / factor)
    return np.asarray(Image.fromarray(levels).resize(size, Image.Resampling.BILINEAR, box=box))


def _levels(small: Pixels) -> tuple[float, float, float]:
    """The level of air, the threshold just above it, and the level of bright tissue."""
    otsu = float(threshold_otsu(small))
    dark = small[small <= otsu]
    bright = float(np.percentile(small[small > otsu], 75))
    counts, edges = np.histogram(dark, bins=32, range=(float(dark.min()), otsu))
    peak = counts.argmax()
    air = float(np.median(dark[(dark >= edges[peak]) & (dark <= edges[peak + 1])]))
    # Only air is darker than air, so the peak's lower flank shows its noise and unevenness.
    spread = air - float(np.median(dark[dark <= air]))
    threshold = air + max(_ABOVE_AIR * (bright - air), 5 * spread)
    if threshold > otsu and spread > _ABOVE_AIR * (bright - air):
        # No narrow peak, so hardly any air: a tight crop.
        return 0.0, _ABOVE_AIR * bright, bright
    return air, threshold, bright


def _without_labels(small: Pixels, foreground: Mask, borders: Mask) -> Mask:
    air = ~foreground & ~borders
    if not air.any() or not foreground.any():
        return foreground
    body = _body(foreground, borders)
    glaring = small > np.percentile(small[body], 90) + _ABOVE_AIR * np.median(small[body])
    labels = _bright_labels(small, glaring & foreground, ~_filled(~air))
    if (labels & body).any() and (body & ~labels).any():
        body = _body(foreground & ~labels, borders)

    # The opening also took the nipple and the skin's small bends, which stay near the body.
    parts, count = ndimage.label(foreground & ~body & ~labels)
    distance = ndimage.distance_transform_edt(~body)
    reach = np.zeros(count + 1)
    np.maximum.at(reach, parts[parts > 0], distance[parts > 0])
    near = (parts > 0) & (reach <= 0.6 * _THINNEST_BREAST * max(small.shape))[parts]
    near &= ~_grown(glaring & (distance > 2))
    return _filled(_largest(body | near)) & ~labels


def _body(foreground: Mask, borders: Mask) -> Mask:
    """The largest part left after opening with a disc, which may overhang borders and edges."""
    solid = _filled(foreground)
    if (solid | borders).all() or not solid.any():
        return solid
    body, box = np.zeros_like(solid), extent(solid | borders, 1)
    depth = ndimage.distance_transform_edt((solid | borders)[box]) * solid[box]
    radius = min(_THINNEST_BREAST * max(solid.shape), depth.max() / 2)
    body[box] = ndimage.distance_transform_edt(~_largest(depth > radius)) <= radius
    return body & solid


def _bright_labels(small: Pixels, glaring: Mask, air: Mask) -> Mask:
    """Small, solid, bright things that border on air. Tissue thins, and so dims, towards air."""
    parts, _ = ndimage.label(_grown(~_grown(~glaring, 2, beyond=True), 2))
    labels = np.zeros(glaring.shape, dtype=bool)
    for index, bounds in enumerate(ndimage.find_objects(parts), start=1):
        box = tuple(slice(max(0, each.start - 2), each.stop + 2) for each in bounds)
        core = parts[box] == index
        if np.count_nonzero(core) >= _LARGEST_LABEL * parts.size:
            continue
        grown = _grown(core, 2)
        ring = grown & ~_grown(core)
        # The pectoral muscle may be as bright, but it has no sharp edge all round.
        sharp = small[box][ring] < 0.85 * np.median(small[box][core])
        if air[box][ring].mean() > 0.25 and sharp.mean() > 0.8:
            labels[box] |= grown
    return labels


def _grown(mask: Mask, by: int = 1, *, beyond: bool = False) -> Mask:
    """SciPy's `binary_dilation` with a square, in a tenth of the time."""
    grown = np.pad(mask, by, constant_values=beyond)
    for _ in range(2 * by):
        grown = grown[1:] | grown[:-1]
        grown = grown[:, 1:] | grown[:, :-1]
    return grown


def _filled(mask: Mask) -> Mask:
    """SciPy's `binary_fill_holes`, in a fifth of the time."""
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return np.asarray(gaps[1:-1, 1:-1] != gaps[0, 0])


def _largest(mask: Mask) -> Mask:
    parts, _ = ndimage.label(mask)
    sizes = np.bincount(parts.ravel(), weights=mask.ravel())
    return np.asarray(mask & (parts == sizes.argmax()))
