"""White noise that is fixed to the image plane, so that overlapping tiles share it."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from mammostyle.digest import derive_seed

_BLOCK = 64


def noise_at(seed: int, origin: tuple[int, int], shape: tuple[int, int]) -> Tensor:
    """The `[1, H, W]` window of an endless standard normal field whose first pixel is `origin`."""
    rows, columns = (
        range(start // _BLOCK, (start + length - 1) // _BLOCK + 1)
        for start, length in zip(origin, shape, strict=True)
    )
    field = np.empty((len(rows), _BLOCK, len(columns), _BLOCK), np.float32)
    for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
        random = np.random.default_rng(derive_seed(int(seed), "grain", row, column))
        field[i, :, j] = random.standard_normal((_BLOCK, _BLOCK), np.float32)
    top, left = (start % _BLOCK for start in origin)
    plane = torch.from_numpy(field).reshape(1, len(rows) * _BLOCK, -1)
    return plane[:, top : top + shape[0], left : left + shape[1]]
