"""Find the bright borders and the rounded corners of a scanned film."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammostyle.imaging.geometry import extent

_DEEPEST = 0.10  # Of the image's width.
_TILTS = np.tan(np.radians(np.arange(-3, 3.1, 0.25)))  # Films lie askew in the scanner.
_STEP = 0.10  # Of the image's contrast, within three pixels.
_WHITE, _PALE = 0.85, 0.68  # Of the brightest pixel.
_THIN = 0.03  # Of the image's width.
# Shares of the image's height. The chest wall's skin is straight too, but grey and short.
_SHORTEST_WHITE = 0.2
_SHORTEST_GREY = 0.65
_MARGIN = 2
_END = 0.04  # Of the long side; a film's rounded corners lie within it.
_BLANK = 0.95  # Of the brightest pixel: where the scanner saw no film.
_REACH = 12  # Pixels around a white part that bear on whether it is blank.


def film_borders(small: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Borders on all four sides of a reduced image whose air is 0 and bright tissue 1."""
    borders = np.zeros(small.shape, dtype=bool)
    for turns in range(4):
        borders |= np.rot90(_left_border(np.rot90(small, turns)), -turns)
    return borders


def film_edges(pixels: NDArray[np.float32], tissue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The white beyond a film's rounded corners, and the hairlines along its cut edges.

    Both are too small to show in the reduced image, yet would set the maximum of min-max.
    """
    if pixels.shape[1] > pixels.shape[0]:
        return film_edges(pixels.T, tissue.T).T
    edges = np.zeros(pixels.shape, dtype=bool)
    depth, brightest = math.ceil(_END * len(pixels)), float(pixels.max())
    for end in (np.s_[:depth], np.s_[: -depth - 1 : -1]):
        band = pixels[end] / brightest
        if (white := band > _BLANK).any():
            _, near = extent(white, _REACH)
            edges[end, near] |= _blank_at_top(band[:, near], tissue[end, near])
    for side, inwards in ((0, 1), (-1, -2)):
        if pixels.shape[1] > 1 and (rows := tissue[:, side]).any():
            step = np.median(pixels[rows, side] - pixels[rows, inwards])
            edges[:, side] |= step > _STEP * brightest
    return edges


def _blank_at_top(pixels: NDArray[np.float32], tissue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """White parts that reach a corner or leave the tissue, and that end abruptly within it."""
    parts, _ = ndimage.label(ndimage.maximum_filter(pixels > _BLANK, 5))
    outside = ~tissue
    outside[0, [0, -1]] = True
    near, far = (ndimage.maximum_filter(parts, size) * (tissue & (parts == 0)) for size in (3, 21))
    blank = np.zeros(pixels.shape, dtype=bool)
    beyond, touching, close = (np.unique(each[each > 0]) for each in (parts * outside, near, far))
    for index in np.intersect1d(beyond, np.intersect1d(touching, close)):
        if np.count_nonzero((parts[-1] == index) & tissue[-1] & (pixels[-1] > _BLANK)) > 1:
            continue  # Too long for a corner and too wide for a hairline: saturated muscle.
        beside, around = (np.median(pixels[ring == index]) for ring in (near, far))
        # Saturated tissue fades gradually; beside the film's edge, brightness is level at once.
        if 1 - beside > max(_STEP, 2 * (beside - around)):
            blank |= parts == index
    return np.asarray(ndimage.maximum_filter(blank, 9))  # JPEG rings within a block of an edge.


def _left_border(small: NDArray[np.float32]) -> NDArray[np.bool_]:
    """All that lies left of a straight line along which brightness steps down.

    The whole line is cut, since a border is no less there where it crosses equally bright tissue.
    """
    width = small.shape[1]
    columns = np.arange(min(round(_DEEPEST * width), width - 2))
    if len(columns) == 0:
        return np.zeros(small.shape, dtype=bool)
    brightest = small.max()
    # Texture fades; an upright line stays.
    small = ndimage.uniform_filter1d(small[:, : len(columns) + 2], 9, axis=0)
    inner = small[:, columns + 2]
    outer = np.maximum(small[:, np.maximum(columns - 1, 0)], small[:, columns])
    # A bright skin line also steps down, but has air beyond it.
    beyond = np.cumsum(small[:, columns], axis=1) / (columns + 1)
    steps = (outer - inner > _STEP) & (beyond - inner > _STEP)
    white = (beyond > _PALE * brightest) & (outer > _WHITE * brightest)
    thin = (columns < _THIN * width) & (outer > _PALE * brightest)
    reach = np.maximum(
        _innermost_line(steps & (white | thin), _SHORTEST_WHITE),
        _innermost_line(steps, _SHORTEST_GREY),
    )
    return np.asarray(np.arange(width) <= reach[:, None])


def _innermost_line(steps: NDArray[np.bool_], shortest: float) -> NDArray[np.int64]:
    """The last column to cut in each row, or -1: a Hough transform over nearly upright lines."""
    height, depth = steps.shape
    if steps.any(axis=1).mean() < shortest:
        return np.full(height, -1)
    rows = np.arange(height)
    drifts = np.rint(np.outer(_TILTS, rows - height / 2)).astype(np.int64)
    lines = np.arange(-drifts.max(), depth)[:, None, None] + drifts  # [start, tilt, row]
    support = np.pad(steps, ((0, 0), (0, 1)))[rows, np.clip(lines, -1, depth)].mean(axis=2)
    if support.max() < shortest:
        return np.full(height, -1)
    # A step is a few pixels wide, so several lines follow it about as well.
    best = lines[support >= 0.95 * support.max()]
    return np.asarray(best[best.sum(axis=1).argmax()] + _MARGIN)
