"""Read a root in one of the known layouts, filter it, and say what its user should know."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mammostyle.datasets import cbis, cmmd, folder, vdm
from mammostyle.datasets.cells import spellings
from mammostyle.datasets.labels import note, spell_scanner
from mammostyle.datasets.path_ids import match_id, named_by_pattern
from mammostyle.datasets.patients import HOW_TO_SUPPLY_IDS, folder_issuer, identity, with_issuer
from mammostyle.datasets.plugin import read_rows
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import Domain, Record, Skipped
from mammostyle.datasets.scan import Tree, list_tree
from mammostyle.datasets.special import with_listed_acquisition, without_special_images
from mammostyle.datasets.supplied_split import parse_split, with_supplied_split
from mammostyle.datasets.where import select
from mammostyle.datasets.written import is_first_format
from mammostyle.errors import UserError
from mammostyle.imaging.acquisition import STANDARD
from mammostyle.registry import DATASETS, register_dataset
from mammostyle.settings import home_expanded


@dataclass(frozen=True)
class Layout:
    """A reader of ours, which sees the whole tree and its headers."""

    read: Callable[[Tree], Domain]
    expected: str
    """What the root should hold, and where to get it."""

    def __call__(self, tree: Tree) -> Domain:
        return self.read(tree)


_TCIA = "published at https://www.cancerimagingarchive.net/collection"
register_dataset(
    "vdm", Layout(vdm.read, "VinDr-Mammo, published at https://physionet.org/content/vindr-mammo/")
)
register_dataset("cmmd", Layout(cmmd.read, f"CMMD, {_TCIA}/cmmd/"))
register_dataset("cbis", Layout(cbis.read, f"CBIS-DDSM, {_TCIA}/cbis-ddsm/"))
register_dataset("folder", Layout(folder.read, "mammograms as DICOM, PNG, TIFF, JPEG or PGM files"))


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
    reader = DATASETS[layout]
    if not isinstance(reader, Layout):
        reader = Layout(partial(read_rows, layout, reader), f"a dataset in the layout {layout}")
    reading = reading or Reading()
    pattern = reading.compiled_pattern(key)
    root = home_expanded(root).resolve()
    advice = (
        f"Expected there: {reader.expected}. Put the files in that folder or set "
        f"{key}.root; experiment=demo needs no data."
        + ("" if layout == "folder" else f" For a plain folder, add domain@{key}=folder.")
    )
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise UserError(f"{key}.root: {root} {problem}.\n{advice}")

    tree, inaccessible = list_tree(root, cache)
    found = reader(replace(tree, infer_person=reading.infer_person, use_split=reading.use_split))
    skipped = [*inaccessible, *found.skipped]
    if not found.records:
        details = [*_commonest_reasons(skipped), *(found.notes if tree.tables else ())]
        raise UserError("\n".join([f"{key}.root: no usable image in {root}.", *details, advice]))

    records, filtered, unmatched = select(_completed(found, reading, pattern), where or {}, key)
    if not reading.special_images:
        records, special = without_special_images(records, where or {}, key)
        filtered += special
        if not records:
            details = _commonest_reasons(special)
            raise UserError("\n".join([f"{key}.root: no standard view in {root}.", *details]))
    if pattern:
        _check_matched(records, pattern, key)
    return Domain(
        root,
        tuple(records),
        tuple(sorted(skipped + filtered, key=lambda skip: skip.file)),
        (*found.notes, *unmatched, *_notes(records, key)),
    )


def _completed(found: Domain, reading: Reading, pattern: re.Pattern[str] | None) -> list[Record]:
    """With what takes the whole root to settle, and so must come before any filter."""
    records = [*map(with_listed_acquisition, found.records), *found.absent]
    if pattern:
        records = named_by_pattern(records, pattern)
    records = _in_one_spelling(records)
    # A translation in the first format does not say whose numbers it has, so they may be anyone's.
    if not is_first_format(records[0].extra):
        records = with_issuer(records, folder_issuer(found.root))
    if reading.use_split:
        records = with_supplied_split(records)
    if reading.spacing_mm:
        records = [replace(r, spacing_mm=r.spacing_mm or reading.spacing_mm) for r in records]
    return sorted(records[: len(found.records)], key=lambda record: record.file)


def _in_one_spelling(records: Sequence[Record]) -> list[Record]:
    """So that equal patients, and equal scanners, are equal as text wherever they are counted."""
    people = spellings(record.person for record in records)
    named = {name: spell_scanner(name) for name in {r.scanner for r in records} if name}
    scanners = spellings(named.values())

    def respelt(record: Record) -> Record:
        if record.person and (names := people[record.person]) != (record.person,):
            record = replace(record, person=names[0], spellings=names[1:])
        if record.scanner and (name := named[record.scanner]):
            name = scanners[name][0]
            return record if name == record.scanner else replace(record, scanner=name)
        return record

    return list(map(respelt, records))


def _check_matched(records: Sequence[Record], pattern: re.Pattern[str], key: str) -> None:
    missed = [record for record in records if not match_id(pattern, record.file)]
    if len(missed) < len(records):
        missed = [record for record in missed if not record.identified]
    if missed:
        raise UserError(
            f"{key}.person_pattern={pattern.pattern} finds no id in {len(missed):,} of "
            f"{len(records):,} paths, such as {missed[0].file!r}. It is searched for in the path "
            "below the root, and its parentheses enclose the id."
        )


def people_per_scanner(records: Iterable[Record]) -> dict[str, int]:
    """The number of patients on each scanner, commonest first; `unknown` where none is named."""
    pairs = {(record.scanner or "unknown", identity(record)) for record in records}
    return dict(Counter(scanner for scanner, _ in sorted(pairs)).most_common())


def _commonest_reasons(skipped: Sequence[Skipped]) -> list[str]:
    files = defaultdict(list)
    for skip in skipped:
        files[skip.reason].append(skip.file)
    commonest = sorted(files, key=lambda reason: -len(files[reason]))[:3]
    return [line for reason in commonest for line in note(f"Skipped ({reason})", files[reason])]


def _notes(records: Sequence[Record], key: str) -> list[str]:
    unknown = note(
        "Images with no known person, which are split by image or exam, so that one patient's may "
        "reach both training and test, and no verdict is better than inconclusive",
        [record.file for record in records if not record.identified],
    )
    notes = [f"{each} {HOW_TO_SUPPLY_IDS.replace('source.', f'{key}.')}" for each in unknown]
    crossing = [r for r in records if r.held_out and parse_split(r.split) not in (r.held_out, None)]
    notes += note(
        "Patients listed under two splits, who count as test, or else as validation",
        sorted(set(map(identity, crossing))),
    )
    notes += note(
        "Images with a lesion whose place is lost, which are not translated or taken as normal",
        [record.file for record in records if record.lost_lesion],
    )
    notes += note(
        "Images with findings that are no mass or calcification, and count neither as lesions nor "
        f"as normal tissue ({key}.where.lesion_type chooses others)",
        [record.file for record in records if record.only_lesions() is not record],
    )
    notes += note(
        "Images with lossy compression, whose artefacts become part of the style",
        [record.file for record in records if record.lossy],
    )
    for kind in sorted({record.acquisition for record in records} - {STANDARD}):
        notes += note(
            f"Special images in use ({kind}), which have a style of their own",
            [record.file for record in records if record.acquisition == kind],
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
