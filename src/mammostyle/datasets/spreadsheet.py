"""Tables that pass through spreadsheets, on their way in and out."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from mammostyle.atomic import atomic_path
from mammostyle.datasets.cells import comparable, escaped, is_blank, plain
from mammostyle.errors import UserError, stop_if_passing

Key = TypeVar("Key")
MAX_TABLE_MB = 256
_TITLE_ROWS = 20
# Apostrophes count too, so that reading removes exactly the one that writing added.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. Every cell is text, so that ids keep their leading zeros."""

    table: Path
    number: int
    cells: Mapping[str, str]
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """The table's own heading for a column that it names otherwise."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(self.synonyms.get(column, column), "")

    def error(self, column: str, fix: str) -> UserError:
        """An error that names the table, row, column and value, and ends with `fix`."""
        name = f"{self.synonyms[column]}, read as {column}," if column in self.synonyms else column
        return UserError(f"{self.table}, row {self.number}: {name} is {self[column]!r}. {fix}")

    def differences(self, other: "Row", columns: Iterable[str]) -> list[str]:
        """Those `columns` in which the two rows have different values."""
        unlike = (name for name in columns if self[name] != other[name])
        filled = (name for name in unlike if not (is_blank(self[name]) and is_blank(other[name])))
        return [name for name in filled if comparable(self[name]) != comparable(other[name])]

    def without(self, columns: Collection[str]) -> dict[str, str]:
        """The cells of all other columns."""
        return {name: cell for name, cell in self.cells.items() if name not in columns}


def column_name(heading: str) -> str:
    """A heading in one spelling, so that `Breast Density` and `breast_density` are one column."""
    return "_".join(plain(heading).lower().split())


def one_row_each(
    rows: Iterable[Row], key: Callable[[Row], Key], thing: str, ignore: Collection[str] = ()
) -> dict[Key, Row]:
    """The rows by `key`. A row may be repeated, but two that disagree on a `thing` are refused."""
    found: dict[Key, Row] = {}
    for row in rows:
        first = found.setdefault(key(row), row)
        if first is not row and (differing := row.differences(first, row.without(ignore))):
            raise row.error(
                differing[0],
                f"Row {first.number} differs, with {first[differing[0]]!r} for the same {thing}. "
                f"Keep one row per {thing}.",
            )
    return found


def read_table(path: Path, required: Sequence[str] = ()) -> list[Row]:
    """The non-blank rows of a UTF-8 CSV file or of a workbook's first sheet.

    The heading is the first row that holds every `required` column.
    """
    try:
        if path.stat().st_size > MAX_TABLE_MB * 2**20:
            raise UserError(f"{path} is larger than {MAX_TABLE_MB} MB, the limit for a table.")
        if path.suffix.lower() == ".xlsx":
            grid = _first_sheet(path)
        else:
            grid = _split_cells(path.read_text(encoding="utf-8-sig"), required)
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV ({error}). Check its quotation marks.") from None
    except (OSError, ValueError, LookupError, SyntaxError, BadZipFile) as error:
        stop_if_passing(error, path)
        raise UserError(f"{path} cannot be read ({error}). Save or download it again.") from None

    start = _heading_index(grid, required)
    if start is None:
        first: Sequence[str] = next((cells for cells in grid if any(cells)), [])
        raise UserError(
            f"{path} needs a heading row with the columns: {', '.join(required)}. "
            f"Its first row is {', '.join(first)[:200]!r}."
            + (" Only the first sheet is read." if path.suffix.lower() == ".xlsx" else "")
        )
    heading = [column_name(_unguard(cell)) for cell in grid[start]]
    return [
        _row(path, number, heading, cells)
        for number, cells in enumerate(grid[start + 1 :], start + 2)
        if "".join(cells).strip() and cells != grid[start]
    ]


def _first_sheet(path: Path) -> list[list[str]]:
    """pandas would read a failed formula, such as #REF!, as an empty cell."""
    import openpyxl  # It is slow to load, and most tables are CSV.

    def text(value: object) -> str:
        whole = isinstance(value, float) and value.is_integer()
        return "" if value is None else f"{value:.0f}" if whole else str(value)

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        sheet = workbook.worksheets[0]
        sheet.reset_dimensions()  # Some programs state too few rows.
        return [list(map(text, row)) for row in sheet.iter_rows(values_only=True)]


def _split_cells(text: str, required: Sequence[str]) -> list[list[str]]:
    def heading_width(delimiter: str) -> int:
        top = [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            for line in text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]
        ]
        start = _heading_index(top, required)
        return 0 if start is None else len(top[start])

    # The heading alone decides: a list of boxes is full of commas, whatever the delimiter.
    delimiter = max(",;\t", key=heading_width)
    lines = io.StringIO(text)
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def _heading_index(grid: Sequence[Sequence[str]], required: Sequence[str]) -> int | None:
    for index, cells in enumerate(grid[:_TITLE_ROWS]):
        if any(cells) and set(required) <= {column_name(cell) for cell in cells}:
            return index
    return None


def _row(path: Path, number: int, heading: Sequence[str], cells: Sequence[str]) -> Row:
    if "".join(cells[len(heading) :]).strip():
        raise UserError(
            f"{path}, row {number}: {len(cells)} cells under {len(heading)} headings. "
            "Put quotation marks around a cell that contains the separator."
        )
    named: dict[str, str] = {}
    for name, cell in zip_longest(heading, map(str.strip, cells), fillvalue=""):
        cell = _unguard(cell) if "'" in cell else cell
        if name and named.setdefault(name, cell) != cell:
            raise UserError(f"{path} has two columns named {name!r} that differ. Rename one.")
    return Row(path, number, named)


def write_csv(
    path: Path,
    rows: Sequence[Mapping[str, object]],
    columns: Sequence[str],
    encoding: str = "utf-8",
) -> None:
    """Write `columns` of `rows`; text that a spreadsheet would run gets a leading apostrophe."""
    with atomic_path(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guard, columns))
        writer.writerows([_guard(row.get(column)) for column in columns] for row in rows)


def _guard(value: object) -> str:
    text = "" if value is None else escaped(str(value))
    harmless = isinstance(value, int | float) or _NUMBER.fullmatch(text)
    return f"'{text}" if _FORMULA.match(text) and not harmless else text


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
