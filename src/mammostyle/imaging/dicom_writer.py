"""Write a synthetic image as DICOM, in a fresh dataset: nothing reaches it unless named here."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid

from mammostyle.atomic import atomic_path
from mammostyle.digest import digest
from mammostyle.imaging import tags
from mammostyle.imaging.header import PHANTOM_MARK, read_header, reading

# PS3.16 CID 4014.
_VIEWS = {
    "CC": ("399162004", "cranio-caudal"),
    "MLO": ("399368009", "medio-lateral oblique"),
    "ML": ("399260004", "medio-lateral"),
    "LM": ("399352003", "latero-medial"),
    "XCCL": ("399192008", "cranio-caudal exaggerated laterally"),
    "XCCM": ("399101009", "cranio-caudal exaggerated medially"),
}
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
    spacing_mm: float | None = None
    whole: bool = True
    cite_source: bool = True
    lossy: bool = False
    phantom: bool = False


def write_dicom(path: Path, pixels: NDArray[np.float32], derivation: Derivation) -> None:
    """Write `[H, W]` values in [0, 1] over 16 bits, atomically.

    The mammography class demands side, view, spacing and orientation. None is ever guessed: where
    one is unknown, the file is a Secondary Capture.
    """
    source = _source_values(derivation.source)
    levels = np.rint(np.clip(pixels, 0, 1) * 65535).astype(np.uint16)
    dataset = _common(derivation, int(levels.min()), int(levels.max()))
    if source.get("BurnedInAnnotation") in ("YES", "NO"):
        dataset.BurnedInAnnotation = source["BurnedInAnnotation"]
    orientation = source.get("PatientOrientation", "")
    oriented = derivation.whole and _ORIENTATION.fullmatch(orientation)
    dataset.PatientOrientation = orientation if oriented else ""
    if oriented and derivation.side and derivation.spacing_mm and derivation.view in _VIEWS:
        _as_mammogram(dataset, derivation.view, derivation.spacing_mm)
    else:
        _as_secondary_capture(dataset, derivation.spacing_mm)
    cited = [source.get(keyword, "") for keyword in ("SOPClassUID", "SOPInstanceUID")]
    if derivation.cite_source and all(map(_UID.fullmatch, cited)):
        dataset.SourceImageSequence = [_reference(cited[0], cited[1], derivation.whole)]
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(levels, "MONOCHROME2", 16, generate_instance_uid=False)
    with atomic_path(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)


def _source_values(path: Path) -> dict[str, str]:
    """The only attributes that are taken from the source file."""
    if read_header(path).format != "dicom":
        return {}
    keywords = ("SOPClassUID", "SOPInstanceUID", "PatientOrientation", "BurnedInAnnotation")
    with reading(path):
        source = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        return {keyword: tags.text(source, keyword) or "" for keyword in keywords}


def _common(derivation: Derivation, darkest: int, brightest: int) -> Dataset:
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
    dataset.ImageType = ["DERIVED", "SECONDARY", ""]
    dataset.SyntheticData = "YES"
    dataset.SeriesDescription = "SYNTHETIC"
    dataset.DerivationDescription = derivation.description
    if derivation.phantom:
        dataset.ImageComments = PHANTOM_MARK
    dataset.LossyImageCompression = "01" if derivation.lossy else "00"
    dataset.WindowCenter = (darkest + brightest + 1) / 2
    dataset.WindowWidth = brightest - darkest + 1
    return dataset


def _as_mammogram(dataset: Dataset, view: str, spacing_mm: float) -> None:
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.PresentationIntentType = "FOR PRESENTATION"
    dataset.PresentationLUTShape = "IDENTITY"
    dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = "0", "1", "US"
    dataset.PixelIntensityRelationship, dataset.PixelIntensityRelationshipSign = "LOG", -1
    if "BurnedInAnnotation" not in dataset:  # It is required, and text may lie over the breast.
        dataset.BurnedInAnnotation = "YES"
    dataset.ViewPosition = view
    dataset.ViewCodeSequence = [_code("SCT", *_VIEWS[view])]
    dataset.ViewCodeSequence[0].ViewModifierCodeSequence = []
    dataset.AnatomicRegionSequence = [_code("SCT", "76752008", "Breast")]
    dataset.OrganExposed = "BREAST"
    dataset.PositionerType = "MAMMOGRAPHIC"
    dataset.ImagerPixelSpacing = [f"{spacing_mm:.9g}"] * 2
    dataset.DetectorType = ""
    dataset.AcquisitionContextSequence = []


def _as_secondary_capture(dataset: Dataset, spacing_mm: float | None) -> None:
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.ConversionType = "SYN"
    if spacing_mm:
        dataset.PixelSpacing = [f"{spacing_mm:.9g}"] * 2


def _reference(sop_class: str, instance: str, whole: bool) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class, instance
    purpose = _code("DCM", "121322", "Source image for image processing operation")
    item.PurposeOfReferenceCodeSequence = [purpose]
    item.SpatialLocationsPreserved = "YES" if whole else "NO"
    return item


def _code(scheme: str, value: str, meaning: str) -> Dataset:
    item = Dataset()
    item.CodingSchemeDesignator, item.CodeValue, item.CodeMeaning = scheme, value, meaning
    return item


def _uid(level: str, name: str) -> str:
    """PS3.5 B.2: a UID made of 128 bits needs no registered root."""
    return f"2.25.{int(digest(level, name), 16)}"
