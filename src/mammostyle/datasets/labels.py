"""One spelling for what label tables say, and checks of a table against its images."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from mammostyle.datasets.record import Box
from mammostyle.datasets.spreadsheet import Row
from mammostyle.errors import UserError

_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
_BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_BIRADS = re.compile(r"BI[-_ ]?RADS[-_ ]*(\d[ABC]?)")
MASK_MISSING = "lesion mask missing or unreadable"
MASK_MISFIT = "lesion mask differs from its image in proportions"
BOX_OUTSIDE = "lesion box lies outside its image"
_AROUND_DENSITY = re.compile(r"^DENSITY\s+|[.,]0+$")


def is_blank(cell: str) -> bool:
    """Whether a cell is empty or spells a missing value."""
    return cell.lower() in _BLANKS


def text(row: Row, column: str) -> str | None:
    """The cell, unless it is one of the usual ways to say nothing."""
    return None if is_blank(row[column]) else row[column]


def _keyword(row: Row, column: str) -> str | None:
    """Full-width letters, a final full stop or NUL padding must not make a class of their own."""
    return unicodedata.normalize("NFKC", text(row, column) or "").rstrip(". \0") or None


def side(row: Row, column: str) -> str | None:
    """The cell as `L` or `R`; None if blank."""
    cell = _keyword(row, column)
    if cell and cell.lower() not in _SIDES:
        raise row.error(column, "Write L or R, or leave it empty.")
    return cell and _SIDES[cell.lower()]


def view(row: Row, column: str) -> str | None:
    """The cell as a view in capitals, such as `MLO`; None if blank."""
    cell = _keyword(row, column)
    return cell and cell.upper()


def label(row: Row, column: str) -> str | None:
    """`BI-RADS n`, or else the cell in lower case."""
    cell = _keyword(row, column)
    if cell is None:
        return None
    if category := _BIRADS.fullmatch(cell.upper()):
        return f"BI-RADS {category[1]}"
    return "benign" if cell.lower() == "benign_without_callback" else cell.lower()


def density(row: Row, column: str) -> str | None:
    """The cell as a bare density category in capitals; None if blank."""
    cell = _keyword(row, column)
    return cell and _AROUND_DENSITY.sub("", cell.upper())


def number(row: Row, column: str) -> float:
    """The cell as a finite number, with a decimal point or comma."""
    try:
        value = float(row[column].replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise row.error(column, "Write a plain number, without a unit.")
    return value


def clip_boxes(boxes: Iterable[Box], shape: tuple[int, int]) -> tuple[Box, ...]:
    """The parts of `boxes` inside an image of `shape`; a box wholly outside is dropped."""
    rows, columns = shape
    clipped = []
    for x, y, width, height in boxes:
        # Subtracting the overrun leaves a box that fits exactly as it was written.
        width -= max(-x, 0) + max(x + width - columns, 0)
        height -= max(-y, 0) + max(y + height - rows, 0)
        if width > 0 and height > 0:
            clipped.append((max(x, 0.0), max(y, 0.0), width, height))
    return tuple(clipped)


def count_found(table: str, things: str, found: int, listed: int, images: int) -> str:
    """A note on how much of a table is on disk. A table that fits none of `images` is refused."""
    counts = f"Of {listed:,} {things} in {table}, {found:,} found and {listed - found:,} missing."
    if images and not found:
        raise UserError(
            f"{counts} None of the {images:,} images here is in the table. Check that the "
            "download finished and that the table belongs to these images, or move it away."
        )
    return counts


def note(what: str, examples: Sequence[str], shown: int = 3) -> list[str]:
    """`what` with a count and the first few examples, or nothing if there are none."""
    if not examples:
        return []
    more = ", …" if len(examples) > shown else ""
    return [f"{what}: {len(examples):,} ({', '.join(examples[:shown])}{more})."]
