"""Find the bright, straight borders of a scanned film."""

import numpy as np
from numpy.typing import NDArray

_DEEPEST = 0.10  # Of the image's width.
_TILTS = np.tan(np.radians(np.arange(-3, 3.1, 0.25)))  # Films lie askew in the scanner.
_STEP = 0.10  # Of the image's contrast, within four pixels.
_SHORTEST = 0.2  # Of the image's height.
_MARGIN = 2


def film_borders(small: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Borders on all four sides of a reduced image whose air is 0 and bright tissue 1."""
    borders = np.zeros(small.shape, dtype=bool)
    for turns in range(4):
        borders |= np.rot90(_left_border(np.rot90(small, turns)), -turns)
    return borders


def _left_border(small: NDArray[np.float32]) -> NDArray[np.bool_]:
    """All that lies left of the innermost straight line along which brightness steps down.

    The whole line is cut, since a border is no less there where it crosses equally bright tissue.
    """
    height, width = small.shape
    depth = max(1, round(_DEEPEST * width))
    if width < depth + 4:
        return np.zeros(small.shape, dtype=bool)
    rows, columns = np.arange(height), np.arange(depth)
    inner = small[:, columns + 2]
    outer = np.maximum(small[:, np.maximum(columns - 1, 0)], small[:, columns])
    # A bright skin line also steps down, but has air beyond it.
    beyond = np.cumsum(small[:, :depth], axis=1) / (columns + 1)
    steps = (outer - inner > _STEP) & (beyond - inner > _STEP)
    steps = np.pad(steps, ((0, 0), (0, 1)))

    reach = np.full(height, -1)
    drifts = np.rint(np.outer(_TILTS, rows - height / 2)).astype(int)
    starts = np.arange(-int(drifts.max()), depth)
    lines = starts[:, None, None] + drifts  # [start, tilt, row]
    support = steps[rows, np.clip(lines, -1, depth)].mean(axis=2)
    for _ in range(2):  # A film's edge and a light leak beside it may both show.
        best = np.unravel_index(support.argmax(), support.shape)
        if support[best] < _SHORTEST:
            break
        # A step is a few pixels wide: of the lines that follow it as well, take the innermost.
        near = support >= 0.95 * support[best]
        line = lines[near][lines[near].sum(axis=1).argmax()]
        reach = np.maximum(reach, line + _MARGIN)
        steps[:, :depth] &= columns > reach[:, None]
        support = steps[rows, np.clip(lines, -1, depth)].mean(axis=2)
    return np.asarray(np.arange(width) <= reach[:, None])
