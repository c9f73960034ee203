"""Cut a prepared image into patches."""

import numpy as np
from numpy.typing import NDArray
from skimage.exposure import equalize_hist

from mammostyle.imaging.prepare import Prepared, Preprocessing


def patch_origins(prepared: Prepared, settings: Preprocessing) -> NDArray[np.int64]:
    """`[N, 2]` first rows and columns of the grid's patches that hold enough tissue, row by row."""
    size, mask = settings.patch_size, prepared.mask
    columns = np.arange(0, mask.shape[1] - size + 1, settings.stride)
    origins = []
    for row in range(0, mask.shape[0] - size + 1, settings.stride):
        running = np.concatenate([[0], mask[row : row + size].sum(axis=0).cumsum()])
        tissue = (running[columns + size] - running[columns]) / size**2
        origins += [(row, column) for column in columns[tissue >= settings.min_tissue]]
    return np.array(origins, dtype=np.int64).reshape(-1, 2)


def cut_patches(
    prepared: Prepared, origins: NDArray[np.int64], settings: Preprocessing
) -> NDArray[np.float32]:
    """`[N, P, P]` in [0, 1]; each is equalised and then min-max normalised if settings ask."""
    size = settings.patch_size
    patches = np.empty((len(origins), size, size), dtype=np.float32)
    for index, (row, column) in enumerate(origins):
        patch = prepared.pixels[row : row + size, column : column + size]
        if min(row, column) < 0 or patch.shape != (size, size):
            raise ValueError(f"the patch at ({row}, {column}) overhangs {prepared.pixels.shape}")
        patches[index] = _equalised(patch) if settings.equalise else patch
    return patches


def _equalised(patch: NDArray[np.float32]) -> NDArray[np.float64]:
    if patch.min() == patch.max():
        return np.zeros(patch.shape)
    # In float32, 256 bins may not fit between the ends of a nearly flat patch.
    levels = equalize_hist(patch.astype(np.float64), nbins=256)
    return np.asarray((levels - levels.min()) / np.ptp(levels))
