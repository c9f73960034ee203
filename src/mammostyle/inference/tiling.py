"""Translate an image of any size by overlapping tiles."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray

from mammostyle.errors import UserError
from mammostyle.imaging.grid import patch_origins
from mammostyle.imaging.prepare import Prepared, Preprocessing
from mammostyle.inference.statistics import freeze_statistics
from mammostyle.translator import Translator

_SIDES = (32, 4096)
_SAMPLE_PATCHES = 64
_SAMPLE_PIXELS = 2**20  # They pass as one batch, so this bounds the memory.


@dataclass(frozen=True)
class Tiling:
    """Tiles of `size` px that share `overlap` px, on a grid that starts `shift` px early."""

    size: int = 512
    overlap: int = 128
    shift: int = 0

    def __post_init__(self) -> None:
        least, most = _SIDES
        if not least <= self.size <= most:
            raise UserError(f"tiles.size={self.size} must be from {least} to {most}.")
        if not 8 <= self.overlap <= self.size // 2:
            raise UserError(
                f"tiles.overlap={self.overlap} must be from 8 to half of tiles.size={self.size}."
            )

    def check_stride(self, stride: int) -> None:
        """Strided layers give other results unless all tiles start in the same phase."""
        for key, value in (("size", self.size), ("overlap", self.overlap)):
            if value % stride:
                raise UserError(f"tiles.{key}={value}: this network needs a multiple of {stride}.")

    def spans(self, length: int) -> list[tuple[slice, NDArray[np.float32]]]:
        """The tiles along one axis, cut to the image, with weights that sum to 1 at every pixel.

        The outer quarter of an overlap feels the tile's padding and counts for nothing. Across
        the middle half, one tile fades into the next.
        """
        rise = np.clip(2 * (np.arange(self.overlap) + 0.5) / self.overlap - 0.5, 0, 1)
        spans = []
        for start in range(-self.shift, max(length - self.overlap, 1), self.size - self.overlap):
            first, end = max(start, 0), min(start + self.size, length)
            weights = np.ones(end - first, dtype=np.float32)
            if first > 0:
                weights[: self.overlap] = rise
            if end < length:
                weights[-self.overlap :] = rise[::-1]
            spans.append((slice(first, end), weights))
        return spans


def fitted(
    translator: Translator, prepared: Prepared, preprocessing: Preprocessing, seed: int
) -> Translator:
    """`translator` with this image's statistics, from patches spread over the training grid."""
    grid = patch_origins(prepared, preprocessing)
    if not len(grid):  # A breast smaller than a patch.
        grid = patch_origins(prepared, replace(preprocessing, min_tissue=1e-9))
    size = preprocessing.patch_size
    count = min(len(grid), _SAMPLE_PATCHES, max(1, _SAMPLE_PIXELS // size**2))
    chosen = grid[(2 * np.arange(count) + 1) * len(grid) // max(2 * count, 1)]
    origins = [(int(row), int(column)) for row, column in chosen] or [(0, 0)]
    patches = np.stack([prepared.pixels[y : y + size, x : x + size] for y, x in origins])
    return freeze_statistics(translator, torch.from_numpy(patches)[:, None], origins, seed)


def tiled_change(
    translator: Translator,
    prepared: Prepared,
    tiling: Tiling,
    seed: int,
    wanted: NDArray[np.bool_] | None = None,
) -> NDArray[np.float32]:
    """The translation less `prepared.pixels`.

    It is 0 outside the mask, and outside `wanted` if that is given. No tile is spent there.
    """
    mask = prepared.mask if wanted is None else prepared.mask & wanted
    change = np.zeros_like(prepared.pixels)
    for (rows, down), (columns, across) in product(*map(tiling.spans, change.shape)):
        weights = np.outer(down, across) * mask[rows, columns]
        if weights.any():
            tile = torch.from_numpy(prepared.pixels[rows, columns].copy())[None, None]
            translated = translator(tile, seeds=[seed], origins=[(rows.start, columns.start)])
            change[rows, columns] += weights * (translated - tile)[0, 0].numpy()
    return change
