"""When two cells of a table say the same. Every comparison of users' text goes through here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from unicodedata import normalize

_BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
# The two ways of making a spreadsheet keep leading zeros: '007 and ="007".
_FORCED_TEXT = re.compile(r"""^[' ]+|^="(?=[^"]*"$)""")
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
"""A number whose comma may part thousands or decimals."""
# An exponent needs its sign, as spreadsheets write it: 1e3 may be a code.
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]\d\d?)?")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d) 00:00:00$")


def escaped(text: str) -> str:
    """As a table holds it. A file's name may have bytes that are no Unicode."""
    return text.encode(errors="backslashreplace").decode()


def plain(cell: str) -> str:
    """The cell as it looks: accents composed, and without what is invisible or forces text."""
    text = " ".join(_INVISIBLE.sub("", escaped(cell)).split())
    while marks := _FORCED_TEXT.match(text):
        text = text[marks.end() : -1 if marks[0] == '="' else None].strip()
    return normalize("NFC", text)


@lru_cache(maxsize=2**16)
def folded(cell: str) -> str:
    """Equal for texts that differ only in letter case, width or the kind of apostrophe."""
    text = normalize("NFKC", cell).replace("\u2019", "'")
    return normalize("NFC", plain(text).casefold())


def short_number(text: str) -> str:
    """1.0, 01 and 1E+00 become 1, and 0,50 becomes 0.5. Other text is returned as it is."""
    if not _NUMBER.fullmatch(text) or AMBIGUOUS.fullmatch(text):
        return text
    digits = f"{Decimal(text.replace(',', '.')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def comparable(value: object) -> str:
    """Equal for equal values, whether they are text, numbers or a workbook's dates."""
    return short_number(_MIDNIGHT.sub("", folded("" if value is None else str(value))))


@lru_cache(maxsize=2**16)
def canonical(person: str) -> str:
    """Equal for equal ids. 007, 7 and 7.0 are one patient, but 1.1 and 1.10 are two."""
    return unpadded(folded(person))


def unpadded(person: str) -> str:
    """An id without leading zeros or capitals. Checkpoints hash this, so it must never change."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", person).casefold().lstrip("0")


@lru_cache(maxsize=2**16)
def is_blank(cell: str) -> bool:
    """Whether a cell is empty or spells a missing value. After an apostrophe, Nan is a name."""
    return cell.strip().lower() in _BLANKS or not folded(cell)


def spellings(names: Iterable[str | None]) -> dict[str, tuple[str, ...]]:
    """For each name, one spelling for all that equal it, followed by the others in use."""
    equal = defaultdict(set)
    for name in filter(None, set(names)):
        equal[canonical(name)].add(name)
    found: dict[str, tuple[str, ...]] = {}
    for group in equal.values():
        first = min(plain(name) or name for name in group)
        found |= dict.fromkeys(group, (first, *sorted(group - {first})))
    return found
