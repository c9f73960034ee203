"""Cut a prepared image into patches."""

import numpy as np
from numpy.typing import NDArray

from mammostyle.imaging.prepare import Located, Prepared, Preprocessing

_BINS = 256


def patch_origins(prepared: Prepared | Located, settings: Preprocessing) -> NDArray[np.int64]:
    """`[N, 2]` first rows and columns of the grid's patches that hold enough tissue, row by row."""
    size, mask = settings.patch_size, prepared.mask
    columns = np.arange(0, mask.shape[1] - size + 1, settings.stride)
    origins = []
    for row in range(0, mask.shape[0] - size + 1, settings.stride):
        heights = mask[row : row + size].sum(axis=0, dtype=np.int16)
        running = np.concatenate([[0], heights.cumsum()])
        tissue = (running[columns + size] - running[columns]) / size**2
        origins += [(row, column) for column in columns[tissue >= settings.min_tissue]]
    return np.array(origins, dtype=np.int64).reshape(-1, 2)


def cut_patches(
    prepared: Prepared | Located, origins: NDArray[np.int64], settings: Preprocessing
) -> NDArray[np.float32]:
    """`[N, P, P]` in [0, 1]; each is equalised and then min-max normalised if settings ask."""
    size, shape = settings.patch_size, prepared.mask.shape
    patches = np.empty((len(origins), size, size), dtype=np.float32)
    for index, (row, column) in enumerate(origins):
        if not (0 <= row <= shape[0] - size and 0 <= column <= shape[1] - size):
            raise ValueError(f"the patch at ({row}, {column}) overhangs {shape}")
        patch = prepared.patch(row, column, size)
        patches[index] = _equalised(patch) if settings.equalise else patch
    return patches


def _equalised(patch: NDArray[np.float32]) -> NDArray[np.float64]:
    """scikit-image's `equalize_hist`, then min-max, in half its time: even bins need no search."""
    # In float32, 256 bins may not fit between the ends of a nearly flat patch.
    values = patch.astype(np.float64)
    low, high = values.min(), values.max()
    if low == high:
        return np.zeros(patch.shape)
    below = np.histogram(values, _BINS, (low, high))[0].cumsum()
    levels = (below - below[0]) / (patch.size - below[0])
    # The levels stand at the bins' centres, and are interpolated between them.
    place = ((values - low) * (_BINS / (high - low)) - 0.5).clip(0, _BINS - 1)
    index = place.astype(np.intp)
    return np.asarray(levels[index] + (place - index) * np.diff(levels, append=1)[index])
