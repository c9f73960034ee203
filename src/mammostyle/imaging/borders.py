"""Find what a scanner adds along a film's edges: borders, glow, and the white beyond the film.

All arrays are reduced images with the chest wall on the left. In `tone`, the tissue's median is 0.5
and the brightest pixel 1.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammostyle.imaging.morphology import Mask, closed, dilated, margin, opened, parts_of, touching

Tone = NDArray[np.float32]

_BLANK, WHITE, BRIGHT, _PALE, _DIM = 0.99, 0.92, 0.75, 0.62, 0.3
_CORNER, _SLIVER = 0.05, 0.015  # Of the long side: how far the white beyond a film reaches in.
_STEP, _FAINT_STEP = 0.1, 0.03  # In tone, within three pixels.
_INK = 0.3  # How far a letter's tone lies above its ground.
_STROKES = 3  # A row of text crosses at least this many; a fold's skin line gives two at most.
_DEEPEST = 0.10  # Of the image's width.
_TILTS = np.tan(np.radians(np.arange(-3, 3.1, 0.25)))  # Films lie askew in the scanner.
# Shares of an edge's length.
_LONG, _SHORT, _BESIDE_AIR = 0.5, 0.25, 0.08


def film_borders(tone: Tone, air: Mask) -> Mask:
    """The strips on all four sides that end in a long, straight step down in tone."""
    borders = np.zeros(tone.shape, dtype=bool)
    for turns in range(4):
        border = _left_border(np.rot90(tone, turns), np.rot90(air, turns), chest_wall=turns == 0)
        borders |= np.rot90(border, -turns)
    return borders


def glow(tone: Tone, matter: Mask, depth: int) -> Mask:
    """Light that leaks in at the chest wall: dim, fading within `depth`, and even along the wall.

    A fold of skin differs from row to row, and brightens again at its skin line.
    """
    plain = _rows_without_lettering(tone[:, : depth + 1])
    strip = np.logical_and.accumulate(matter[plain, : depth + 1], axis=1)
    tone = ndimage.uniform_filter1d(tone[plain, : depth + 1] * strip, 5, axis=0)
    total = tone.sum(axis=1)
    change = ndimage.morphological_gradient(tone, (len(tone) // 30 | 1, 1)).sum(axis=1)
    outwards = tone[:, ::-1]
    dips = (np.maximum.accumulate(outwards, axis=1) - outwards)[:, :-3].sum(axis=1)
    rows = ~strip[:, -1] & (total < _DIM * strip.sum(axis=1))
    rows &= (change < 0.3 * total) & (dips < 0.02 * total)
    found = np.zeros_like(matter)
    found[:, : depth + 1] = strip & ndimage.median_filter(rows, len(tone) // 15 | 1)[:, None]
    return found


def _rows_without_lettering(tone: Tone) -> NDArray[np.int64]:
    """Each row's index or, where a line of text crosses it, that of the next plain row inwards.

    Text makes the glow under it uneven, so that both would pass for a fold.
    """
    height = len(tone)
    ground = ndimage.grey_opening(tone, max(3, height // 60) | 1)
    strokes = (ground < _DIM) & (tone > ground + _INK)
    crossed = (strokes[:, 1:] & ~strokes[:, :-1]).sum(axis=1) >= _STROKES
    lettered = ndimage.maximum_filter1d(crossed, height // 60 | 1)
    rows, plain = np.arange(height), np.flatnonzero(~lettered)
    if len(plain) == 0:
        return rows
    below, above = np.searchsorted(plain, rows), np.searchsorted(plain, rows, "right") - 1
    return plain.take(np.where(rows < height / 2, below, above), mode="clip")


def beyond_film(tone: Tone, white: Mask) -> Mask:
    """White that fills a corner or lines an edge, and ends at once. Saturated tissue fades."""
    edge, side = margin(white.shape), max(white.shape)
    corners = np.zeros_like(white)
    corners[np.ix_((0, -1), (0, -1))] = True
    zone = dilated(corners, _CORNER * side) | dilated(edge, _SLIVER * side)
    parts = parts_of(white)

    def count(labels: NDArray[np.int32]) -> NDArray[np.int64]:
        return np.bincount(labels, minlength=parts.max() + 1)

    found = (count(parts[corners]) > 0) | (count(parts[edge]) > _SHORT * min(white.shape))
    found &= (count(parts[~zone]) == 0) & (count(parts[white]) > 2)
    if found.any():
        ring = ndimage.maximum_filter(parts, 3)[~white]
        found &= count(ring[tone[~white] > BRIGHT]) < count(ring) / 2
    beyond = dilated(found[parts], 1)

    # A film's cut edge is a white line thinner than a block, which runs along the chest wall.
    hairlines = zone & white & (tone < WHITE) & ~opened(closed(white, 2), 2)
    abrupt = hairlines[:, 0] & (tone[:, :3].min(axis=1) < BRIGHT)
    on_wall = np.zeros_like(white)
    on_wall[:, 0] = ndimage.binary_opening(abrupt, np.ones(1 + round(2 * _SLIVER * side)))
    if on_wall.any():
        beyond |= touching(dilated(hairlines, 1), on_wall) & hairlines
    return beyond


def _left_border(tone: Tone, air: Mask, *, chest_wall: bool) -> Mask:
    """A Hough transform over nearly upright lines."""
    height, width = tone.shape
    border = np.zeros(tone.shape, dtype=bool)
    columns, rows = np.arange(min(round(_DEEPEST * width), width - 6)), np.arange(height)
    outer = np.maximum(tone[:, np.maximum(columns - 1, 0)], tone[:, columns])
    step = ndimage.uniform_filter1d(outer - tone[:, columns + 2], 9, axis=0)  # Texture fades.
    edge = step > _STEP
    # The muscle's edge may be as straight, but it is not blank, and does not run on into air.
    beside_air = edge & (outer > (_PALE if chest_wall else _DIM)) & air[:, columns + 6]
    beside_air |= edge & (outer > WHITE) & (tone[:, columns + 6] < _DIM / 2)  # Into its glow.
    blank = edge & (ndimage.minimum_filter1d(outer, 15, axis=0) > _BLANK)
    if beside_air.any(axis=1).mean() < _BESIDE_AIR and blank.any(axis=1).mean() < _LONG:
        return border

    def along(values: NDArray[np.generic], lines: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(np.pad(values, ((0, 0), (1, 1)))[rows, lines + 1])

    drifts = np.rint(np.outer(_TILTS, rows - (height - 1) / 2)).astype(np.int64)
    lines = (np.arange(-drifts.max(), len(columns))[:, None, None] + drifts).reshape(-1, height)
    lines = np.clip(lines, -1, len(columns))
    lines = lines[along(edge, lines).mean(axis=1) >= (_LONG if chest_wall else _SHORT)]
    in_air = along(beside_air, lines).mean(axis=1) >= (_BESIDE_AIR if chest_wall else _SHORT)
    lines = lines[in_air | (along(blank, lines).mean(axis=1) >= _LONG)]
    if len(lines) == 0:
        return border
    # A step is a few pixels wide, so several lines follow it about as well: take the innermost.
    steps = along(step, lines)
    fit = np.minimum(steps, 3 * _STEP).mean(axis=1)
    best = np.where(fit >= fit.max() - 0.03 * abs(fit.max()), lines.sum(axis=1), -height).argmax()
    border = np.arange(width) <= lines[best][:, None] + 1
    if chest_wall:  # Only rows that show the step are cut, so tissue that reaches the edge stays.
        border &= ndimage.median_filter(steps[best], height // 10 | 1)[:, None] > _FAINT_STEP
    return np.asarray(border)
