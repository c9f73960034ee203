"""Whole images in one frame, kept on disk at every size that a GAN grows through."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from skimage.transform import downscale_local_mean

from mammostyle.cache import Index, provide_entry
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.datasets.state import file_state
from mammostyle.digest import checksum, digest
from mammostyle.imaging.geometry import Geometry, Shape
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Preprocessing, prepare
from mammostyle.patches.array_file import ArrayFile
from mammostyle.patches.draw import WHITE, drawing_order
from mammostyle.patches.store import STORE_VERSION
from mammostyle.progress import progress


@dataclass(frozen=True)
class Frame:
    """A GAN's image size: `base` at the first stage, doubled at each later one."""

    base: Shape
    doublings: int
    stretch: bool = False
    """Fill the frame, instead of keeping an image's proportions and padding it."""

    def shape(self, stage: int | None = None) -> Shape:
        """At `stage`, or at full size."""
        doublings = self.doublings if stage is None else stage
        return self.base[0] << doublings, self.base[1] << doublings

    def geometry(self, original: Shape) -> Geometry:
        """How an image of the `original` shape is fitted into the full-size frame."""
        rows, columns = frame = self.shape()
        if not self.stretch:
            scale = min(rows / original[0], columns / original[1])
            rows, columns = (max(1, round(scale * length)) for length in original)
        return Geometry(original, False, (rows, columns), frame)


@dataclass(frozen=True)
class WholeImages:
    """An ImageSet. `records` and `mask_sizes` have an entry for each image."""

    folder: Path
    frame: Frame
    records: Sequence[Record]
    mask_sizes: Sequence[float]
    """The share of the frame that the breast covers."""
    warnings: Mapping[str, Sequence[str]]
    content: str = ""
    """A hash of every byte of the files that were decoded."""

    def __len__(self) -> int:
        return len(self.records)

    @property
    def key(self) -> str:
        return digest(self.folder.name, len(self))

    @property
    def origins(self) -> list[tuple[int, int]]:
        return [(0, 0)] * len(self)

    @property
    def people(self) -> list[str]:
        return [identity(record) for record in self.records]

    @property
    def shapes(self) -> list[Shape]:
        return [self.frame.shape()] * len(self)

    def first(self, count: int) -> "WholeImages":
        """One image of every patient before anyone's second."""
        return replace(self, records=self.records[:count], mask_sizes=self.mask_sizes[:count])

    def read(self, indices: Sequence[int], stage: int | None = None) -> NDArray[np.float32]:
        """`[N, 1, H, W]` in [0, 1], at `stage` or at full size."""
        stage = self.frame.doublings if stage is None else stage
        stored = np.load(self.folder / f"stage_{stage}.npy", mmap_mode="r")
        return np.asarray(stored[list(indices), None], np.float32) / np.float32(WHITE)


@dataclass(frozen=True)
class WholeImageStore:
    """A folder of framed sets, each named by a digest of its files and settings."""

    folder: Path
    preprocessing: Preprocessing
    """Only its window, mask, orientation and normalisation count."""
    frame: Frame
    seed: int
    workers: int = -1

    def open(self, records: Sequence[Record], limit: int | None = None) -> WholeImages:
        """Up to `limit` distinct images, one of every patient before anyone's second."""
        ordered = drawing_order(records, self.seed)[:limit]
        ours = self.preprocessing
        settings = replace(
            Preprocessing(fit="none"),
            window=ours.window,
            mask=ours.mask,
            orient=ours.orient,
            normalise=ours.normalise,
        )
        files = [file_state(record) for record in ordered]
        folder = self.folder / digest(STORE_VERSION, files, asdict(settings), asdict(self.frame))
        index = provide_entry(folder, lambda draft: self._build(draft, ordered, settings))
        return WholeImages(
            folder,
            self.frame,
            records=[ordered[image] for image, _ in index["images"]],
            mask_sizes=[size for _, size in index["images"]],
            warnings={ordered[int(image)].file: each for image, each in index["warnings"].items()},
            content=index["content"],
        )

    def _build(self, folder: Path, records: Sequence[Record], settings: Preprocessing) -> Index:
        with ExitStack() as files:
            stages = [
                ArrayFile(
                    files.enter_context((folder / f"stage_{n}.npy").open("wb")),
                    (len(records), *self.frame.shape(n)),
                    np.uint16,
                )
                for n in range(self.frame.doublings + 1)
            ]
            return self._fill(stages, records, settings)

    def _fill(
        self, stages: Sequence[ArrayFile], records: Sequence[Record], settings: Preprocessing
    ) -> Index:
        kept: list[tuple[int, float]] = []
        warnings, contents = {}, []
        jobs = (delayed(_framed)(record, settings, self.frame) for record in records)
        framed = Parallel(self.workers, return_as="generator")(jobs)
        for image, each in enumerate(progress(framed, "Preparing images", len(records))):
            pixels, mask_size, notes = each
            contents.append(checksum(records[image].path))
            if notes:
                warnings[image] = notes
            if pixels is not None:
                for stored in reversed(stages):
                    stored[len(kept)] = np.rint(pixels * WHITE)
                    pixels = downscale_local_mean(pixels, 2)
                kept.append((image, mask_size))
        return {"images": kept, "warnings": warnings, "content": digest(contents)}


def _framed(
    record: Record, settings: Preprocessing, frame: Frame
) -> tuple[NDArray[np.float32] | None, float, Sequence[str]]:
    """The pixels unless the image is unusable, its mask's size, and its warnings."""
    try:
        prepared = prepare(record.path, settings, side=record.side)
    except UnusableImage as error:
        return None, 0.0, [f"skipped: {error.reason}"]
    geometry = frame.geometry(prepared.geometry.shape)
    mask_size = float(geometry.apply(prepared.mask.astype(np.float32)).mean())
    return geometry.apply(prepared.pixels).clip(0, 1), mask_size, prepared.warnings
