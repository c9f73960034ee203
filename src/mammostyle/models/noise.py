"""White noise that is fixed to the image plane, so that overlapping tiles share it."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from mammostyle.digest import derive_seed

_BLOCK = 64


def noise_at(
    seed: int,
    origin: tuple[int, int],
    shape: tuple[int, int],
    channels: int = 1,
    key: tuple[str, ...] = ("grain",),
) -> Tensor:
    """`[channels, H, W]` from the row and column `origin` of an endless standard normal field.

    The field depends only on `seed` and `key`.
    """
    rows, columns = (
        range(start // _BLOCK, (start + length - 1) // _BLOCK + 1)
        for start, length in zip(origin, shape, strict=True)
    )
    field = np.empty((channels, len(rows), _BLOCK, len(columns), _BLOCK), np.float32)
    for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
        # NumPy's generator, since torch's keeps only 32 bits of a seed, and blocks would recur.
        random = np.random.default_rng(derive_seed(int(seed), *key, row, column))
        field[:, i, :, j] = random.standard_normal((channels, _BLOCK, _BLOCK), np.float32)
    top, left = (start % _BLOCK for start in origin)
    plane = torch.from_numpy(field).reshape(channels, len(rows) * _BLOCK, -1)
    return plane[:, top : top + shape[0], left : left + shape[1]]
