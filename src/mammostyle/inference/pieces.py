"""What one source image becomes: a whole image, or its equalised patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from mammostyle.datasets.labels import clip_boxes
from mammostyle.datasets.record import Box, Record
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Prepared, Preprocessing, prepare
from mammostyle.imaging.read import read_lesion_mask, read_mammogram
from mammostyle.inference.tiling import Tiling, fitted, tiled_change
from mammostyle.translator import Translator

_LEAST_SIDE = 8
_BATCH_PIXELS = 2**18


@dataclass(frozen=True, eq=False)
class Piece:
    """Source pixels, `[H, W]` in [0, 1], with the marks that lie on them."""

    pixels: NDArray[np.float32]
    lesions: Sequence[NDArray[np.bool_]]
    boxes: Sequence[Box]
    spacing_mm: float | None
    origin: tuple[int, int] | None = None
    """A patch's first row and column in the prepared image."""


class Source(Protocol):
    @property
    def prepared(self) -> Prepared: ...

    @property
    def pieces(self) -> Sequence[Piece]: ...

    def changes(self, translator: Translator, seed: int) -> Sequence[NDArray[np.float32]]:
        """What translation adds to each piece's pixels."""


@dataclass(frozen=True, eq=False)
class WholeImage:
    """Only the change is resampled and rescaled, so preparation takes nothing from the image."""

    prepared: Prepared
    pieces: Sequence[Piece]
    breast: NDArray[np.bool_]
    preprocessing: Preprocessing
    tiling: Tiling

    def changes(self, translator: Translator, seed: int) -> list[NDArray[np.float32]]:
        translator = fitted(translator, self.prepared, self.preprocessing, seed)
        change = tiled_change(translator, self.prepared, self.tiling, seed)
        low, high = self.prepared.intensity_range
        return [self.prepared.geometry.undo(change) * (high - low) * self.breast]


@dataclass(frozen=True, eq=False)
class EqualisedPatches:
    prepared: Prepared
    pieces: Sequence[Piece]

    def changes(self, translator: Translator, seed: int) -> list[NDArray[np.float32]]:
        count = max(1, _BATCH_PIXELS // self.pieces[0].pixels.size)
        changes: list[NDArray[np.float32]] = []
        for start in range(0, len(self.pieces), count):
            pieces = self.pieces[start : start + count]
            batch = torch.from_numpy(np.stack([piece.pixels for piece in pieces]))[:, None]
            origins = [piece.origin or (0, 0) for piece in pieces]
            translated = translator(batch, seeds=[seed] * len(batch), origins=origins)
            changes.extend((translated - batch)[:, 0].numpy())
        return changes


def read_whole(record: Record, preprocessing: Preprocessing, tiling: Tiling) -> WholeImage:
    if preprocessing.fit != "resize":  # Tiles need no padding, and a crop would leave tissue out.
        preprocessing = replace(preprocessing, fit="none")
    prepared = prepare(record.path, preprocessing, side=record.side, spacing_mm=record.spacing_mm)
    geometry = prepared.geometry
    if min(geometry.shape) < _LEAST_SIDE or not prepared.mask.any():
        raise UnusableImage(record.path, "no breast found")
    if geometry.resampled == geometry.original:
        breast = geometry.undo_mask(prepared.mask)
    else:  # A mask that was resampled twice would reach into the background.
        as_stored = Preprocessing(mask=preprocessing.mask, orient="none", fit="none")
        breast = prepare(record.path, as_stored).mask
    pixels = read_mammogram(record.path, window=preprocessing.window).pixels
    lesions = [read_lesion_mask(path, pixels.shape) for path in record.masks]
    piece = Piece(pixels, lesions, record.boxes, record.spacing_mm)
    return WholeImage(prepared, [piece], breast, preprocessing, tiling)


def read_patches(record: Record, preprocessing: Preprocessing) -> EqualisedPatches:
    prepared = prepare(record.path, preprocessing, side=record.side, spacing_mm=record.spacing_mm)
    origins = patch_origins(prepared, preprocessing)
    if not len(origins):
        raise UnusableImage(record.path, "no patch holds enough tissue")
    geometry, size = prepared.geometry, preprocessing.patch_size
    lesions = [geometry.apply_mask(read_lesion_mask(p, geometry.original)) for p in record.masks]
    boxes = geometry.apply_boxes(record.boxes).tolist()

    def piece(pixels: NDArray[np.float32], row: int, column: int) -> Piece:
        parts = [lesion[row : row + size, column : column + size] for lesion in lesions]
        moved = [(x - column, y - row, width, height) for x, y, width, height in boxes]
        return Piece(
            pixels,
            [part for part in parts if part.any()],
            clip_boxes(moved, (size, size)),
            prepared.spacing_mm,
            (row, column),
        )

    patches = cut_patches(prepared, origins, preprocessing)
    return EqualisedPatches(
        prepared, [piece(each, *at) for each, at in zip(patches, origins.tolist(), strict=True)]
    )
