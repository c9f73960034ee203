"""The columns of the label tables that `translate` and `export` write, and that are read again."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from mammostyle.datasets.cells import is_blank
from mammostyle.datasets.record import Record
from mammostyle.digest import digest

GROUP, ISSUER = "image_group", "id_issuer"
SETTINGS, PREVIEW, SOURCE_PROFILE = "translation.json", "preview.html", "source_profile.json"
"""What `translate` writes beside its table."""
SPOILT = re.compile(r"\d([.,]\d+)?E\+\d+|#[A-Z/0]+[!?]", re.IGNORECASE)
"""What a spreadsheet makes of a long number, or of a formula that failed."""
# Bytes that are no Unicode, control characters, Windows' separator, and spaces that a reader trims.
_AWKWARD = re.compile(r"[\ud800-\udfff\x00-\x1f\\]|^\s")
# Only these are extensions: a DICOM file is often named by its UID, dots and all.
_EXTENSION = re.compile(r"\.(dcm|dicom|png|tiff?|jpe?g|pgm)\Z", re.IGNORECASE)
_LONGEST_NAME = 220
"""In bytes. Filesystems allow 255, and a patch, a variant and an extension add to it."""


def portable_stem(file: str) -> str:
    """The path of an image's translation, without an extension. Any table can hold it."""
    stem = _AWKWARD.sub(lambda match: quote(os.fsencode(match[0])), _EXTENSION.sub("", file))
    return "/".join(
        name if len(name.encode()) <= _LONGEST_NAME else f"{name[:40]}_{digest(name)}"
        for name in stem.split("/")
    )


def patient_cells(record: Record, name: str, *, secret: bool = False) -> dict[str, str | None]:
    """The cells that name an image's patient, or that only group its images if none is known."""
    if is_blank(name) or SPOILT.fullmatch(name.strip()):
        name = f"'{name}"
    return {
        "person": name if record.identified else None,
        GROUP: None if record.identified else name,
        ISSUER: None if secret else record.issuer,
    }


def is_translation(cells: Mapping[str, str]) -> bool:
    """Whether a row of labels was written by `translate`."""
    return "translator" in cells and "source_scanner" in cells


def is_first_format(cells: Mapping[str, str]) -> bool:
    """The first format has the translator's split in `split`, and the user's in `source_split`."""
    return is_translation(cells) and "translator_split" not in cells


def current_columns(cells: Mapping[str, str]) -> Mapping[str, str]:
    """A row's further cells, under the names that `translate` gives them now."""
    if not is_first_format(cells):
        return cells
    # Each translation of a translation put one more source_ in front of the names that were taken.
    names, prefix = {}, ""
    while f"{prefix}translator" in cells:
        names[f"{prefix}split"] = f"{prefix}translator_split"
        prefix += "source_"
    names[f"{prefix}split"] = "split"
    return {names.get(column, column): cell for column, cell in cells.items()}


def users_split_column(cells: Mapping[str, str]) -> str:
    """The column that `current_columns` calls `split`."""
    prefix = ""
    while is_first_format(cells) and f"{prefix}translator" in cells:
        prefix += "source_"
    return f"{prefix}split"


def stand_ins(rows: Sequence[Mapping[str, str]]) -> set[str]:
    """The hashes of images and the UIDs of exams that the first format gave as a `person`."""
    sources = defaultdict(set)
    for row in rows:
        exported = {"domain", "image", "row", "column"} <= row.keys() and GROUP not in row
        # VinDr-Mammo's ids look like hashes.
        vindr = "series_id" in row or row.get("domain") == "vdm"
        if (exported or is_first_format(row)) and not vindr:
            sources[row.get("person", "")].add(row.get("image") or row.get("source_file"))
    hashes = {person for person in sources if re.fullmatch("[0-9a-f]{32}", person)}
    # The user's own ids may be hashes too, but then most have several images.
    if 2 * sum(len(sources[person]) > 1 for person in hashes) > len(hashes):
        hashes.clear()
    return hashes | {person for person in sources if re.fullmatch(r"\d+(\.\d+){2,}", person)}
