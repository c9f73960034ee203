"""VinDr-Mammo: `images/<study>/<image>.dicom` from PhysioNet, or Kaggle's resized PNG copy."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mammostyle.datasets import labels
from mammostyle.datasets.cells import folded
from mammostyle.datasets.label_table import read_named_table
from mammostyle.datasets.record import Box, Domain
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, one_row_each
from mammostyle.imaging.header import Header

_BREASTS = "breast-level_annotations"
_FINDINGS = "finding_annotations"
_REQUIRED = ("study_id", "image_id", "height", "width")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CATEGORIES = "finding_categories"
_CARRIED = ("series_id", "split")
_RESIZED = "lesion boxes no longer fit the resized image"


def read(tree: Tree) -> Domain:
    """The mammograms of a VinDr-Mammo tree, with their labels and boxes."""
    breasts = read_named_table(tree, _BREASTS, (*_REQUIRED, "breast_birads"))
    findings = read_named_table(tree, _FINDINGS, _REQUIRED + _CORNERS)
    # A finding's row repeats the columns of its breast.
    own = (*_CORNERS, _CATEGORIES, "finding_birads")
    rows = one_row_each(breasts or findings, _image, "image", ignore=own)
    marked: dict[str, list[Row]] = defaultdict(list)
    for finding in findings:
        breast = rows.setdefault(_image(finding), finding)
        for column in finding.differences(breast, _REQUIRED):
            fix = f"{breast.table.name} has {breast[column]!r} in row {breast.number}. Correct one."
            raise finding.error(column, fix)
        if any(labels.text(finding, c) for c in _CORNERS) or labels.findings(finding[_CATEGORIES]):
            marked[_image(finding)].append(finding)
    boxes = {name: [_box(row) for row in listed] for name, listed in marked.items()}

    images, unreadable = read_images(tree.root, tree.files, tree.cache)
    originals = {image.stem for image in images if image.is_dicom}

    def reason(image: Image) -> str | None:
        if not image.is_dicom and image.stem in originals:
            return "a copy of a DICOM file that is also here"
        if folded(image.stem) not in rows and not _study(image):
            return "not in a VinDr-Mammo study folder"
        return objection(image.header)

    images, refused = sift(images, reason)
    scanners = {} if all(image.is_dicom for image in images) else _scanners(tree)
    records, resized, outside = [], [], []
    for image in images:
        name, header = folded(image.stem), image.header
        known: dict[str, Any] = {"scanner": header.scanner or scanners.get(name)}
        if row := rows.get(name):
            known |= _labels(row, header)
            if header.shape == (labels.number(row, "height"), labels.number(row, "width")):
                placed = [labels.clip_boxes([box], header.shape) for box in boxes.get(name, ())]
                if not all(placed):
                    known["lost_lesion"] = labels.BOX_OUTSIDE
                    outside.append(image.file)
            else:
                known["spacing_mm"] = None
                known["lost_lesion"] = _RESIZED if name in boxes else None
                placed = [()] * len(boxes.get(name, ()))
                resized.append(image.file)
            if name in marked:
                known |= _marks(marked[name], placed)
        else:
            known["person"] = _study(image)
        records.append(image.record(**known))

    notes = []
    if rows:
        found = len(rows.keys() & {folded(image.stem) for image in images})
        table = (breasts or findings)[0].table
        notes.append(labels.count_found(table.name, "images", found, len(rows), len(images)))
    else:
        notes.append(f"No labels: they need {_BREASTS}.csv, anywhere below {tree.root}.")
    if not findings:
        notes.append(f"No lesion boxes: they need {_FINDINGS}.csv, anywhere below {tree.root}.")
    notes += labels.note(
        "Images resized since the table was made, whose boxes and spacing are dropped", resized
    )
    notes += labels.note("Boxes dropped for lying outside their image", outside)
    return Domain(tree.root, tuple(records), (*unreadable, *refused), tuple(notes))


def _image(row: Row) -> str:
    return folded(row["image_id"])


def _box(row: Row) -> Box:
    for corner in _CORNERS:
        if not labels.text(row, corner):
            raise row.error(corner, "A finding needs all four corners. Download the table again.")
    left, top, right, bottom = (labels.number(row, corner) for corner in _CORNERS)
    return left, top, right - left, bottom - top


def _marks(rows: Sequence[Row], placed: Sequence[tuple[Box, ...]]) -> dict[str, Any]:
    """`placed` holds each row's box, or nothing if that is lost."""
    findings = [
        finding
        for row, box in zip(rows, placed, strict=True)
        for finding in labels.findings(row[_CATEGORIES], *box)
    ]
    boxes = dict.fromkeys(box for each in placed for box in each)
    return {"boxes": tuple(boxes), "findings": tuple(dict.fromkeys(findings))}


def _study(image: Image) -> str | None:
    """The files have no PatientID, so the exam stands for the patient."""
    folder = image.path.parent
    if folder.parent.name in ("images", "images_png") or re.fullmatch("[0-9a-f]{32}", folder.name):
        return folder.name
    return image.header.study_uid


def _labels(row: Row, header: Header) -> dict[str, Any]:
    return {
        "person": labels.text(row, "study_id"),
        "side": labels.side(row, "laterality") or header.side,
        "view": labels.view(row, "view_position") or header.view,
        "label": labels.label(row, "breast_birads"),
        "density": labels.density(row, "breast_density"),
        "extra": {column: row[column] for column in _CARRIED},
    }


def _scanners(tree: Tree) -> dict[str, str | None]:
    """The scanner of each image id, which a PNG file cannot tell."""
    names = ("manufacturer", "manufacturer's_model_name")
    return {
        folded(row["sop_instance_uid"]): " ".join(filter(None, map(row.__getitem__, names))) or None
        for row in read_named_table(tree, "metadata", ())
    }
