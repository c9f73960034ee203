"""The regions of a source image that are translated: all of it, or its equalised patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from mammostyle.datasets.labels import clip_boxes
from mammostyle.datasets.record import Box, Record
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Located, Preprocessing, locate, prepare
from mammostyle.imaging.read import read_lesion_mask
from mammostyle.inference.trained import Pixels, TrainedTranslator

_BATCH_PIXELS = 2**18


@dataclass(frozen=True, eq=False)
class Region:
    """Source pixels, `[H, W]` in [0, 1], with the lesion masks and boxes that lie on them."""

    pixels: Pixels
    tissue: NDArray[np.bool_]
    lesions: Sequence[NDArray[np.bool_]]
    boxes: Sequence[Box]
    spacing_mm: float | None
    origin: tuple[int, int] | None = None
    """A patch's first row and column in the prepared image."""
    marks: Sequence[int] = ()
    """Which of the source's masks and boxes, counted in that order, lie in a patch."""


class Source(Protocol):
    """One source image, read as the regions that a translator takes."""

    @property
    def warnings(self) -> Sequence[str]:
        """What preprocessing found doubtful."""

    @property
    def regions(self) -> Sequence[Region]:
        """The regions, each of which is written as a file."""

    def translate(self, trained: TrainedTranslator, seed: int, strength: float) -> Sequence[Pixels]:
        """Each region's translation, not yet clipped to [0, 1]."""


@dataclass(frozen=True, eq=False)
class WholeImage:
    """A Source with one region: the image as it was read."""

    warnings: Sequence[str]
    regions: Sequence[Region]
    image: Located

    def translate(self, trained: TrainedTranslator, seed: int, strength: float) -> list[Pixels]:
        return [trained.translate(self.image, seed, strength)]


@dataclass(frozen=True, eq=False)
class EqualisedPatches:
    """A Source with a region for each patch, for a translator that learned on equalised ones."""

    warnings: Sequence[str]
    regions: Sequence[Region]

    def translate(self, trained: TrainedTranslator, seed: int, strength: float) -> list[Pixels]:
        count = max(1, _BATCH_PIXELS // self.regions[0].pixels.size)
        results: list[Pixels] = []
        for start in range(0, len(self.regions), count):
            regions = self.regions[start : start + count]
            batch = torch.from_numpy(np.stack([region.pixels for region in regions]))[:, None]
            origins = [region.origin or (0, 0) for region in regions]
            translated = trained(batch, seeds=[seed] * len(batch), origins=origins)
            results.extend(batch.lerp(translated, strength)[:, 0].numpy())
        return results


def read_source(record: Record, trained: TrainedTranslator) -> Source:
    """Read an image as the regions that this translator can take."""
    if trained.patch_settings.equalise:
        return _read_patches(record, trained.patch_settings)
    image = locate(
        record.path, trained.image_settings, side=record.side, spacing_mm=record.spacing_mm
    )
    lesions = _lesions(record, image.geometry.original)
    region = Region(image.as_read, image.tissue, lesions, record.boxes, record.spacing_mm)
    return WholeImage(image.warnings, [region], image)


def _lesions(record: Record, shape: tuple[int, int]) -> list[NDArray[np.bool_]]:
    lesions = [read_lesion_mask(path, shape) for path in record.masks]
    # An empty mask is also how some datasets say that an image is normal.
    if record.label == "malignant" and lesions and not (record.boxes or any(map(np.any, lesions))):
        raise UnusableImage(record.path, "labelled malignant, but its lesion mask is empty")
    return lesions


def _read_patches(record: Record, preprocessing: Preprocessing) -> EqualisedPatches:
    prepared = prepare(record.path, preprocessing, side=record.side, spacing_mm=record.spacing_mm)
    origins = patch_origins(prepared, preprocessing)
    if not len(origins):
        raise UnusableImage(record.path, "no patch holds enough tissue")
    geometry, size = prepared.geometry, preprocessing.patch_size
    lesions = [geometry.apply_mask(each) for each in _lesions(record, geometry.original)]
    boxes = geometry.apply_boxes(record.boxes).tolist()

    def region(pixels: NDArray[np.float32], row: int, column: int) -> Region:
        parts = [lesion[row : row + size, column : column + size] for lesion in lesions]
        moved = [(x - column, y - row, width, height) for x, y, width, height in boxes]
        inside = [*map(np.any, parts), *(clip_boxes([box], (size, size)) for box in moved)]
        return Region(
            pixels,
            np.ones(pixels.shape, dtype=bool),
            [part for part in parts if part.any()],
            clip_boxes(moved, (size, size)),
            prepared.spacing_mm,
            (row, column),
            [index for index, found in enumerate(inside) if found],
        )

    patches = cut_patches(prepared, origins, preprocessing)
    return EqualisedPatches(
        prepared.warnings,
        [region(each, *at) for each, at in zip(patches, origins.tolist(), strict=True)],
    )
