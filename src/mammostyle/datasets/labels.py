"""One spelling for what label tables say, and checks of a table against its images."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from mammostyle.datasets.cells import AMBIGUOUS, folded, is_blank, plain, short_number
from mammostyle.datasets.record import Box, Finding
from mammostyle.datasets.spreadsheet import Row
from mammostyle.errors import UserError

LESION_TYPE = "lesion_type"
MASK_MISSING = "lesion mask missing or unreadable"
MASK_MISFIT = "lesion mask differs from its image in proportions"
BOX_OUTSIDE = "lesion box lies outside its image"
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
_BIRADS = re.compile(r"bi[-_ ]?rads[-_ ]*(\d[abc]?)(\.0+)?")
# VinDr-Mammo's categories besides masses and calcifications.
_NO_LESIONS = re.compile(
    r"(focal |global )?asymmetry|architectural distortion|lymph node"
    r"|skin thickening|(skin|nipple) retraction"
)


def text(row: Row, column: str) -> str | None:
    """The cell, unless it is one of the usual ways to say nothing."""
    return None if is_blank(row[column]) else row[column]


@lru_cache
def _keyword(cell: str) -> str:
    """Full-width letters, a final full stop or a decimal zero must not make a class of its own."""
    word = short_number(plain(normalize("NFKC", cell)).rstrip(". ").lower())
    return "" if is_blank(word) else word


def spell_side(cell: str) -> str:
    """`L` or `R`, or else the cell itself."""
    word = _keyword(cell)
    return _SIDES.get(word, word)


@lru_cache
def spell_label(cell: str) -> str:
    """`BI-RADS n`, or else the cell in lower case."""
    word = _keyword(cell)
    if category := _BIRADS.fullmatch(word):
        return f"BI-RADS {category[1].upper()}"
    return "benign" if word == "benign_without_callback" else word


@lru_cache
def spell_density(cell: str) -> str:
    """A bare density category in capitals."""
    return _keyword(_keyword(cell).removeprefix("density ")).upper()


def spell_scanner(name: str) -> str:
    """Without a maker's name that the model repeats, as in Planmed Planmed Nuance."""
    return re.sub(r"^(.+?) (?=\1 )", "", plain(name), flags=re.IGNORECASE)


def spell_category(cell: str) -> str:
    """A finding's category in lower case, such as `mass` or `calcification`."""
    word = _keyword(cell.replace("_", " ")).removeprefix("suspicious ")
    return "" if word == "no finding" else word


def side(row: Row, column: str) -> str | None:
    """The cell as `L` or `R`; None if blank."""
    if (cell := spell_side(row[column])) not in ("L", "R", ""):
        raise row.error(column, "Write L or R, or leave it empty.")
    return cell or None


def view(row: Row, column: str) -> str | None:
    """The cell as a view in capitals, such as `MLO`; None if blank."""
    return _keyword(row[column]).upper() or None


def label(row: Row, column: str) -> str | None:
    """The cell as a label; None if blank."""
    return spell_label(row[column]) or None


def density(row: Row, column: str) -> str | None:
    """The cell as a density; None if blank."""
    return spell_density(row[column]) or None


@lru_cache
def findings(cell: str, mark: Path | Box | None = None) -> tuple[Finding, ...]:
    """The categories in a cell such as `mass; calcification` or `['Mass', 'Asymmetry']`."""
    categories = {spell_category(part.strip("[]'\" ")) for part in re.split("[;,]", cell)}
    return tuple(
        Finding(name, mark, not _NO_LESIONS.fullmatch(name)) for name in sorted(categories) if name
    )


def number(row: Row, column: str) -> float:
    """The cell as a finite number, with a decimal point or comma."""
    if AMBIGUOUS.fullmatch(cell := folded(row[column])):
        raise row.error(column, "Its comma may part thousands. Write it with a point, or without.")
    try:
        value = float(cell.replace(",", "."))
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
