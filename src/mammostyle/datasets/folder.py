"""Any tree of images, with an optional table of labels at its root that lists those to use."""

import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from mammostyle.datasets import labels
from mammostyle.datasets.cbis import Subject, find_subject
from mammostyle.datasets.cells import comparable, escaped, folded
from mammostyle.datasets.headings import person_columns, with_synonyms
from mammostyle.datasets.label_table import find_label_table
from mammostyle.datasets.path_ids import named_by_folder
from mammostyle.datasets.reading import MAX_SPACING_MM, MIN_SPACING_MM
from mammostyle.datasets.record import Box, Domain, Finding, Record, Skipped
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, one_row_each, read_table
from mammostyle.datasets.supplied_split import split_column, with_split_of_folders
from mammostyle.datasets.written import GROUP, ISSUER, SPOILT, is_translation, stand_ins
from mammostyle.errors import UserError
from mammostyle.imaging.header import same_proportions

_COLUMNS = (
    "file",
    "person",
    "side",
    "view",
    "label",
    "density",
    "scanner",
    "spacing",
    "mask",
    "boxes",
    labels.LESION_TYPE,
    "phantom",
    GROUP,
    ISSUER,
)
# What anonymisers write for everybody.
_PLACEHOLDER = re.compile(r"anon(ymous|ymi[sz]ed)?|unknown|none|n/?a|removed|x+", re.IGNORECASE)
_DROPPED = {
    labels.MASK_MISSING: "Masks dropped for being missing or unreadable",
    labels.MASK_MISFIT: "Masks dropped for differing from their image in proportions",
    labels.BOX_OUTSIDE: "Boxes dropped for lying outside their image",
}
_NEEDS_CBIS = "lesion masks of CBIS-DDSM are read only by its own layout, cbis"
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read(tree: Tree) -> Domain:
    """The images that the folder's label table lists, or all of them if it has none."""
    table = find_label_table(tree)
    found = (
        read_listed(tree, table, read_table(table, ("file",))) if table else _read_unlisted(tree)
    )
    records, notes = [*found.records, *found.absent], [*found.notes]
    if tree.use_split:
        records, overruled = with_split_of_folders(records)
        notes += labels.note("Images held out by their folder, against their split cell", overruled)
    # Variants and patches would make the folder of one image look like an exam's.
    if tree.infer_person and not any(is_translation(record.extra) for record in records):
        records = named_by_folder(records)
    count = len(found.records)
    return replace(
        found, records=tuple(records[:count]), absent=tuple(records[count:]), notes=tuple(notes)
    )


def _read_unlisted(tree: Tree) -> Domain:
    readable, unreadable = read_images(tree.root, tree.files, tree.cache)
    images, refused = sift(readable, _objection)
    marked = {cbis.film for cbis in map(_subject, readable) if cbis and cbis.lesion}
    records = []
    for image in images:
        cbis = _subject(image)
        lost = _NEEDS_CBIS if cbis and cbis.film in marked else None
        records.append(replace(_record(image, tree), lost_lesion=lost))
    return Domain(tree.root, tuple(records), (*unreadable, *refused))


def _subject(image: Image) -> Subject | None:
    return find_subject(image.header.patient_id, image.file) if image.is_dicom else None


def _objection(image: Image) -> str | None:
    cbis = _subject(image)
    if cbis and cbis.lesion:
        return "CBIS-DDSM lesion crop or mask"
    return objection(image.header, vouched=cbis is not None)


def _record(image: Image, tree: Tree) -> Record:
    person = image.header.patient_id
    if cbis := find_subject(person or image.file):
        named = find_subject(person, image.file) or cbis
        extra = {"split": named.split} if named.split else {}
        return image.record(person=cbis.person, side=cbis.side, view=cbis.view, extra=extra)
    if person and not (tree.infer_person and _PLACEHOLDER.fullmatch(person)):
        return image.record()
    # The study holds an exam's views together, though not a patient's exams.
    return image.record(person=image.header.study_uid, stand_in=True)


