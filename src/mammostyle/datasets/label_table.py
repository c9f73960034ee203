"""Which file is a root's table. One that would be passed over, or that has a rival, is refused."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from mammostyle.datasets.cells import folded
from mammostyle.datasets.headings import person_columns
from mammostyle.datasets.scan import Tree
from mammostyle.datasets.spreadsheet import Row, read_table
from mammostyle.errors import UserError

_NAMES = ("labels.csv", "labels.xlsx")
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".numbers", ".tsv", ".txt", ".json", ".parquet")
_DECISIVE = {"person", "split", "mask", "boxes"}


def read_named_table(tree: Tree, name: str, required: Sequence[str]) -> list[Row]:
    """The rows of a dataset's table, at any depth; none if it is missing.

    `name` is in lower case, without an extension. A file with more to its name, such as
    `name (1).csv`, serves only if none has the very name.
    """
    stems = {tree.root / table: PurePosixPath(table).stem.lower() for table in tree.tables}
    found = [path for path, stem in stems.items() if stem == name]
    found = found or [path for path, stem in stems.items() if stem.startswith(name)]
    if not found:
        return []
    rows = read_table(found[0], required)
    if not rows:
        raise UserError(f"{found[0]} has a heading but no rows. Download it again.")
    for other in found[1:]:
        _refuse_rival(rows, read_table(other, required), found[0], other)
    return rows


def find_label_table(tree: Tree) -> Path | None:
    """`labels.csv` at the root, or else `labels.xlsx`."""
    found = [tree.root / table for name in _NAMES for table in tree.tables if table.lower() == name]
    if not found:
        _refuse_strays(tree)
        return None
    for other in found[1:]:
        if only := _decisive_columns(other) - _decisive_columns(found[0]):
            raise UserError(
                f"{other} has the column {min(only)}, which {found[0].name} beside it lacks. Only "
                "one table is read: move the outdated one out of the folder."
            )
        _refuse_edited(found[0], other)
    return found[0]


def _refuse_rival(ours: Sequence[Row], theirs: Sequence[Row], used: Path, other: Path) -> None:
    if len(ours) != len(theirs) or any(
        row.differences(rival, row.cells) for row, rival in zip(ours, theirs, strict=True)
    ):
        raise UserError(f"{used} and {other} differ. Move the outdated one out of the folder.")


def _refuse_edited(used: Path, other: Path) -> None:
    """A workbook is often edited after its CSV was saved. Its other cells may differ in format."""
    try:
        theirs = {folded(row["file"]): row for row in read_table(other, ("file",))}
    except UserError:
        return
    for row in read_table(used, ("file",)):
        if rival := theirs.get(folded(row["file"])):
            read = {*_DECISIVE, "label", "side", "view", *person_columns(row.cells)}
            for column in row.differences(rival, sorted(read & rival.cells.keys())):
                fix = f"{other.name} has {rival[column]!r}. Move the outdated table elsewhere."
                raise row.error(column, fix)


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
        elif stray not in foreign and ("label" in name or _decisive_columns(path)):
            fix = f"Rename it to {tree.root / 'labels'}{path.suffix.lower()}, with a file column"
        else:
            continue
        raise UserError(
            f"{path} looks like a table of labels, but only a labels.csv or labels.xlsx directly "
            f"in the root is read. {fix}. To use every image unlabelled, move it out of the folder."
        )


def _decisive_columns(table: Path) -> set[str]:
    try:
        rows = read_table(table, ("file",))
    except UserError:
        return set()
    filled = {column for row in rows for column, cell in row.cells.items() if cell}
    return filled & {*_DECISIVE, *person_columns(filled)}
