"""A synthesiser's images, as a set to score or as a folder domain."""

from collections.abc import Iterable, Iterator, Sequence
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
from mammostyle.models.progan.synthesiser import Condition, Synthesiser
from mammostyle.networks.encoders.weights import weights_checksum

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
        files = (f"{IMAGES}/{_name(index)}" for index in range(len(self)))
        return [
            Record(Path(file), file, digest(self.key, file), view=each.view, phantom=self.phantom)
            for file, each in zip(files, self.conditions, strict=True)
        ]

    @property
    def origins(self) -> list[tuple[int, int]]:
        return [(0, 0)] * len(self)

    @property
    def people(self) -> list[str]:
        """Samples are independent, as patients are."""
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

    def write(self, folder: Path, chosen: Iterable[tuple[int, NDArray[np.float32]]]) -> list[int]:
        """Write the `chosen` images, each given with its place, and return those places.

        They become 16-bit PNGs with a table. An interrupted call leaves neither.
        """
        places = []
        with atomic_path(folder / IMAGES) as draft:
            for place, image in chosen:
                write_png(draft / _name(place), image[0], phantom=self.phantom)
                places.append(place)
        rows = [
            {
                "file": f"{IMAGES}/{_name(place)}",
                "view": self.conditions[place].view,
                "mask_size": round(self.conditions[place].mask_size, 4),
                "synthetic": True,
                "phantom": self.phantom,
            }
            for place in places
        ]
        write_csv(folder / LABELS, rows, list(rows[0]))
        return places


def _name(place: int) -> str:
    return f"{place:06d}.png"
