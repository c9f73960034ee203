"""Translate records into files, on several devices at once."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Event
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import nn

from mammostyle.datasets.record import Record, Skipped
from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.imaging.dicom_writer import Derivation, write_dicom
from mammostyle.imaging.header import UnusableImage, read_header
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.imaging.write import write_png
from mammostyle.inference.journal import Journal, Written
from mammostyle.inference.naming import Names
from mammostyle.inference.pieces import Piece, Source, read_patches, read_whole
from mammostyle.inference.tiling import Tiling
from mammostyle.progress import progress
from mammostyle.translator import Translator

log = logging.getLogger(__name__)

Format = Literal["png", "dicom"]
_THREADS_PER_DEVICE = 3  # One reads, one translates and one writes.


@dataclass(frozen=True)
class Recipe:
    """Everything but the translator that decides what is written."""

    preprocessing: Preprocessing
    tiling: Tiling
    names: Names
    format: Format = "png"
    variants: int = 1
    strength: float = 1.0
    seed: int = 0
    phantom: bool = False
    """Whether the translator learned from phantoms."""
    model: str = ""
    """Tells this translator from any other."""


@dataclass(frozen=True)
class Outcome:
    written: Mapping[Record, Sequence[Written]]
    skipped: Sequence[Skipped]
    resumed: int
    """How many of the written records an earlier run had finished."""


def translate_records(
    records: Sequence[Record],
    translators: Sequence[Translator],
    recipe: Recipe,
    journal: Journal,
    threads: int | None = None,
) -> Outcome:
    """Each of `translators`, one per device, works on one image at a time.

    A thread takes an image from reading to writing, so memory holds one image per thread.
    """
    idle: SimpleQueue[Translator] = SimpleQueue()
    stopping = Event()

    def check_stop(*_: object) -> None:
        if stopping.is_set():
            raise CancelledError

    def changes(source: Source, seed: int) -> Sequence[NDArray[np.float32]]:
        translator = idle.get()
        try:
            return source.changes(translator, seed)
        finally:
            idle.put(translator)

    def work(record: Record, stem: str) -> tuple[list[Written], bool] | Skipped:
        try:
            signature = _signature(record, recipe.names)
            if written := journal.find(stem, signature):
                return written, True
            written = list(_Image(record, stem, signature, recipe, journal).write(changes))
        except UnusableImage as error:
            log.warning("Skipped %s", error)
            whose = "" if error.path == record.path else "its lesion mask: "
            return Skipped(record.file, whose + error.reason)
        journal.add(stem, signature, written)
        return written, False

    count = max(threads or _THREADS_PER_DEVICE * len(translators), len(translators))
    with ExitStack() as stack:
        # Libraries silence warnings and restore them, which threads may do in the wrong order.
        stack.enter_context(warnings.catch_warnings())
        for translator in translators:
            idle.put(translator)
            if isinstance(translator, nn.Module):  # Ctrl-C then waits for a tile, not an image.
                stack.enter_context(translator.register_forward_pre_hook(check_stop))
        pool = stack.enter_context(_pool(count, stopping))
        stems = recipe.names.stems(records)
        # In the source's order, the files' times would match pseudonyms to a sorted list of ids.
        order = sorted(range(len(records)), key=stems.__getitem__)
        started = {index: pool.submit(work, records[index], stems[index]) for index in order}
        jobs = [started[index] for index in range(len(records))]
        for job in progress(as_completed(jobs), "Translating", len(jobs)):
            job.result()
    results = [job.result() for job in jobs]
    done = {r: got for r, got in zip(records, results, strict=True) if isinstance(got, tuple)}
    return Outcome(
        {record: written for record, (written, _) in done.items()},
        [result for result in results if isinstance(result, Skipped)],
        sum(resumed for _, resumed in done.values()),
    )


@contextmanager
def _pool(threads: int, stopping: Event) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _signature(record: Record, names: Names) -> str:
    """Changes with whatever of the record reaches a file; other labels reach only the table."""
    masks = [read_header(path).fingerprint for path in record.masks]
    traits = (record.person, record.side, record.view, record.spacing_mm, record.phantom)
    return names.token(record.file, record.fingerprint, masks, record.boxes, traits)


@dataclass(frozen=True)
class _Image:
    record: Record
    stem: str
    signature: str
    recipe: Recipe
    journal: Journal

    def write(
        self, changes: Callable[[Source, int], Sequence[NDArray[np.float32]]]
    ) -> Iterator[Written]:
        record, recipe = self.record, self.recipe
        source: Source = (
            read_patches(record, recipe.preprocessing)
            if recipe.preprocessing.equalise
            else read_whole(record, recipe.preprocessing, recipe.tiling)
        )
        for warning in source.prepared.warnings:
            log.warning("%s: %s", record.file, warning)
        masks = [self._write_masks(piece) for piece in source.pieces]
        for variant in range(1, recipe.variants + 1):
            seed = derive_seed(recipe.seed, record.fingerprint, variant)
            for piece, its, change in zip(source.pieces, masks, changes(source, seed), strict=True):
                if not np.isfinite(change).all():
                    raise UserError(
                        f"The translation of {record.path} holds NaN or infinity, so the model "
                        "has diverged. Give an earlier checkpoint."
                    )
                pixels = piece.pixels + recipe.strength * change
                clipped = int(np.count_nonzero((pixels < 0) | (pixels > 1)))
                yield Written(
                    self._write_pixels(np.clip(pixels, 0, 1), piece, variant),
                    its,
                    [list(box) for box in piece.boxes],
                    piece.spacing_mm,
                    variant,
                    list(piece.origin or ()),
                    round(clipped / max(int(np.count_nonzero(change)), 1), 6),
                )

    def _name(self, piece: Piece) -> str:
        return self.stem + ("_r{:05d}_c{:05d}".format(*piece.origin) if piece.origin else "")

    def _write_masks(self, piece: Piece) -> list[str]:
        files = [f"lesion_masks/{self._name(piece)}_{n + 1}.png" for n in range(len(piece.lesions))]
        for file, lesion in zip(files, piece.lesions, strict=True):
            write_png(self.journal.folder / file, lesion, bits=8, phantom=self.record.phantom)
        return files

    def _write_pixels(self, pixels: NDArray[np.float32], piece: Piece, variant: int) -> str:
        record, recipe = self.record, self.recipe
        name = self._name(piece) + (f"_v{variant}" if recipe.variants > 1 else "")
        phantom = record.phantom or recipe.phantom
        if recipe.format == "png":
            write_png(self.journal.folder / f"{name}.png", pixels, phantom=phantom)
            return f"{name}.png"
        person = recipe.names.person(record)
        study = read_header(record.path).study_uid
        derivation = Derivation(
            source=record.path,
            person=person,
            study=recipe.names.token(recipe.model, person, study),
            instance=recipe.names.token(repr(recipe), self.signature, name),
            description=f"Synthetic: mammostyle {recipe.model}, strength {recipe.strength:g}",
            side=record.side,
            view=record.view,
            spacing_mm=piece.spacing_mm,
            whole=piece.origin is None,
            cite_source=not recipe.names.secret,
            lossy=record.lossy,
            phantom=phantom,
        )
        write_dicom(self.journal.folder / f"{name}.dcm", pixels, derivation)
        return f"{name}.dcm"
