"""Tell the breast from air, labels and film borders."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from mammostyle.imaging.borders import film_borders, film_edges

Pixels = NDArray[np.float32]
Mask = NDArray[np.bool_]

_WORKING_SIDE = 400
_ABOVE_AIR = 0.04  # Of the contrast. Otsu's threshold lies far higher, in the fat.
_THINNEST_BREAST = 0.05  # A radius, as a share of the long side; labels are thinner.
_LARGEST_LABEL = 0.04  # Of the image's area.
_LEAST_AIR = 0.1  # Of the image's area.
_SQUARE = np.ones((3, 3), dtype=bool)


def breast_mask(pixels: Pixels) -> Mask:
    """The breast up to its skin line, from `[H, W]` pixels with bright tissue and no window."""
    small, factor = _reduced(pixels)
    if small.min() == small.max():
        return np.zeros(pixels.shape, dtype=bool)
    air, threshold, bright = _levels(small)
    borders = film_borders((small - air) / (bright - air))
    tissue = _without_labels(small, (small > threshold) & ~borders, borders)

    # The outermost reduced pixels are part air, so the full image decides there.
    certainty = tissue.astype(np.uint8) + ndimage.binary_erosion(tissue, border_value=1)
    rows, columns = pixels.shape
    enlarged = Image.fromarray(certainty * np.uint8(100)).resize(
        (columns, rows), Image.Resampling.BILINEAR, box=(0, 0, columns / factor, rows / factor)
    )
    level = np.asarray(enlarged)
    mask = (level > 150) | ((level > 50) & (pixels > threshold))
    return np.asarray(mask & ~film_edges(pixels, mask))


def otsu_mask(pixels: Pixels, padding: Mask) -> Mask:
    """Otsu's threshold alone, with padding kept out of the histogram."""
    values = pixels[~padding]
    if values.size == 0:
        return ~padding
    return np.asarray((pixels > threshold_otsu(values)) & ~padding)


def chest_wall_is_right(mask: Mask) -> bool:
    """A breast is taller at the chest wall than at the nipple, wherever it lies in the image."""
    heights = np.trim_zeros(np.count_nonzero(mask, axis=0))
    end = max(1, len(heights) // 4)
    return bool(heights[-end:].sum() > heights[:end].sum())


def air_is_bright(pixels: Pixels) -> bool:
    """Air is flat, and lies at one end of the grey scale. Dense tissue is bright, but not flat."""
    small, _ = _reduced(pixels)
    low, high = np.percentile(small, [1, 99])
    contrast = high - low
    flat = small[ndimage.morphological_gradient(small, 5) < 0.02 * contrast]
    bright, dark = (flat > high - contrast / 4).sum(), (flat < low + contrast / 4).sum()
    return bool(bright > max(2 * dark, _LEAST_AIR * small.size))


def _reduced(pixels: Pixels) -> tuple[Pixels, int]:
    factor = math.ceil(max(pixels.shape) / _WORKING_SIDE)
    return np.asarray(Image.fromarray(pixels).reduce(factor)), factor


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
    labels = _bright_labels(small, glaring & foreground, ~ndimage.binary_fill_holes(~air))
    if (labels & body).any() and (body & ~labels).any():
        body = _body(foreground & ~labels, borders)

    # The opening also took the nipple and the skin's small bends, which stay near the body.
    parts, count = ndimage.label(foreground & ~body & ~labels)
    distance = ndimage.distance_transform_edt(~body)
    reach = ndimage.maximum(distance, parts, np.arange(count + 1))
    near = (parts > 0) & (reach <= 0.6 * _THINNEST_BREAST * max(small.shape))[parts]
    near &= ~ndimage.binary_dilation(glaring & (distance > 2), _SQUARE)
    return np.asarray(ndimage.binary_fill_holes(_largest(body | near)) & ~labels)


def _body(foreground: Mask, borders: Mask) -> Mask:
    """The largest part left after opening with a disc, which may overhang borders and edges."""
    solid = ndimage.binary_fill_holes(foreground)
    if (solid | borders).all():
        return np.asarray(solid)
    depth = ndimage.distance_transform_edt(solid | borders) * solid
    radius = min(_THINNEST_BREAST * max(solid.shape), depth.max() / 2)
    return np.asarray(solid & (ndimage.distance_transform_edt(~_largest(depth > radius)) <= radius))


def _bright_labels(small: Pixels, glaring: Mask, air: Mask) -> Mask:
    """Small, solid, bright things that border on air. Tissue thins, and so dims, towards air."""
    parts, _ = ndimage.label(ndimage.binary_opening(glaring, _SQUARE, iterations=2))
    labels = np.zeros(glaring.shape, dtype=bool)
    for index in np.flatnonzero(np.bincount(parts.ravel()) < _LARGEST_LABEL * parts.size):
        part = ndimage.binary_dilation(parts == index, _SQUARE)
        grown = ndimage.binary_dilation(part, _SQUARE)
        ring = grown & ~part
        # The pectoral muscle may be as bright, but it has no sharp edge all round.
        sharp = small[ring] < 0.85 * np.median(small[parts == index])
        if air[ring].mean() > 0.25 and sharp.mean() > 0.8:
            labels |= grown
    return labels


def _largest(mask: Mask) -> Mask:
    parts, _ = ndimage.label(mask)
    sizes = np.bincount(parts.ravel(), weights=mask.ravel())
    return np.asarray(mask & (parts == sizes.argmax()))
