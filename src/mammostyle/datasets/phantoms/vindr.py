"""Phantoms laid out as PhysioNet delivers VinDr-Mammo."""

from collections.abc import Iterable
from pathlib import Path

from mammostyle.datasets.phantoms.cohort import Exposure, Person, derive_seed, examine
from mammostyle.datasets.phantoms.files import (
    Row,
    Tags,
    decimal_string,
    quantise,
    write_csv,
    write_dicom,
)
from mammostyle.datasets.phantoms.lesions import Lesion

IMAGE_COLUMNS = (
    "study_id,series_id,image_id,laterality,view_position,height,width,breast_birads,breast_density"
)
FINDING_COLUMNS = "finding_categories,finding_birads,xmin,ymin,xmax,ymax"
METADATA_COLUMNS = (
    "SOP Instance UID,Series Instance UID,SOP Instance UID,View Position,Image Laterality,"
    "Rows,Columns,Manufacturer,Manufacturer's Model Name"
)
CATEGORIES = {"mass": "Mass", "calcification": "Suspicious Calcification"}
MANUFACTURER, MODEL = "Phantom", "vdm"
INVERTED_PADDING = 10000


def write_vindr(root: Path, people: Iterable[Person], long_side: int) -> None:
    """Write the patients' images and the annotation and metadata tables below `root`."""
    breasts: list[Row] = []
    findings: list[Row] = []
    metadata: list[Row] = []
    for person in people:
        study, series = _hexadecimal(person.seed, "study"), _hexadecimal(person.seed, "series")
        split = "test" if person.number % 5 == 1 else "training"
        for exposure in examine(person, "vdm", long_side):
            image = _hexadecimal(exposure.seed)
            _write_image(root, exposure, person.number, (study, series, image))
            side, view, shape = exposure.side, exposure.view, exposure.pixels.shape
            lesions = exposure.anatomy.lesions
            birads = max(map(_birads, lesions), default="BI-RADS 1")
            density = f"DENSITY {exposure.anatomy.density}"
            row = (study, series, image, side, view, *shape, birads, density)
            breasts.append((*row, split))
            cells = [_finding(lesion) for lesion in lesions] or [(["No Finding"], *[""] * 5)]
            findings += [(*row, *finding, split) for finding in cells]
            metadata.append((image, series, image, view, side, *shape, MANUFACTURER, MODEL))
    write_csv(root / "breast-level_annotations.csv", f"{IMAGE_COLUMNS},split", breasts)
    write_csv(
        root / "finding_annotations.csv", f"{IMAGE_COLUMNS},{FINDING_COLUMNS},split", findings
    )
    write_csv(root / "metadata.csv", METADATA_COLUMNS, metadata)


def _write_image(root: Path, exposure: Exposure, number: int, uids: tuple[str, str, str]) -> None:
    study, series, image = uids
    tags: Tags = {
        "StudyInstanceUID": study,
        "SeriesInstanceUID": series,
        "SOPInstanceUID": image,
        "Manufacturer": MANUFACTURER,
        "ManufacturerModelName": MODEL,
        "PresentationIntentType": "FOR PRESENTATION",
        "ImageLaterality": exposure.side,
        "ViewPosition": exposure.view,
        "ImagerPixelSpacing": [decimal_string(exposure.anatomy.spacing_mm)] * 2,
        "BitsStored": 12,
        "HighBit": 11,
        "PresentationLUTShape": "IDENTITY",
        "PixelPaddingValue": 0,
        "WindowCenter": 2048,
        "WindowWidth": 4096,
    }
    stored = quantise(exposure.pixels, 4095)
    if number % 5 == 2:
        stored = quantise(1 - exposure.pixels, INVERTED_PADDING)
        tags |= {
            "PhotometricInterpretation": "MONOCHROME1",
            "PresentationLUTShape": "INVERSE",
            "BitsStored": 14,
            "HighBit": 13,
            "PixelPaddingValue": INVERTED_PADDING,
            "WindowCenter": INVERTED_PADDING // 2,
            "WindowWidth": INVERTED_PADDING,
        }
    elif number % 10 == 3:
        tags |= {
            "PixelPaddingRangeLimit": 20,
            "WindowCenter": [2048, 1900, 2200, 2048, 2048],
            "WindowWidth": [4096, 3600, 3600, 3000, 2400],
        }
    write_dicom(root / "images" / study / f"{image}.dicom", stored, tags)


def _finding(lesion: Lesion) -> Row:
    x, y, width, height = map(float, lesion.box)
    return [CATEGORIES[lesion.kind]], _birads(lesion), x, y, x + width, y + height


def _birads(lesion: Lesion) -> str:
    return "BI-RADS 5" if lesion.malignant else "BI-RADS 3"


def _hexadecimal(*parts: object) -> str:
    return f"{derive_seed(*parts):032x}"