def read_listed(tree: Tree, table: Path, listed: Sequence[Row]) -> Domain:
    """The images in the `listed` rows of `table`."""
    locate = _locator(tree)
    for row in listed:
        if not row["file"]:
            raise row.error("file", "Name an image, or delete the row.")
    rows = one_row_each(with_synonyms(listed), lambda row: locate(row["file"]), "image", ["file"])
    if not rows:
        raise UserError(f"{table} lists no image. Add rows, or delete it to use every image.")
    mask_files = {file: [locate(name) for name in _mask_names(row)] for file, row in rows.items()}
    all_masks = {mask for masks in mask_files.values() for mask in masks}

    present = set(tree.files)
    missing = [file for file in rows if file not in present]
    if len(missing) == len(rows):
        raise UserError(
            f"Of {len(rows):,} images in {table}, 0 found and {len(rows):,} missing, such as "
            f"{missing[0]!r}. The file column holds paths below {tree.root}, with their extension"
            + (f", such as {tree.files[0]!r}." if tree.files else "; that folder has no images.")
        )
    wanted = sorted(present & (rows.keys() | all_masks))
    readable, skipped = read_images(tree.root, wanted, tree.cache)
    by_file = {image.file: image for image in readable}

    def reason(image: Image) -> str | None:
        return "lesion mask" if image.file in all_masks else objection(image.header, vouched=True)

    images, refused = sift(readable, reason)
    skipped += refused
    skipped += [Skipped(file, f"listed in {table.name} but not found") for file in missing]
    unlisted = present - rows.keys() - all_masks
    skipped += [Skipped(file, f"not listed in {table.name}") for file in unlisted]

    people = _people(rows, tree.infer_person)
    records = []
    dropped: dict[str, list[str]] = defaultdict(list)
    for image in images:
        row, shape, named = rows[image.file], image.header.shape, mask_files[image.file]
        found = [by_file[file] for file in named if file in by_file]
        fitting = [mask for mask in found if same_proportions(mask.header.shape, shape)]
        written = _boxes(row)
        masks, boxes = tuple(mask.path for mask in fitting), labels.clip_boxes(written, shape)
        losses = {
            labels.MASK_MISSING: [file for file in named if file not in by_file],
            labels.MASK_MISFIT: [mask.file for mask in found if mask not in fitting],
            labels.BOX_OUTSIDE: [image.file] * (len(written) - len(boxes)),
        }
        for cause, files in losses.items():
            dropped[cause] += files
        lost = "; ".join(cause for cause, files in losses.items() if files) or None
        record = _labelled(_record(image, tree), row)
        marks: list[Path | Box | None] = [
            *(path if (path := tree.root / file) in masks else None for file in named),
            *(next(iter(labels.clip_boxes([box], shape)), None) for box in written),
        ]
        record = replace(record, masks=masks, boxes=boxes, findings=_findings(row, marks))
        records.append(replace(record, lost_lesion=lost, **people[image.file]))
    absent = [
        Record(tree.root / file, file, file, extra=rows[file].without(_COLUMNS), **people[file])
        for file in sorted(rows.keys() - all_masks - {image.file for image in images})
    ]
    notes = labels.note(
        f"Of {len(rows):,} images in {table.name}, {len(rows) - len(missing):,} found; missing",
        missing,
    )
    for cause, what in _DROPPED.items():
        notes += labels.note(what, dropped[cause])
    return Domain(tree.root, tuple(records), tuple(skipped), tuple(notes), tuple(absent))


def _locator(tree: Tree) -> Callable[[str], str]:
    """Find a file as Windows or macOS would, where the table may have been written."""

    def tidy(name: str) -> str:
        """What a name comes to in a table."""
        path = posixpath.normpath(re.sub(r"\r\n?", "\n", escaped(name)).strip().replace("\\", "/"))
        return path.removeprefix(f"{tree.root.as_posix()}/")

    def loosely(name: str) -> str:
        return normalize("NFC", tidy(name)).casefold()

    alike = defaultdict(list)
    for file in tree.files:
        alike[loosely(file)].append(file)

    def locate(name: str) -> str:
        matches = alike.get(loosely(name), [])
        exact = [file for file in matches if name in (file, escaped(file))]
        return (exact or matches)[0] if exact or len(matches) == 1 else tidy(name)

    return locate


def _labelled(record: Record, row: Row) -> Record:
    """The table outranks the header, but an empty cell does not."""
    extra, side = row.without(_COLUMNS), labels.side(row, "side")
    if "side" in row.synonyms and len({side, record.side} - {None}) > 1:
        fix = f"The header says {record.side}. Name the column side to overrule it, or otherwise."
        raise row.error("side", fix)
    return replace(
        record,
        side=side or record.side,
        view=labels.view(row, "view") or record.view,
        label=labels.label(row, "label"),
        density=labels.density(row, "density"),
        scanner=labels.text(row, "scanner") or record.scanner,
        spacing_mm=_spacing(row) or record.spacing_mm,
        phantom=_phantom(row) or record.phantom,
        extra=extra if split_column(extra) or is_translation(extra) else {**record.extra, **extra},
    )


