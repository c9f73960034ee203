"""Any tree of images, with an optional `labels.csv` at its root that lists those to use."""

import json
import math
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mammostyle.datasets import labels
from mammostyle.datasets.cbis import find_subject
from mammostyle.datasets.record import Box, Domain, Record, Skipped
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, read_table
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
    "phantom",
)
_SPACING_MM = (0.005, 5.0)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read(tree: Tree) -> Domain:
    table = tree.table("labels.csv")
    if table and table.parent == tree.root:
        return _read_listed(tree, table)
    images, unreadable = read_images(tree.root, tree.files, tree.cache)
    images, refused = sift(images, _objection)
    notes = []
    if stray := tree.table("label*"):
        notes.append(
            f"{stray} is not read: only a labels.csv directly in {tree.root} is. "
            "Without one, every image is used, lesion masks included."
        )
    return Domain(tree.root, tuple(map(_record, images)), (*unreadable, *refused), tuple(notes))


def _objection(image: Image) -> str | None:
    cbis = find_subject(image.header.patient_id, image.file) if image.is_dicom else None
    if cbis and cbis.lesion:
        return "CBIS-DDSM lesion crop or mask"
    return objection(image.header, vouched=cbis is not None)


def _record(image: Image) -> Record:
    if cbis := find_subject(image.header.patient_id or image.file):
        return image.record(person=cbis.person, side=cbis.side, view=cbis.view)
    # Anonymisers may drop the PatientID. The study still holds an exam's views together.
    return image.record(person=image.header.patient_id or image.header.study_uid)


def _read_listed(tree: Tree, table: Path) -> Domain:
    locate = _locator(tree)
    rows: dict[str, Row] = {}
    for row in read_table(table, ("file",)):
        if not row["file"]:
            raise row.error("file", "Name an image, or delete the row.")
        first = rows.setdefault(locate(row["file"]), row)
        if first.without(["file"]) != row.without(["file"]):
            raise row.error("file", f"Row {first.number} differs on it. Keep one row per image.")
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
    skipped += [Skipped(file, "listed in labels.csv but not found") for file in missing]
    unlisted = present - rows.keys() - all_masks
    skipped += [Skipped(file, "not listed in labels.csv") for file in unlisted]

    records, lost, misfits, outside = [], [], [], []
    for image in images:
        masks = []
        for file in mask_files[image.file]:
            if file not in by_file:
                lost.append(file)
            elif not same_proportions(by_file[file].header.shape, image.header.shape):
                misfits.append(file)
            else:
                masks.append(by_file[file].path)
        written = _boxes(rows[image.file])
        boxes = labels.clip_boxes(written, image.header.shape)
        outside += [image.file] * (len(written) - len(boxes))
        record = _labelled(_record(image), rows[image.file])
        records.append(replace(record, masks=tuple(masks), boxes=boxes))

    notes = labels.note(
        f"Of {len(rows):,} images in labels.csv, {len(rows) - len(missing):,} found; missing",
        missing,
    )
    notes += labels.note("Masks dropped for being missing or unreadable", lost)
    notes += labels.note("Masks dropped for differing from their image in proportions", misfits)
    notes += labels.note("Boxes dropped for lying outside their image", outside)
    return Domain(tree.root, tuple(records), tuple(skipped), tuple(notes))


def _locator(tree: Tree) -> Callable[[str], str]:
    """Find a file as Windows or macOS would, where the table may have been written."""

    def loosely(file: str) -> str:
        return unicodedata.normalize("NFC", file).casefold()

    alike = defaultdict(list)
    for file in tree.files:
        alike[loosely(file)].append(file)

    def locate(name: str) -> str:
        file = posixpath.normpath(name.replace("\\", "/"))
        file = file.removeprefix(f"{tree.root.as_posix()}/")
        matches = alike.get(loosely(file), [])
        return matches[0] if len(matches) == 1 else file

    return locate


def _labelled(record: Record, row: Row) -> Record:
    """The table outranks the header, but an empty cell does not."""
    return replace(
        record,
        person=_person(row) or record.person,
        side=labels.side(row, "side") or record.side,
        view=labels.view(row, "view") or record.view,
        label=labels.label(row, "label"),
        density=labels.density(row, "density"),
        scanner=labels.text(row, "scanner") or record.scanner,
        spacing_mm=_spacing(row) or record.spacing_mm,
        phantom=_phantom(row) or record.phantom,
        extra=row.without(_COLUMNS),
    )


def _person(row: Row) -> str | None:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", row["person"], re.IGNORECASE):
        raise row.error(
            "person", "A spreadsheet has rounded this id. Enter the ids again, formatted as text."
        )
    return labels.text(row, "person")


def _spacing(row: Row) -> float | None:
    if not labels.text(row, "spacing"):
        return None
    low, high = _SPACING_MM
    if not low <= (spacing := labels.number(row, "spacing")) <= high:
        raise row.error("spacing", f"Give millimetres per pixel, from {low:g} to {high:g}.")
    return spacing


def _phantom(row: Row) -> bool:
    cell = (labels.text(row, "phantom") or "false").lower()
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
    return [(x, y, width, height) for x, y, width, height in boxes]


def _is_box(value: object) -> bool:
    return (
        isinstance(value, list)
        and len(value) == 4
        and all(isinstance(number, float) and math.isfinite(number) for number in value)
        and min(value[2:]) > 0
    )
