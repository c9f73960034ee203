"""Which table labels a plain folder. One that would be passed over is refused."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from mammostyle.datasets.scan import Tree
from mammostyle.datasets.spreadsheet import read_table
from mammostyle.errors import UserError

PERSON_COLUMNS = (
    *("person", "person_id", "patient_id", "patientid", "patient"),
    *("subject_id", "subjectid", "subject"),
)
"""The first that a table fills in gives the patient."""
_NAMES = ("labels.csv", "labels.xlsx")
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".numbers", ".tsv", ".txt", ".json", ".parquet")
_DECISIVE = {*PERSON_COLUMNS, "split", "mask", "boxes"}


def person_columns(columns: Collection[str]) -> list[str]:
    """Those `columns` that name the patient, best first, also if spelt `patient-id`."""
    spelt = {column: re.sub(r"[-._]+", "_", column).strip("_") for column in sorted(columns)}
    return [column for name in PERSON_COLUMNS for column in spelt if spelt[column] == name]


def find_label_table(tree: Tree) -> Path | None:
    """`labels.csv` at the root, or else `labels.xlsx`."""
    found = [tree.root / table for name in _NAMES for table in tree.tables if table.lower() == name]
    if not found:
        _refuse_strays(tree)
        return None
    for other in found[1:]:
        if only := _decisive_columns(other, tree) - _decisive_columns(found[0], tree):
            raise UserError(
                f"{other} has the column {min(only)}, which {found[0].name} beside it lacks. Only "
                "one table is read: move the outdated one out of the folder."
            )
    return found[0]


def _refuse_strays(tree: Tree) -> None:
    """Without its table, a folder loses its patients and its split, and masks pass for images."""
    foreign = [file for file in tree.files if file.lower().endswith(_OTHER_FORMATS)]
    for stray in sorted([*tree.tables, *foreign], key=lambda file: file.count("/")):
        path, name = tree.root / stray, PurePosixPath(stray).name.lower()
        if name.startswith("~$"):  # Excel's lock on an open workbook.
            continue
        if stray in foreign and name.startswith("label"):
            fix = f'Save it as "CSV UTF-8" under the name {tree.root / _NAMES[0]}'
        elif name in _NAMES:
            fix = f"Give {path.parent} as the root, or put one table of all images in {tree.root}"
        elif stray not in foreign and ("label" in name or _decisive_columns(path, tree)):
            fix = f"Rename it to {tree.root / 'labels'}{path.suffix.lower()}, with a file column"
        else:
            continue
        raise UserError(
            f"{path} looks like a table of labels, but only a labels.csv or labels.xlsx directly "
            f"in the root is read. {fix}. To use every image unlabelled, move it out of the folder."
        )


def _decisive_columns(table: Path, tree: Tree) -> set[str]:
    try:
        rows = read_table(table, ("file",))
    except UserError:
        return set()
    filled = {column for row in rows for column, cell in row.cells.items() if cell}
    return filled & {*_DECISIVE, *(person_columns(filled) if tree.infer_person else ())}
