"""The patch store: each draw is cut once, kept on disk and memory-mapped."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from mammostyle.cache import Index, provide_entry
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.datasets.state import file_state
from mammostyle.digest import checksum, digest
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.array_file import ArrayFile
from mammostyle.patches.draw import WHITE, Draw, Offer, drawing_order, fair_share, offer_patches
from mammostyle.progress import progress

# Part of every key. Raise it whenever the same settings come to give other pixels.
STORE_VERSION = 5


@dataclass(frozen=True)
class Patches:
    """One draw. `records` and `origins` have an entry for each patch."""

    folder: Path
    records: Sequence[Record]
    origins: Sequence[tuple[int, int]]
    warnings: Mapping[str, Sequence[str]]
    """By file, for those images that were decoded."""
    intensity_range: IntensityRange = field(default_factory=IntensityRange)
    """Typical of the images that gave patches, before they were normalised."""
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    content: str = ""
    """A hash of every byte of the files that were decoded."""

    def __len__(self) -> int:
        return len(self.records)

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def people(self) -> list[str]:
        return [identity(record) for record in self.records]

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [np.load(self.folder / "pixels.npy", mmap_mode="r").shape[1:]] * len(self)

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        """Patches as `[N, 1, P, P]` in [0, 1]."""
        # Mapped on each call: a kept map would be copied whole into every loader process.
        stored = np.load(self.folder / "pixels.npy", mmap_mode="r")
        return np.asarray(stored[list(indices), None], np.float32) / np.float32(WHITE)

    def spread(self, count: int) -> NDArray[np.float32]:
        """Up to `count` patches, evenly spaced through the draw."""
        count = min(count, len(self))
        return self.read([index * len(self) // count for index in range(count)])


@dataclass(frozen=True)
class PatchStore:
    """A folder of draws, each named by a digest of its files and settings."""

    folder: Path
    workers: int = -1
    """Processes that decode images; -1 is one for each core."""

    def open(self, records: Sequence[Record], preprocessing: Preprocessing, draw: Draw) -> Patches:
        """Draw from `records`, or reopen that draw. It is short if the images hold too few."""
        ordered = drawing_order(records, draw.seed)
        files = [file_state(record) for record in ordered]
        settings = asdict(preprocessing), asdict(draw), fair_share(ordered, draw)
        folder = self.folder / digest(STORE_VERSION, files, *settings)

        def build(draft: Path) -> Index:
            with (draft / "pixels.npy").open("wb") as file:
                shape = (draw.count, preprocessing.patch_size, preprocessing.patch_size)
                return self._fill(ArrayFile(file, shape, np.uint16), ordered, preprocessing, draw)

        index = provide_entry(folder, build)
        return Patches(
            folder,
            records=[ordered[image] for image, _ in index["patches"]],
            origins=[tuple(origin) for _, origin in index["patches"]],
            warnings={ordered[int(image)].file: each for image, each in index["warnings"].items()},
            intensity_range=IntensityRange(*index["intensity_range"]),
            preprocessing=preprocessing,
            content=index["content"],
        )

    def _fill(
        self, pixels: ArrayFile, records: Sequence[Record], preprocessing: Preprocessing, draw: Draw
    ) -> Index:
        patches: dict[int, tuple[int, tuple[int, int]]] = {}
        warnings, ranges, contents = {}, [], []
        # A reservoir of the lowest lots so far, the highest on top, so memory stays flat.
        kept: list[tuple[float, int]] = []
        offers = self._offers(records, preprocessing, draw)
        expected = _images_needed(draw.count, fair_share(records, draw), draw) or len(records)
        for image, (content, offer) in enumerate(progress(offers, "Cutting patches", expected)):
            contents.append(content)
            if offer.warnings:
                warnings[image] = offer.warnings
            if offer.candidates and offer.intensity_range:
                ranges.append(offer.intensity_range)
            for candidate in offer.candidates:
                if len(kept) < draw.count:
                    slot = len(kept)
                elif candidate.lot < -kept[0][0]:
                    _, slot = heapq.heappop(kept)
                else:
                    break
                heapq.heappush(kept, (-candidate.lot, slot))
                pixels[slot] = candidate.pixels
                patches[slot] = (image, candidate.origin)
        return {
            "patches": list(patches.values()),
            "warnings": warnings,
            "content": digest(contents),
            "intensity_range": astuple(IntensityRange.typical(ranges or [IntensityRange()])),
        }

    def _offers(
        self, records: Sequence[Record], preprocessing: Preprocessing, draw: Draw
    ) -> Iterator[tuple[str, Offer]]:
        """Decode in waves, each of the fewest images that could complete the draw."""
        missing, share = draw.count, fair_share(records, draw)
        cut = partial(_cut, preprocessing=preprocessing, draw=draw, share=share)
        with Parallel(self.workers, return_as="generator") as parallel:
            while records and missing > 0:
                size = _images_needed(missing, share, draw) or len(records)
                wave, records = records[:size], records[size:]
                for content, offer in parallel(map(delayed(cut), wave)):
                    missing -= min(share, len(offer.candidates))
                    yield content, offer


def _cut(record: Record, preprocessing: Preprocessing, draw: Draw, share: int) -> tuple[str, Offer]:
    # The checksum also stops the build at a file that cannot be opened, which may open tomorrow.
    return checksum(record.path), offer_patches(record, preprocessing, draw, share)


def _images_needed(patches: int, share: int, draw: Draw) -> int | None:
    return math.ceil(patches / share) if draw.per_image else None
