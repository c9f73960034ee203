"""VinDr-Mammo: `images/<study>/<image>.dicom` from PhysioNet, or Kaggle's resized PNG copy."""

import re
from collections import defaultdict
from typing import Any

from mammostyle.datasets import labels
from mammostyle.datasets.record import Box, Domain
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, read_table
from mammostyle.imaging.header import Header

_BREASTS = "breast-level_annotations"
_FINDINGS = "finding_annotations"
_REQUIRED = ("study_id", "image_id", "height", "width")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CARRIED = ("series_id", "split")
_RESIZED = "lesion boxes no longer fit the resized image"


def read(tree: Tree) -> Domain:
    """The mammograms of a VinDr-Mammo tree, with their labels and boxes."""
    breasts, findings = tree.table(f"{_BREASTS}*"), tree.table(f"{_FINDINGS}*")
    finding_rows = read_table(findings, _REQUIRED + _CORNERS) if findings else []
    breast_rows = read_table(breasts, _REQUIRED) if breasts else []
    # A finding's row repeats the columns of its breast.
    rows = {row["image_id"]: row for row in finding_rows + breast_rows}
    boxes: dict[str, list[Box]] = defaultdict(list)
    for finding in finding_rows:
        if labels.text(finding, "xmin"):
            left, top, right, bottom = (labels.number(finding, corner) for corner in _CORNERS)
            boxes[finding["image_id"]].append((left, top, right - left, bottom - top))

    images, unreadable = read_images(tree.root, tree.files, tree.cache)
    originals = {image.stem for image in images if image.is_dicom}

    def reason(image: Image) -> str | None:
        if not image.is_dicom and image.stem in originals:
            return "a copy of a DICOM file that is also here"
        if image.stem not in rows and not _study(image):
            return "not in a VinDr-Mammo study folder"
        return objection(image.header)

    images, refused = sift(images, reason)
    scanners = {} if all(image.is_dicom for image in images) else _scanners(tree)
    records, resized, outside = [], [], []
    for image in images:
        name, header = image.stem, image.header
        known: dict[str, Any] = {"scanner": header.scanner or scanners.get(name)}
        if row := rows.get(name):
            known |= _labels(row, header)
            if header.shape == (labels.number(row, "height"), labels.number(row, "width")):
                known["boxes"] = labels.clip_boxes(boxes[name], header.shape)
                if len(known["boxes"]) < len(boxes[name]):
                    known["lost_lesion"] = labels.BOX_OUTSIDE
                    outside.append(image.file)
            else:
                known["spacing_mm"] = None
                known["lost_lesion"] = _RESIZED if boxes[name] else None
                resized.append(image.file)
        else:
            known["person"] = _study(image)
        records.append(image.record(**known))

    notes = []
    if table := breasts or findings:
        found = len(rows.keys() & {image.stem for image in images})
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


def _study(image: Image) -> str | None:
    """The files have no PatientID, so the exam stands for the patient."""
    folder = image.path.parent
    if folder.parent.name in ("images", "images_png") or re.fullmatch("[0-9a-f]{32}", folder.name):
        return folder.name
    return image.header.study_uid


def _labels(row: Row, header: Header) -> dict[str, Any]:
    return {
        "person": row["study_id"],
        "side": labels.side(row, "laterality") or header.side,
        "view": labels.view(row, "view_position") or header.view,
        "label": labels.label(row, "breast_birads"),
        "density": labels.density(row, "breast_density"),
        "extra": {column: row[column] for column in _CARRIED},
    }


def _scanners(tree: Tree) -> dict[str, str | None]:
    """The scanner of each image id, which a PNG file cannot tell."""
    table = tree.table("metadata.csv")
    return {
        row["sop_instance_uid"]: " ".join(
            filter(None, (row["manufacturer"], row["manufacturer's_model_name"]))
        )
        or None
        for row in (read_table(table) if table else [])
    }
