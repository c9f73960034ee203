"""VinDr-Mammo: `images/<study>/<image>.dicom` from PhysioNet, or Kaggle's resized PNG copy."""

import re
from collections import defaultdict
from dataclasses import replace

from mammostyle.datasets import labels
from mammostyle.datasets.record import Box, Domain, Record
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, read_table

_BREASTS = "breast-level_annotations"
_FINDINGS = "finding_annotations"
_REQUIRED = ("study_id", "image_id", "height", "width")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CARRIED = ("series_id", "split")


def read(tree: Tree) -> Domain:
    breasts, findings = tree.table(f"{_BREASTS}*"), tree.table(f"{_FINDINGS}*")
    finding_rows = read_table(findings, _REQUIRED + _CORNERS) if findings else []
    breast_rows = read_table(breasts, _REQUIRED) if breasts else []
    # A finding's row repeats the columns of its breast.
    rows = {row["image_id"]: row for row in finding_rows + breast_rows}
    boxes: dict[str, list[Box]] = defaultdict(list)
    for row in finding_rows:
        if labels.text(row, "xmin"):
            left, top, right, bottom = (labels.number(row, corner) for corner in _CORNERS)
            boxes[row["image_id"]].append((left, top, right - left, bottom - top))

    images, unreadable = read_images(tree.root, tree.files)
    originals = {image.path.stem for image in images if image.is_dicom}

    def reason(image: Image) -> str | None:
        if not image.is_dicom and image.path.stem in originals:
            return "a copy of a DICOM file that is also here"
        if image.path.stem not in rows and not _study(image):
            return "not in a VinDr-Mammo study folder"
        return objection(image.header)

    images, refused = sift(images, reason)
    scanners = {} if all(image.is_dicom for image in images) else _scanners(tree)
    records, resized, outside = [], [], []
    for image in images:
        name = image.path.stem
        record = replace(image.record(), person=_study(image))
        record = replace(record, scanner=record.scanner or scanners.get(name))
        if name in rows:
            record = _labelled(record, rows[name])
            if image.header.shape == tuple(
                labels.number(rows[name], n) for n in ("height", "width")
            ):
                record = replace(record, boxes=labels.clip_boxes(boxes[name], image.header.shape))
                outside += [image.file] * (len(boxes[name]) - len(record.boxes))
            else:
                record = replace(record, spacing_mm=None)
                resized.append(image.file)
        records.append(record)

    notes = []
    if table := breasts or findings:
        found = len(rows.keys() & {image.path.stem for image in images})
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
    """The files have no PatientID, so the exam stands for the person."""
    folder = image.path.parent
    if folder.parent.name in ("images", "images_png") or re.fullmatch("[0-9a-f]{32}", folder.name):
        return folder.name
    return image.header.study_uid


def _labelled(record: Record, row: Row) -> Record:
    return replace(
        record,
        person=row["study_id"],
        side=labels.side(row, "laterality") or record.side,
        view=labels.view(row, "view_position") or record.view,
        label=labels.label(row, "breast_birads"),
        density=labels.density(row, "breast_density"),
        extra={column: row[column] for column in _CARRIED},
    )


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
