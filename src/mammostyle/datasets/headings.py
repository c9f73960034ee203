"""Which of a label table's headings stand for our columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache

from mammostyle.datasets.cells import folded, is_blank
from mammostyle.datasets.spreadsheet import Row
from mammostyle.datasets.written import is_translation
from mammostyle.errors import UserError

PERSON_COLUMNS = ("person", "personid", "patientid", "patient", "subjectid", "subject")
"""In letters alone. The first that a table fills in gives the patient."""
# Patterns for a heading's letters.
_SYNONYMS = {
    "side": "(image|breast)?(side|laterality)|left(or)?right(breast)?|lr",
    "view": "(image)?view(position)?",
    "label": "labels?",
    "density": "(breast|acr|birads)?density",
    "scanner": "scanner(name|model)?",
    "spacing": "((imager)?(pixel)?spacing|pixelsize)(in)?(mm)?((per)?(px|pixel))?",
    "mask": "(lesion|roi)?masks?(file)?(name|path)?s?",
    "boxes": "(lesion)?box(es)?",
    "lesion_type": "(lesion|finding|abnormality)(types?|category|categories)",
    "phantom": "phantom",
}
# These leave the unit, or the meaning of the four numbers, open.
_DOUBTFUL = {
    "spacing": "((imager)?(pixel)?spacing|pixelsize)(in)?([xy]|row|col|[uμc]m|micro).*",
    "boxes": "(lesion)?b(ounding)?box.*|box(es)?([xy].*|coord.*)|x(min|[01]|cent(er|re))",
    "mask": "(lesion)?seg(mentation)?s?(mask)?(file|path|filename|filepath)s?|segmentation(mask)?",
}
# By themselves, x may be R's row number and y a label.
_SPREAD_BOXES = ({"x", "y", "w"}, {"x", "y", "width"}, {"x", "y", "radius"})
_MEANINGS = {
    "spacing": "millimetres per pixel",
    "boxes": "x, y, width and height in pixels, as [[410, 220, 64, 48]]",
    "mask": "the path of a lesion's mask",
}
_MISSPELT = {"laterality": "side", **{name: name for name in ("spacing", "density", "boxes")}}


@lru_cache
def letters(heading: str) -> str:
    """A heading without spaces, punctuation and letter case."""
    return re.sub(r"[\W_]", "", folded(heading))


def person_columns(columns: Collection[str]) -> list[str]:
    """Those `columns` that name the patient, best first, also if spelt `patient-id`."""
    return [each for name in PERSON_COLUMNS for each in sorted(columns) if letters(each) == name]


def with_synonyms(rows: Sequence[Row]) -> list[Row]:
    """Let `laterality` answer for a missing `side`, and so on. Refuse a heading left in doubt."""
    # What a translation carries along describes its source, and may not fit the files.
    if not rows or is_translation(rows[0].cells):
        return list(rows)
    headings = list(dict.fromkeys(name for row in rows for name in row.cells))
    filled = [name for name in headings if not all(is_blank(row[name]) for row in rows)]
    synonyms = {}
    for column, pattern in _SYNONYMS.items():
        if column in filled:
            continue
        if found := [name for name in filled if re.fullmatch(pattern, letters(name))]:
            synonyms[column] = min(found, key=lambda name: ("image" not in name, len(name)))
        elif column not in headings and (near := _near(filled, column)):
            raise UserError(
                f"{rows[0].table} has the column {near[0]!r}, but none named {column}. Rename it "
                f"to {column} if it holds {_MEANINGS.get(column, f'the {column}')}. To carry it "
                f"along unread, add an empty column {column}."
            )
    return [replace(row, synonyms=synonyms) for row in rows] if synonyms else list(rows)


def _near(headings: Sequence[str], column: str) -> list[str]:
    words = {letters(name): name for name in headings}
    if column == "boxes" and any(parts <= words.keys() for parts in _SPREAD_BOXES):
        return [words["x"]]
    return [name for name in headings if _resembles(name, column)]


def _resembles(heading: str, column: str) -> bool:
    word = letters(heading)
    misspelt = get_close_matches(word, _MISSPELT, n=1, cutoff=0.85)
    return bool(
        (column in _DOUBTFUL and re.fullmatch(_DOUBTFUL[column], word))
        or (misspelt and _MISSPELT[misspelt[0]] == column)
        or sorted(word) == sorted(column)
    )
