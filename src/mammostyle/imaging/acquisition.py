"""Which kind of mammogram a DICOM header describes: a standard view, or a special image."""

import re
from typing import NamedTuple

from pydicom import Dataset

from mammostyle.imaging import tags

STANDARD = "standard"
# Contact views report up to about 1.1, and magnification stands begin at 1.5.
MAGNIFIED_FROM = 1.3
_PROJECTION_CLASSES = ("1.2.840.10008.5.1.4.1.1.13.1.4", "1.2.840.10008.5.1.4.1.1.13.1.5")


class _Signs(NamedTuple):
    image_type: re.Pattern[str]
    """Matches a whole value of ImageType (PS3.3 C.8.11.7.1.4)."""
    words: re.Pattern[str]
    """Matches whole words of the series' description, the view or its modifiers."""


def _signs(image_type: str, words: str) -> _Signs:
    return _Signs(re.compile(image_type), re.compile(rf"\b({words})\b"))


# An image of several kinds counts as the first, so the later ones hold no other.
_SIGNS = {
    "specimen": _signs("SPECIMEN", "SPECIMEN"),
    "stereotactic": _signs(
        r"(STEREO|PREFIRE|POSTFIRE|POSTBIOPSY|POSTMARKER)(_\w+)?|TOMO_SCOUT",
        "STEREO|STEREOTACTIC|(PRE|POST) ?FIRE",
    ),
    "contrast": _signs(
        "(PRE|POST)_CONTRAST|ADDITION|SUBTRACTION|RECOMBINED|(LOW|HIGH)_ENERGY",
        "CESM|CEDM|RECOMBINED",
    ),
    "projection": _signs(r"TOMO_PROJ\w*|PROJECTION", "TOMO(SYNTHESIS)? (RAW )?PROJECTIONS?"),
    "spot": _signs("SPOT|MAGNIFICATION", "SPOT|MAG|MAGNIFIED|MAGNIFICATION"),
    "implant": _signs("IMPLANT", "IMPLANT DISPLACED|[LR]?(CC|MLO|ML|LM)ID"),
    # Vendors' names for it, since older software says so in the description alone.
    "synthetic_2d": _signs(
        "GENERATED_2D|INSIGHT_2D",
        "[CS] ?VIEW|V ?PREVIEW|(INTELLIGENT|INSIGHT|GENERATED|SYNTH[A-Z]*) ?2D|2D SYNTH[A-Z]*",
    ),
    "slice": _signs("TOMOSYNTHESIS|VOLUME", "TOMO(SYNTHESIS)? RECONSTRUCTION"),
}
ACQUISITIONS = (STANDARD, *_SIGNS)
# A kind that only a label table or a vendor's text gave has no attribute to be written in.
_WRITTEN = re.compile(f"Synthetic: mammostyle .*, acquisition ({'|'.join(ACQUISITIONS)})")


def acquisition(dataset: Dataset) -> str:
    """One of `ACQUISITIONS`."""
    written = _WRITTEN.fullmatch(tags.text(dataset, "DerivationDescription") or "")
    if written:
        return written[1]
    image_type = [value.upper() for value in tags.values(dataset, "ImageType")]
    said = [tags.text(dataset, "SeriesDescription"), tags.view(dataset), *tags.modifiers(dataset)]
    words = "|".join(re.sub("[^A-Z0-9]+", " ", each.upper()) for each in said if each)
    stated = {
        "contrast": (tags.text(dataset, "ContrastBolusAgent") or "NO").upper()
        not in ("NO", "NONE"),
        "projection": tags.sop_class(dataset) in _PROJECTION_CLASSES,
        "spot": tags.magnification(dataset) >= MAGNIFIED_FROM
        or "SPOT" in (tags.text(dataset, "PaddleDescription") or "").upper(),
        "implant": (tags.text(dataset, "BreastImplantPresent") or "").upper() == "YES",
        "slice": tags.sop_class(dataset) == tags.TOMOSYNTHESIS_CLASS,
    }
    for kind, signs in _SIGNS.items():
        typed = any(map(signs.image_type.fullmatch, image_type))
        if typed or stated.get(kind) or signs.words.search(words):
            return kind
    return STANDARD
