"""What a DICOM header says about a mammogram, in the dialects of different sources."""

import math
from typing import NamedTuple

from pydicom import Dataset, Sequence
from pydicom.datadict import keyword_dict
from pydicom.multival import MultiValue

_FOR_PROCESSING_CLASS = "1.2.840.10008.5.1.4.1.1.1.2.1"
_SECONDARY_CAPTURE_CLASSES = "1.2.840.10008.5.1.4.1.1.7"
TOMOSYNTHESIS_CLASS = "1.2.840.10008.5.1.4.1.1.13.1.3"


class Code(NamedTuple):
    """A coded concept. Older files have its SNOMED RT code in place of the SNOMED CT one."""

    sct: str
    srt: str
    meaning: str


# PS3.16 CID 4014.
VIEWS = {
    "CC": Code("399162004", "R-10242", "cranio-caudal"),
    "MLO": Code("399368009", "R-10226", "medio-lateral oblique"),
    "ML": Code("399260004", "R-10224", "medio-lateral"),
    "LM": Code("399352003", "R-10228", "latero-medial"),
    "XCCL": Code("399192008", "R-1024A", "cranio-caudal exaggerated laterally"),
    "XCCM": Code("399101009", "R-1024B", "cranio-caudal exaggerated medially"),
    "LMO": Code("399099002", "R-10230", "latero-medial oblique"),
    "FB": Code("399196006", "R-10244", "caudo-cranial"),
    "SIO": Code("399188001", "R-102D0", "superolateral to inferomedial oblique"),
    "ISO": Code("441555000", "R-40AAA", "inferomedial to superolateral oblique"),
    "SPECIMEN": Code("127457009", "G-8310", "tissue specimen from breast"),
}
# Those of CID 4015 that make an image a special one.
MODIFIERS = {
    "SPOT": Code("399055006", "R-102D7", "Spot Compression"),
    "MAG": Code("399163009", "R-102D6", "Magnification"),
    "IMPLANT DISPLACED": Code("399209000", "R-102D5", "Implant Displaced"),
}
_NAMES = {value: name for name, code in (VIEWS | MODIFIERS).items() for value in code[:2]}
_MOST_MAGNIFIED = 3.0  # Stands reach 2.
_FULL_SIZE_PX, _FULL_SIZE_MM = 1000, 150
_FRAME_GROUPS = (
    "FrameAnatomySequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameVOILUTSequence",
)


def complete(dataset: Dataset) -> None:
    """Add the pixel attributes that go without saying, and the first frame's (PS3.3 A.55)."""
    usual = {
        "SamplesPerPixel": 1,
        "PixelRepresentation": 0,
        "BitsStored": dataset.get("BitsAllocated"),
    }
    for keyword, value in usual.items():
        if dataset.get(keyword) is None:
            setattr(dataset, keyword, value)
    for keyword in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for groups in items(dataset, keyword)[:1]:
            for group in (item for name in _FRAME_GROUPS for item in items(groups, name)[:1]):
                for element in group:
                    dataset.setdefault(element.tag, element)


def _get(dataset: Dataset, keyword: str) -> object:
    """`Dataset.get`, which is several times slower to find that an attribute is absent."""
    tag = keyword_dict[keyword]
    return dataset[tag].value if tag in dataset.keys() else None  # noqa: SIM118


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """A sequence's items; none where it is absent or is no sequence."""
    found = _get(dataset, keyword)
    return list(found) if isinstance(found, Sequence) else []


def values(dataset: Dataset, keyword: str) -> list[str]:
    """An attribute's values as text; none where it is absent, empty or malformed."""
    try:
        value = _get(dataset, keyword)
    except (ValueError, TypeError):
        return []
    if value is None:
        return []
    listed = value if isinstance(value, MultiValue | list) else [value]
    return [str(item).strip() for item in listed if item is not None and str(item).strip()]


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
    for keyword in ("ImageLaterality", "FrameLaterality", "Laterality"):
        value = (text(dataset, keyword) or "").upper()
        if value in ("L", "R", "LEFT", "RIGHT"):
            return value[0]
    return None


