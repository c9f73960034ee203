"""Write a synthetic image as DICOM, in a fresh dataset: nothing reaches it unless named here."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid

from mammostyle.atomic import atomic_path
from mammostyle.digest import digest
from mammostyle.imaging import syntaxes, tags
from mammostyle.imaging.acquisition import STANDARD
from mammostyle.imaging.display import tissue_window
from mammostyle.imaging.header import PHANTOM_MARK, Header, read_header, reading

_WHITE = 65535
# PS3.3 C.8.11.7.1.4: values 4, 5 and 3 of ImageType. The third goes last, since dciodvfy
# holds value 3 to the rule of plain radiographs, that it be empty.
_IMAGE_TYPES = (
    "GENERATED_2D|ADDITION|SUBTRACTION",
    "(LOW|HIGH)_ENERGY",
    "STEREO_(SCOUT|MINUS|PLUS)|(PREFIRE|POSTFIRE|POSTBIOPSY|POSTMARKER)(_MINUS|_PLUS)?"
    "|TOMO_PROJ|TOMO_SCOUT|TOMOSYNTHESIS|(PRE|POST)_CONTRAST",
)
_TYPE_OF_KIND = {"synthetic_2d": "GENERATED_2D", "projection": "TOMO_PROJ"}
_REQUIRED_BUT_EMPTY = (
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "Manufacturer",
)
_ORIENTATION = re.compile(r"[APRLHF]{1,3}\\[APRLHF]{1,3}")
_CODE_STRING = re.compile(r"[A-Z0-9_ ]{1,16}")
_UID = re.compile(r"(?=.{,64}$)[012](\.(0|[1-9][0-9]*))+")


@dataclass(frozen=True)
class Derivation:
    """What a synthetic image says about itself.

    Attributes:
        person: The PatientID, which is never the source's own.
        study, instance: Any text; equal texts give equal UIDs.
        whole: Whether every pixel lies where it did in `source`.
        cite_source: Whether a DICOM source's own UID is recorded.
    """

    source: Path
    person: str
    study: str
    instance: str
    description: str
    side: str | None = None
    view: str | None = None
    acquisition: str = STANDARD
    spacing_mm: float | None = None
    whole: bool = True
    cite_source: bool = True
    lossy: bool = False
    phantom: bool = False


def write_dicom(
    path: Path,
    pixels: NDArray[np.float32],
    derivation: Derivation,
    tissue: NDArray[np.bool_] | None = None,
) -> None:
    """Write `[H, W]` values in [0, 1] over 16 bits, atomically, with a window for the `tissue`.

    The mammography class demands side, view, spacing, orientation and the ratio of any lossy
    compression. None is ever guessed: where one is unknown, the file is a Secondary Capture.
    """
    header, dataset = read_header(derivation.source), _common(derivation)
    with reading(derivation.source):
        source, stored_bytes = _read_source(derivation.source, header)
        _add_acquisition(dataset, source, derivation)
        if derivation.lossy:
            _add_lossy_history(dataset, source, header, stored_bytes)
        elif header.format == "dicom":  # Other formats keep no history.
            dataset.LossyImageCompression = "00"
        burned_in = tags.text(source, "BurnedInAnnotation")
        orientation = tags.text(source, "PatientOrientation") or ""
        cited = [tags.text(source, keyword) or "" for keyword in ("SOPClassUID", "SOPInstanceUID")]
    if burned_in in ("YES", "NO"):
        dataset.BurnedInAnnotation = burned_in
    oriented = derivation.whole and _ORIENTATION.fullmatch(orientation)
    dataset.PatientOrientation = orientation if oriented else ""
    complete = derivation.side and derivation.spacing_mm and derivation.view in tags.VIEWS
    if oriented and complete and (not derivation.lossy or "LossyImageCompressionRatio" in dataset):
        _as_mammogram(dataset, source)
    else:
        dataset.SOPClassUID, dataset.ConversionType = uid.SecondaryCaptureImageStorage, "SYN"
    if derivation.cite_source and all(map(_UID.fullmatch, cited)):
        dataset.SourceImageSequence = [_reference(cited[0], cited[1], derivation.whole)]

    pixels = np.clip(pixels, 0, 1)
    windowed = derivation.whole and ("WindowWidth" in source or "VOILUTSequence" in source)
    black, white = tissue_window(pixels, tissue, derivation.source if windowed else None)
    dataset.WindowCenter = round(_WHITE * (black + white) / 2 + 0.5, 1)
    dataset.WindowWidth = round(_WHITE * (white - black) + 1, 1)
    dataset.file_meta = FileMetaDataset()
    levels = np.rint(pixels * _WHITE).astype(np.uint16)
    dataset.set_pixel_data(levels, "MONOCHROME2", 16, generate_instance_uid=False)
    with atomic_path(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)


def _read_source(path: Path, header: Header) -> tuple[Dataset, int | None]:
    """The source's attributes and, if it is itself stored with loss, the size of its pixels."""
    size = path.stat().st_size
    if header.format != "dicom":
        return Dataset(), size
    with path.open("rb") as file:
        source = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        size -= file.tell()
    tags.complete(source)
    return source, size if syntaxes.transfer_syntax(source) in syntaxes.MAY_LOSE else None


