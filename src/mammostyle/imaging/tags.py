"""What a DICOM header says about a mammogram, in the dialects of different sources."""

import math

from pydicom import Dataset
from pydicom.multival import MultiValue

_FOR_PROCESSING_CLASS = "1.2.840.10008.5.1.4.1.1.1.2.1"
_SECONDARY_CAPTURE_CLASSES = "1.2.840.10008.5.1.4.1.1.7"
_TOMOSYNTHESIS_CLASS = "1.2.840.10008.5.1.4.1.1.13.1.3"

# PS3.16 CID 4014 and 4015, by their SNOMED CT and their older SNOMED RT codes.
_VIEWS = {
    "399162004": "CC",
    "R-10242": "CC",
    "399368009": "MLO",
    "R-10226": "MLO",
    "399260004": "ML",
    "R-10224": "ML",
    "399352003": "LM",
    "R-10228": "LM",
    "399192008": "XCCL",
    "R-1024A": "XCCL",
    "399101009": "XCCM",
    "R-1024B": "XCCM",
}
_SPOT_OR_MAGNIFIED = {"399055006", "R-102D7", "399163009", "R-102D6"}
# Contact views report up to about 1.1, and magnification stands begin at 1.5.
_MAGNIFIED_FROM = 1.3


def values(dataset: Dataset, keyword: str) -> list[str]:
    """An attribute's values as text; none where it is absent, empty or malformed."""
    try:
        value = dataset.get(keyword)
    except (ValueError, TypeError):
        return []
    items = value if isinstance(value, MultiValue | list) else [value]
    return [str(item).strip() for item in items if item is not None and str(item).strip()]


def text(dataset: Dataset, keyword: str) -> str | None:
    """An attribute's values joined by backslashes, as DICOM stores them; None without any."""
    return "\\".join(values(dataset, keyword)) or None


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An attribute's values as numbers; none unless all of them are finite numbers."""
    try:
        found = [float(value) for value in values(dataset, keyword)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def side(dataset: Dataset) -> str | None:
    """The breast's side, `L` or `R`; None where the header names neither."""
    for keyword in ("ImageLaterality", "Laterality"):
        value = (text(dataset, keyword) or "").upper()
        if value in ("L", "R", "LEFT", "RIGHT"):
            return value[0]
    return None


def view(dataset: Dataset) -> str | None:
    """The view, such as `CC` or `MLO`, from the first attribute that names one."""
    if position := text(dataset, "ViewPosition"):
        return position.upper()
    for code in dataset.get("ViewCodeSequence") or []:
        if name := _VIEWS.get(text(code, "CodeValue") or "") or text(code, "CodeMeaning"):
            return name
    orientation = text(dataset, "PatientOrientation")  # Where CBIS-DDSM keeps the view.
    return orientation if orientation in ("CC", "MLO") else None


def scanner(dataset: Dataset) -> str | None:
    """The manufacturer and the model, as far as the header gives them."""
    parts = values(dataset, "Manufacturer") + values(dataset, "ManufacturerModelName")
    return " ".join(parts) or None


def spacing_mm(dataset: Dataset) -> float | None:
    """The side of a pixel; None also where pixels are not square."""
    for keyword in ("ImagerPixelSpacing", "PixelSpacing"):
        found = numbers(dataset, keyword)
        if found and min(found) > 0:
            return found[0] if max(found) / min(found) < 1.01 else None
    return None


def _sop_class(dataset: Dataset) -> str:
    return text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID") or ""


def for_processing(dataset: Dataset) -> bool:
    """Whether the image is the detector's raw output, not yet processed for display."""
    intent = text(dataset, "PresentationIntentType")
    return intent == "FOR PROCESSING" or _sop_class(dataset) == _FOR_PROCESSING_CLASS


def secondary_capture(dataset: Dataset) -> bool:
    """Whether the file is of a Secondary Capture class, as screenshots and scanned films are."""
    return f"{_sop_class(dataset)}.".startswith(f"{_SECONDARY_CAPTURE_CLASSES}.")


def volume(dataset: Dataset) -> bool:
    """Whether the file holds several frames or is of the tomosynthesis class."""
    frames = max(numbers(dataset, "NumberOfFrames"), default=1)
    return frames > 1 or _sop_class(dataset) == _TOMOSYNTHESIS_CLASS


def spot_or_magnified(dataset: Dataset) -> bool:
    """Whether the view is a spot compression or a magnification."""
    modifiers = {
        text(modifier, "CodeValue")
        for code in dataset.get("ViewCodeSequence") or []
        for modifier in code.get("ViewModifierCodeSequence") or []
    }
    factor = max(numbers(dataset, "EstimatedRadiographicMagnificationFactor"), default=1)
    return bool(modifiers & _SPOT_OR_MAGNIFIED) or factor >= _MAGNIFIED_FROM