def view(dataset: Dataset) -> str | None:
    """The view, such as `CC` or `MLO`, from the first attribute that names one."""
    if position := text(dataset, "ViewPosition"):
        return position.upper()
    for code in items(dataset, "ViewCodeSequence"):
        if name := _NAMES.get(text(code, "CodeValue") or "") or text(code, "CodeMeaning"):
            return name
    orientation = text(dataset, "PatientOrientation")  # Where CBIS-DDSM keeps the view.
    return orientation if orientation in ("CC", "MLO") else None


def modifiers(dataset: Dataset) -> list[str]:
    """The names in `MODIFIERS` of those that the view has."""
    found = {
        _NAMES.get(text(modifier, "CodeValue") or "")
        for code in items(dataset, "ViewCodeSequence")
        for modifier in items(code, "ViewModifierCodeSequence")
    }
    return [name for name in MODIFIERS if name in found]


def scanner(dataset: Dataset) -> str | None:
    """The manufacturer and the model, as far as the header gives them."""
    parts = values(dataset, "Manufacturer") + values(dataset, "ManufacturerModelName")
    return " ".join(parts) or None


def magnification(dataset: Dataset) -> float:
    """How much larger the breast is on the detector; 1 where the header gives nothing plausible."""
    factors = numbers(dataset, "EstimatedRadiographicMagnificationFactor")
    if not factors and (breast := numbers(dataset, "DistanceSourceToPatient")) and breast[0]:
        factors = [each / breast[0] for each in numbers(dataset, "DistanceSourceToDetector")]
    return next((factor for factor in factors if 1 <= factor <= _MOST_MAGNIFIED), 1.0)


def spacing_mm(dataset: Dataset) -> float | None:
    """How much of the breast a pixel spans; None also where pixels are not square."""
    detector, stated = (_side(dataset, each) for each in ("ImagerPixelSpacing", "PixelSpacing"))
    if not detector:
        return stated
    # PS3.3 10.7.1.1: a PixelSpacing that differs from the detector's is corrected already.
    if stated and (
        1.001 < detector / stated <= _MOST_MAGNIFIED or text(dataset, "PixelSpacingCalibrationType")
    ):
        return stated
    return detector / magnification(dataset)


def _side(dataset: Dataset, keyword: str) -> float | None:
    found = numbers(dataset, keyword)
    return found[0] if found and 0 < max(found) < 1.01 * min(found) else None


def sop_class(dataset: Dataset) -> str:
    """The UID of the file's class; empty where an anonymiser has removed it."""
    return text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID") or ""


def once_lossy(dataset: Dataset) -> bool:
    """Whether the header records lossy compression at some time, by its flag or else its ratio."""
    flags = numbers(dataset, "LossyImageCompression")
    return any(flags) if flags else max([1, *numbers(dataset, "LossyImageCompressionRatio")]) > 1


def for_processing(dataset: Dataset) -> bool:
    """Whether the image is the detector's raw output, not yet processed for display."""
    intent = text(dataset, "PresentationIntentType")
    return intent == "FOR PROCESSING" or sop_class(dataset) == _FOR_PROCESSING_CLASS


def screenshot(dataset: Dataset) -> bool:
    """Whether the file is a Secondary Capture that nothing shows to be a mammogram.

    An archive may export a mammogram in that class. It is then deeper than a screen, and full-size.
    """
    if not f"{sop_class(dataset)}.".startswith(f"{_SECONDARY_CAPTURE_CLASSES}."):
        return False
    breast = "BREAST" in (text(dataset, "BodyPartExamined") or "").upper() or view(dataset) in VIEWS
    length = max(dataset.Rows, dataset.Columns)
    full_size = length >= _FULL_SIZE_PX or length * (spacing_mm(dataset) or 0) >= _FULL_SIZE_MM
    whole = full_size or text(dataset, "SyntheticData") == "YES"  # Our patches are small.
    return not (text(dataset, "Modality") == "MG" and breast and dataset.BitsStored > 8 and whole)
