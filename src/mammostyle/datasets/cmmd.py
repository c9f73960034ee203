"""The Chinese Mammography Database, in either of TCIA's layouts."""

import re
from dataclasses import replace

from mammostyle.datasets import labels
from mammostyle.datasets.cells import canonical, comparable
from mammostyle.datasets.label_table import read_named_table
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.scan import Image, Tree, objection, read_images, sift
from mammostyle.datasets.spreadsheet import Row, one_row_each

_REQUIRED = ("id1", "leftright", "classification")
# Each pair shares images with identical pixels; the second also has opposite diagnoses.
_PAIRS = (("D1-0202", "D2-0284"), ("D1-0808", "D1-1292"))
_TWINS: dict[str | None, str] = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}


def read(tree: Tree) -> Domain:
    """The mammograms of a CMMD tree, labelled from its clinical table if it has one."""
    table = read_named_table(tree, "cmmd_clinicaldata_revision", _REQUIRED) or read_named_table(
        tree, "cmmd_clinicaldata", _REQUIRED
    )
    listed = [row for row in table if row["leftright"] or row["classification"]]
    # File names tell neither side nor view, and a patient's breasts may differ in diagnosis.
    rows = one_row_each(listed, _listed_breast, "breast", ignore=("id1", "leftright"))
    images, unreadable = read_images(tree.root, tree.files, tree.cache)
    images, refused = sift(
        images, lambda image: objection(image.header) if _person(image) else "no CMMD patient id"
    )

    records = []
    for image in images:
        person = _person(image)
        record = image.record(person=person, twin=_TWINS.get(person))
        if row := rows.get(_breast(record)):
            label = None if record.twin else labels.label(row, "classification")
            both = comparable(row["abnormality"]) == "both"
            findings = labels.findings("mass; calcification" if both else row["abnormality"])
            record = replace(record, label=label, findings=findings, extra=row.without(_REQUIRED))
        records.append(record)

    if table:
        found = len(rows.keys() & map(_breast, records))
        notes = [labels.count_found(table[0].table.name, "breasts", found, len(rows), len(records))]
        notes += labels.note(
            "Images of a breast without a row, which are unlabelled rather than benign",
            [record.file for record in records if _breast(record) not in rows],
        )
    else:
        notes = [
            "No labels: they need CMMD_clinicaldata_revision.xlsx, a separate download, "
            f"anywhere below {tree.root}."
        ]
    notes += labels.note(
        "People whose images CMMD also holds under another id, left unlabelled and split together",
        sorted({record.person for record in records if record.person and record.twin}),
    )
    return Domain(tree.root, tuple(records), (*unreadable, *refused), tuple(notes))


def _breast(record: Record) -> tuple[str, str | None]:
    return canonical(record.person or ""), record.side


def _listed_breast(row: Row) -> tuple[str, str | None]:
    for column in ("id1", "leftright"):
        if not labels.text(row, column):
            raise row.error(column, "Say whose breast has this diagnosis.")
    return canonical(row["id1"]), labels.side(row, "leftright")


def _person(image: Image) -> str | None:
    named = re.search(r"D[12]-\d{4}", image.file)
    return image.header.patient_id or (named[0] if named else None)