def _common(derivation: Derivation) -> Dataset:
    dataset = Dataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _REQUIRED_BUT_EMPTY:
        setattr(dataset, keyword, "")
    dataset.PatientID = derivation.person
    dataset.StudyInstanceUID = _uid("study", derivation.study)
    dataset.SeriesInstanceUID = _uid("series", derivation.instance)
    dataset.SOPInstanceUID = _uid("instance", derivation.instance)
    dataset.SeriesNumber = dataset.InstanceNumber = 1
    dataset.Modality = "MG"
    dataset.BodyPartExamined = "BREAST"
    if derivation.side:
        dataset.ImageLaterality = derivation.side
    else:
        dataset.Laterality = ""
    if derivation.spacing_mm:
        dataset.PixelSpacing = [f"{derivation.spacing_mm:.9g}"] * 2
    dataset.SyntheticData = "YES"
    dataset.SeriesDescription = "SYNTHETIC"
    dataset.DerivationDescription = (
        f"{derivation.description}, acquisition {derivation.acquisition}"
    )
    if derivation.phantom:
        dataset.ImageComments = PHANTOM_MARK
    return dataset


def _add_acquisition(dataset: Dataset, source: Dataset, derivation: Derivation) -> None:
    """The view, and those marks of a special image that the standard defines."""
    stated = [_TYPE_OF_KIND.get(derivation.acquisition, ""), *tags.values(source, "ImageType")]
    marks = [next((x for x in stated if re.fullmatch(terms, x)), "") for terms in _IMAGE_TYPES]
    while marks and not marks[-1]:
        marks.pop()
    dataset.ImageType = ["DERIVED", "SECONDARY", "", *marks]
    if (implant := tags.text(source, "BreastImplantPresent")) in ("YES", "NO"):
        dataset.BreastImplantPresent = implant
    view = derivation.view or ""
    if _CODE_STRING.fullmatch(view):
        dataset.ViewPosition = view
    if view in tags.VIEWS:
        dataset.ViewCodeSequence = [_concept(tags.VIEWS[view])]


def _add_lossy_history(
    dataset: Dataset, source: Dataset, header: Header, stored_bytes: int | None
) -> None:
    dataset.LossyImageCompression = "01"
    ratios = [each for each in tags.numbers(source, "LossyImageCompressionRatio") if each > 0]
    methods = tags.values(source, "LossyImageCompressionMethod")
    if len(methods) == len(ratios) > 0 and all(re.fullmatch(r"ISO_\d+_\d", x) for x in methods):
        dataset.LossyImageCompressionMethod = methods
    if not ratios and stored_bytes:
        ratios = [header.rows * header.columns * math.ceil(header.bits / 8) / stored_bytes]
    if ratios:
        dataset.LossyImageCompressionRatio = [f"{ratio:.6g}" for ratio in ratios]


def _as_mammogram(dataset: Dataset, source: Dataset) -> None:
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.PresentationIntentType = "FOR PRESENTATION"
    dataset.PresentationLUTShape = "IDENTITY"
    dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = "0", "1", "US"
    dataset.PixelIntensityRelationship, dataset.PixelIntensityRelationshipSign = "LOG", -1
    if "BurnedInAnnotation" not in dataset:  # It is required, and text may lie over the breast.
        dataset.BurnedInAnnotation = "YES"
    modifiers = [_concept(tags.MODIFIERS[name]) for name in tags.modifiers(source)]
    dataset.ViewCodeSequence[0].ViewModifierCodeSequence = modifiers
    dataset.AnatomicRegionSequence = [_code("SCT", "76752008", "Breast")]
    dataset.OrganExposed = "BREAST"
    dataset.PositionerType = "MAMMOGRAPHIC"
    magnification = tags.magnification(source)
    dataset.ImagerPixelSpacing = [f"{dataset.PixelSpacing[0] * magnification:.9g}"] * 2
    if magnification > 1:
        dataset.EstimatedRadiographicMagnificationFactor = f"{magnification:.9g}"
        dataset.PixelSpacingCalibrationType = "GEOMETRY"
        dataset.PixelSpacingCalibrationDescription = "Corrected for magnification"
    dataset.DetectorType = ""
    dataset.AcquisitionContextSequence = []


def _reference(sop_class: str, instance: str, whole: bool) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class, instance
    purpose = _code("DCM", "121322", "Source image for image processing operation")
    item.PurposeOfReferenceCodeSequence = [purpose]
    item.SpatialLocationsPreserved = "YES" if whole else "NO"
    return item


def _concept(code: tags.Code) -> Dataset:
    return _code("SCT", code.sct, code.meaning)


def _code(scheme: str, value: str, meaning: str) -> Dataset:
    item = Dataset()
    item.CodingSchemeDesignator, item.CodeValue, item.CodeMeaning = scheme, value, meaning
    return item


def _uid(level: str, name: str) -> str:
    """PS3.5 B.2: a UID made of 128 bits needs no registered root."""
    return f"2.25.{int(digest(level, name), 16)}"