def _people(rows: Mapping[str, Row], infer: bool) -> dict[str, dict[str, Any]]:
    """For each file, the fields of its record that say whom the table takes it to show."""
    hashes = stand_ins([row.cells for row in rows.values()])

    def names_someone(column: str) -> bool:
        return any(labels.text(row, column) and row[column] not in hashes for row in rows.values())

    columns = person_columns({name for row in rows.values() for name in row.cells}) if infer else []
    column = next(filter(names_someone, columns), "person")

    def fields(row: Row) -> dict[str, Any]:
        if SPOILT.fullmatch(row[column]):
            raise row.error(
                column, "A spreadsheet has lost or rounded this id. Enter the ids again, as text."
            )
        issuer = folded(labels.text(row, ISSUER) or "") or None
        if person := labels.text(row, column):
            return {"person": person, "stand_in": person in hashes, "issuer": issuer}
        group = row[GROUP] or (row["person"] if row["person"] in hashes else None)
        return {"person": group, "stand_in": True, "issuer": issuer} if group else {}

    return {file: fields(row) for file, row in rows.items()}


def _spacing(row: Row) -> float | None:
    if not labels.text(row, "spacing"):
        return None
    low, high = MIN_SPACING_MM, MAX_SPACING_MM
    # A DICOM header gives it twice, for rows and for columns.
    if pair := re.fullmatch(r"[\[(]?'?(\d*\.\d+)'?[\\, ]+'?\1'?[\])]?", row["spacing"]):
        row = replace(row, cells={row.synonyms.get("spacing", "spacing"): pair[1]})
    if not low <= (spacing := labels.number(row, "spacing")) <= high:
        raise row.error("spacing", f"Give millimetres per pixel, from {low:g} to {high:g}.")
    return spacing


def _phantom(row: Row) -> bool:
    cell = comparable(labels.text(row, "phantom") or "false")
    if cell not in _TRUTH:
        raise row.error("phantom", "Write true or false.")
    return _TRUTH[cell]


def _mask_names(row: Row) -> list[str]:
    cell = labels.text(row, "mask")
    if not cell or not (cell.startswith("[") and cell.endswith("]")):
        return [cell] if cell else []
    try:
        return [str(name) for name in json.loads(cell)]
    except ValueError:
        raise row.error("mask", 'Give one path, or a JSON list: ["a.png", "b.png"].') from None


def _boxes(row: Row) -> list[Box]:
    fix = "Give a JSON list of x, y, width and height in pixels: [[10, 20.5, 30, 40]]."
    try:
        listed = json.loads(labels.text(row, "boxes") or "[]", parse_int=float)
    except ValueError:
        raise row.error("boxes", fix) from None
    boxes = [listed] if _is_box(listed) else listed
    if not isinstance(boxes, list) or not all(map(_is_box, boxes)):
        raise row.error("boxes", fix)
    # A fraction may overrun the image. The edge of a patch can leave less than a pixel of a box.
    if any(max(box) < 2 for box in boxes) and not is_translation(row.cells):
        raise row.error("boxes", f"These look like fractions of the image's size. {fix}")
    return [(x, y, width, height) for x, y, width, height in boxes]


def _findings(row: Row, marks: Sequence[Path | Box | None]) -> tuple[Finding, ...]:
    """A cell gives the category of all `marks`, or a JSON list gives one for each."""
    cell, marks = row[labels.LESION_TYPE], marks or [None]
    try:
        listed = json.loads(cell) if cell.startswith("[") else None
    except ValueError:
        listed = None
    if not listed or len(listed) == 1 or len(marks) == 1:
        listed = [cell] * len(marks)
    if len(listed) != len(marks):
        fix = f"Give one category, or a JSON list of {len(marks)}: each mask's, then each box's."
        raise row.error(labels.LESION_TYPE, fix)
    pairs = zip(listed, marks, strict=True)
    found = (each for text, mark in pairs for each in labels.findings(str(text), mark))
    return tuple(dict.fromkeys(found))


def _is_box(value: object) -> bool:
    return (
        isinstance(value, list)
        and len(value) == 4
        and all(isinstance(number, float) and math.isfinite(number) for number in value)
        and min(value[2:]) > 0
    )
