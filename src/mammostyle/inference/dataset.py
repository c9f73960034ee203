"""Translate records into files, on several devices at once."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from queue import SimpleQueue
from threading import Event
from typing import Literal

import numpy as np
from joblib import cpu_count
from torch import nn

from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.state import content, traits
from mammostyle.imaging.dicom_writer import Derivation, write_dicom
from mammostyle.imaging.header import UnusableImage, read_header, reading
from mammostyle.imaging.write import write_png
from mammostyle.inference.journal import VERSION, Journal, Written
from mammostyle.inference.naming import Names
from mammostyle.inference.regions import Region, Source, read_source
from mammostyle.inference.trained import Pixels, TrainedTranslator, image_seed
from mammostyle.progress import progress

log = logging.getLogger(__name__)

Format = Literal["png", "dicom"]
_THREADS_PER_DEVICE = 3  # One reads, one translates and one writes.


@dataclass(frozen=True)
class Recipe:
    """Everything but the translator that decides what is written."""

    names: Names
    format: Format = "png"
    variants: int = 1
    strength: float = 1.0
    seed: int = 0
    phantom: bool = False
    """Whether the translator learned from phantoms."""
    model: str = ""
    """Tells this translator from any other."""
    identity: str = field(default="", repr=False)
    """A digest of every setting, which no file holds. DICOM ids are derived with it, so that they
    differ between outputs, and cannot be traced by trying out patients' ids."""


@dataclass(frozen=True)
class Outcome:
    """The files written for each record, and the records that were skipped."""

    written: Mapping[Record, Sequence[Written]]
    skipped: Sequence[Skipped]
    resumed: int
    """How many of the written records an earlier run had finished."""


def translate_records(
    records: Sequence[Record],
    translators: Sequence[TrainedTranslator],
    recipe: Recipe,
    journal: Journal,
    threads: int | None = None,
) -> Outcome:
    """Write each record's translation. Each of `translators`, one per device, takes one at a time.

    A thread takes an image from reading to writing, so memory holds one image per thread.
    """
    idle: SimpleQueue[TrainedTranslator] = SimpleQueue()
    stopping = Event()

    def check_stop(*_: object) -> None:
        if stopping.is_set():
            raise CancelledError

    def translate(source: Source, seed: int) -> Sequence[Pixels]:
        translator = idle.get()
        try:
            return source.translate(translator, seed, recipe.strength)
        finally:
            idle.put(translator)

    def work(record: Record, stem: str) -> tuple[list[Written], bool] | Skipped:
        try:
            signature = _signature(record, recipe.names)
            if written := journal.find(stem, signature):
                return written, True
            source = read_source(record, translators[0])
            written = list(
                _Image(record, stem, signature, recipe, journal).write(source, translate)
            )
        except UnusableImage as error:
            log.warning("Skipped %s", error)
            whose = "" if error.path == record.path else "its lesion mask: "
            return Skipped(record.file, whose + error.reason)
        journal.add(stem, signature, written)
        return written, False

    threads = threads or min(_THREADS_PER_DEVICE * len(translators), max(cpu_count(), 2))
    count = max(threads, len(translators))
    with ExitStack() as stack:
        # Libraries silence warnings and restore them, which threads may do in the wrong order.
        stack.enter_context(warnings.catch_warnings())
        for translator in translators:
            idle.put(translator)
            if isinstance(network := translator.network, nn.Module):
                # Ctrl-C then waits for a tile, not an image.
                stack.enter_context(network.register_forward_pre_hook(check_stop))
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
    """Changes with any byte of the image or its masks, and with its traits.

    The source's further columns reach only the table, which every run writes afresh.
    """
    with reading(record.path):
        return names.token(VERSION, content(record), traits(record))


@dataclass(frozen=True)
class _Image:
    record: Record
    stem: str
    signature: str
    recipe: Recipe
    journal: Journal

    def write(
        self, source: Source, translate: Callable[[Source, int], Sequence[Pixels]]
    ) -> Iterator[Written]:
        record, variants = self.record, range(1, self.recipe.variants + 1)
        for warning in source.warnings:
            log.warning("%s: %s", record.file, warning)
        files = [self._file(region, variant) for region in source.regions for variant in variants]
        self.journal.claim(
            self.stem, self.signature, chain(files, *map(self._mask_files, source.regions))
        )
        for region in source.regions:
            for file, lesion in zip(self._mask_files(region), region.lesions, strict=True):
                write_png(self.journal.folder / file, lesion, bits=8, phantom=record.phantom)
        for variant in variants:
            translated = translate(
                source, image_seed(record.fingerprint, variant, self.recipe.seed)
            )
            for region, pixels in zip(source.regions, translated, strict=True):
                file = self._file(region, variant)
                clipped = int(np.count_nonzero(pixels > 1))
                self._write_pixels(np.clip(pixels, 0, 1, out=pixels), region, file)
                yield Written(
                    file,
                    self._mask_files(region),
                    [list(box) for box in region.boxes],
                    region.spacing_mm,
                    variant,
                    list(region.origin or ()),
                    round(clipped / max(int(np.count_nonzero(region.tissue)), 1), 6),
                    list(region.marks),
                )

    def _name(self, region: Region) -> str:
        return self.stem + ("_r{:05d}_c{:05d}".format(*region.origin) if region.origin else "")

    def _file(self, region: Region, variant: int) -> str:
        name = self._name(region) + (f"_v{variant}" if self.recipe.variants > 1 else "")
        return f"{name}.png" if self.recipe.format == "png" else f"{name}.dcm"

    def _mask_files(self, region: Region) -> list[str]:
        name = self._name(region)
        return [f"lesion_masks/{name}_{n + 1}.png" for n in range(len(region.lesions))]

    def _write_pixels(self, pixels: Pixels, region: Region, file: str) -> None:
        record, recipe = self.record, self.recipe
        phantom = record.phantom or recipe.phantom
        if recipe.format == "png":
            write_png(self.journal.folder / file, pixels, phantom=phantom)
            return
        person, token = recipe.names.person(record), partial(recipe.names.token, recipe.identity)
        derivation = Derivation(
            source=record.path,
            person=person if recipe.names.secret else f"S{token(person)[:20]}",
            study=token(person, read_header(record.path).study_uid),
            instance=token(self.signature, file),
            description=f"Synthetic: mammostyle {recipe.model}, strength {recipe.strength:g}",
            side=record.side,
            view=record.view,
            acquisition=record.acquisition,
            spacing_mm=region.spacing_mm,
            whole=region.origin is None,
            cite_source=not recipe.names.secret,
            lossy=record.lossy,
            phantom=phantom,
        )
        write_dicom(self.journal.folder / file, pixels, derivation, region.tissue)
