"""A synthesiser's images, as a set to score or as a folder domain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammostyle.atomic import atomic_path
from mammostyle.datasets.record import Record
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.digest import derive_seed, digest
from mammostyle.imaging.geometry import Shape
from mammostyle.imaging.write import write_png
from mammostyle.models.synthesiser import Condition, Synthesiser
from mammostyle.networks.encoders.weights import weights_checksum
from mammostyle.progress import progress

IMAGES, LABELS = "images", "labels.csv"
_BATCH_SIZE, _BATCH_PIXELS = 64, 2**20


@dataclass(frozen=True)
class Samples:
    """An ImageSet that is drawn as it is read. A latent follows from `seed` and its place."""

    synthesiser: Synthesiser
    conditions: Sequence[Condition]
    seed: int
    phantom: bool = False

    def __len__(self) -> int:
        return len(self.conditions)

    @cached_property
    def key(self) -> str:
        conditions = [(each.view, each.mask_size) for each in self.conditions]
        return digest(weights_checksum(self.synthesiser), conditions, self.seed)

    @cached_property
    def records(self) -> list[Record]:
        """Under the names that `write` gives them."""
        files = (f"{IMAGES}/{index:06d}.png" for index in range(len(self)))
        return [
            Record(Path(file), file, digest(self.key, file), view=each.view, phantom=self.phantom)
            for file, each in zip(files, self.conditions, strict=True)
        ]

    @property
    def origins(self) -> list[tuple[int, int]]:
        return [(0, 0)] * len(self)

    @property
    def people(self) -> list[str]:
        """Samples are independent, as people are."""
        return [record.fingerprint for record in self.records]

    @property
    def shapes(self) -> list[Shape]:
        return [self.synthesiser.shape] * len(self)

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        conditions = [self.conditions[index] for index in indices]
        seeds = [derive_seed(self.seed, "latent", index) for index in indices]
        images: NDArray[np.float32] = self.synthesiser(conditions, seeds).numpy()
        return images

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        """Each `[1, H, W]` image, drawn in batches that fit in memory."""
        size = max(1, min(_BATCH_SIZE, _BATCH_PIXELS // prod(self.synthesiser.shape)))
        for start in range(0, len(self), size):
            yield from self.read(range(start, min(start + size, len(self))))

    def write(self, folder: Path) -> None:
        """16-bit PNGs and their table. An interrupted call leaves neither."""
        rows = [
            {
                "file": record.file,
                "view": condition.view,
                "mask_size": round(condition.mask_size, 4),
                "synthetic": True,
                "phantom": self.phantom,
            }
            for record, condition in zip(self.records, self.conditions, strict=True)
        ]
        with atomic_path(folder / IMAGES) as draft:
            for record, image in zip(
                self.records, progress(self, "Drawing", len(self)), strict=True
            ):
                write_png(draft / record.path.name, image[0], phantom=self.phantom)
        write_csv(folder / LABELS, rows, list(rows[0]))
