"""The patch store: each draw is cut once, kept on disk and memory-mapped."""

import heapq
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from joblib import Parallel, delayed
from numpy.typing import NDArray

from mammostyle.atomic import atomic_path
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.digest import digest
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.draw import WHITE, Draw, Offer, drawing_order, fair_share, offer_patches
from mammostyle.progress import progress

# Part of every key. Raise it whenever the same settings come to give other pixels.
STORE_VERSION = 5
Index = dict[str, Any]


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
        folder = self.folder / digest(STORE_VERSION, files, asdict(preprocessing), asdict(draw))
        index = build_once(folder, lambda draft: self._build(draft, ordered, preprocessing, draw))
        return Patches(
            folder,
            records=[ordered[image] for image, _ in index["patches"]],
            origins=[tuple(origin) for _, origin in index["patches"]],
            warnings={ordered[int(image)].file: each for image, each in index["warnings"].items()},
            intensity_range=IntensityRange(*index["intensity_range"]),
            preprocessing=preprocessing,
        )

    def _build(
        self, folder: Path, records: Sequence[Record], preprocessing: Preprocessing, draw: Draw
    ) -> Index:
        shape = (draw.count, preprocessing.patch_size, preprocessing.patch_size)
        pixels = np.lib.format.open_memmap(folder / "pixels.npy", "w+", np.uint16, shape)
        patches: dict[int, tuple[int, tuple[int, int]]] = {}
        warnings, ranges = {}, []
        # A reservoir of the lowest lots so far, the highest on top, so memory stays flat.
        kept: list[tuple[float, int]] = []
        offers = self._offers(records, preprocessing, draw)
        expected = _images_needed(draw.count, fair_share(records, draw), draw) or len(records)
        for image, offer in enumerate(progress(offers, "Cutting patches", expected)):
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
        pixels.flush()
        return {
            "patches": list(patches.values()),
            "warnings": warnings,
            "intensity_range": astuple(IntensityRange.typical(ranges or [IntensityRange()])),
        }

    def _offers(
        self, records: Sequence[Record], preprocessing: Preprocessing, draw: Draw
    ) -> Iterator[Offer]:
        """Decode in waves, each of the fewest images that could complete the draw."""
        missing, share = draw.count, fair_share(records, draw)
        cut = partial(offer_patches, preprocessing=preprocessing, draw=draw, share=share)
        with Parallel(self.workers, return_as="generator") as parallel:
            while records and missing > 0:
                size = _images_needed(missing, share, draw) or len(records)
                wave, records = records[:size], records[size:]
                for offer in parallel(map(delayed(cut), wave)):
                    missing -= min(share, len(offer.candidates))
                    yield offer


def _images_needed(patches: int, share: int, draw: Draw) -> int | None:
    return math.ceil(patches / share) if draw.per_image else None


def build_once(folder: Path, build: Callable[[Path], Index]) -> Index:
    """The index of `folder`, which `build` fills and describes unless some process has done so."""
    if not folder.exists():
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with atomic_path(folder) as draft:
                    draft.mkdir()
                    (draft / "index.json").write_text(json.dumps(build(draft)), encoding="utf-8")
    return dict(json.loads((folder / "index.json").read_text(encoding="utf-8")))


def file_state(record: Record) -> tuple[object, ...]:
    """What goes into a cache's key, so that the key changes with the file."""
    # A fingerprint covers neither every pixel nor the header, so the time of writing counts too.
    # `cp -p` can put back the time of writing, but not that of the last change.
    status = record.path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    return record.fingerprint, status.st_size, *times, record.side, record.spacing_mm
