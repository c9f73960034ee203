"""Read a root in one of the known layouts, filter it, and say what its user should know."""

import gc
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mammostyle.datasets import cbis, cmmd, folder, vdm
from mammostyle.datasets.labels import note
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import Domain, Record, Skipped
from mammostyle.datasets.scan import Tree, list_tree
from mammostyle.datasets.splits import identity
from mammostyle.datasets.where import select
from mammostyle.errors import UserError


@dataclass(frozen=True)
class Layout:
    read: Callable[[Tree], Domain]
    expected: str
    """What the root should hold, and where to get it."""


LAYOUTS = {
    "vdm": Layout(vdm.read, "VinDr-Mammo, published at https://physionet.org/content/vindr-mammo/"),
    "cmmd": Layout(
        cmmd.read, "CMMD, published at https://www.cancerimagingarchive.net/collection/cmmd/"
    ),
    "cbis": Layout(
        cbis.read,
        "CBIS-DDSM, published at https://www.cancerimagingarchive.net/collection/cbis-ddsm/",
    ),
    "folder": Layout(folder.read, "mammograms as DICOM, PNG, TIFF or JPEG files"),
}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Indexing makes a million objects and few cycles. Looking for those takes a quarter of it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def read_domain(
    layout: str,
    root: Path,
    *,
    where: Mapping[str, object] | None = None,
    reading: Reading | None = None,
    key: str = "source",
    cache: Path | None = None,
) -> Domain:
    """Index the files below `root` from their headers; at least one is usable.

    `where` maps a column to the value, or list of values, to keep. `key` is the domain's name in
    the configuration, for messages. With a `cache` folder, only new and changed files are read.
    """
    if layout not in LAYOUTS:
        raise UserError(f"{key} has the layout {layout!r}. Choose from: {', '.join(LAYOUTS)}.")
    reading = reading or Reading()
    pattern = reading.compiled_pattern(key)
    root = root.expanduser().resolve()
    advice = (
        f"Expected there: {LAYOUTS[layout].expected}. Put the files in that folder or set "
        f"{key}.root; experiment=demo needs no data."
        + ("" if layout == "folder" else f" For a plain folder, add domain@{key}=folder.")
    )
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise UserError(f"{key}.root: {root} {problem}.\n{advice}")

    tree, inaccessible = list_tree(root, cache)
    found = LAYOUTS[layout].read(tree)
    skipped = [*inaccessible, *found.skipped]
    if not found.records:
        details = [*_commonest_reasons(skipped), *(found.notes if tree.tables else ())]
        raise UserError("\n".join([f"{key}.root: no usable image in {root}.", *details, advice]))

    records = sorted(found.records, key=lambda record: record.file)
    if reading.spacing_mm:
        records = [replace(r, spacing_mm=r.spacing_mm or reading.spacing_mm) for r in records]
    if pattern:
        records = [replace(r, person=_match(pattern, r.file) or r.person) for r in records]
    records, filtered, unmatched = select(records, where or {}, key)
    return Domain(
        root,
        tuple(records),
        tuple(sorted(skipped + filtered, key=lambda skip: skip.file)),
        (*found.notes, *unmatched, *_notes(records, key)),
    )


def _match(pattern: re.Pattern[str], file: str) -> str | None:
    match = pattern.search(file)
    return match and "/".join(filter(None, match.groups() or [match[0]]))


def people_per_scanner(records: Iterable[Record]) -> dict[str, int]:
    """Commonest scanner first. Images that name none count under `unknown`."""
    pairs = {(record.scanner or "unknown", identity(record)) for record in records}
    return dict(Counter(scanner for scanner, _ in sorted(pairs)).most_common())


def _commonest_reasons(skipped: Sequence[Skipped]) -> list[str]:
    files = defaultdict(list)
    for skip in skipped:
        files[skip.reason].append(skip.file)
    commonest = sorted(files, key=lambda reason: -len(files[reason]))[:3]
    return [line for reason in commonest for line in note(f"Skipped ({reason})", files[reason])]


def _notes(records: Sequence[Record], key: str) -> list[str]:
    notes = note(
        "Images with no known person, which are split by image, so that one person's may reach "
        "both training and test (a person column in labels.csv prevents that)",
        [record.file for record in records if not record.person],
    )
    notes += note(
        "Images with lossy compression, whose artefacts become part of the style",
        [record.file for record in records if record.lossy],
    )
    for acquisition, name in (("synthetic_2d", "Synthetic 2D"), ("spot", "Spot or magnified")):
        notes += note(
            f"{name} views, a style of their own ({key}.where.acquisition=standard omits them)",
            [record.file for record in records if record.acquisition == acquisition],
        )
    if len(scanners := people_per_scanner(records)) > 1:
        counts = ", ".join(f"{scanner}: {people:,}" for scanner, people in scanners.items())
        notes.append(
            f"A mixture of scanners is learnt as one style. People per scanner: {counts}. "
            f"Choose one with {key}.where.scanner."
        )

    copies = defaultdict(list)
    for record in records:
        copies[record.fingerprint].append(record.file)
    return notes + note(
        "Sets of duplicate images, kept in one split and counted once per person",
        [" = ".join(files[:2]) for files in copies.values() if len(files) > 1],
        shown=1,
    )
