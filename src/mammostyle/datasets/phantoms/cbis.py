"""Phantoms laid out as TCIA delivers CBIS-DDSM, with descriptive folder names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from scipy import ndimage

from mammostyle.datasets.phantoms.anatomy import DENSITIES
from mammostyle.datasets.phantoms.cohort import Exposure, Person, examine
from mammostyle.datasets.phantoms.files import (
    Row,
    Tags,
    decimal_string,
    derive_uid,
    quantise,
    write_csv,
    write_dicom,
)
from mammostyle.datasets.phantoms.film import scan_film
from mammostyle.datasets.phantoms.lesions import Lesion

COLUMNS = (
    "patient_id,{},left or right breast,image view,abnormality id,abnormality type,{},"
    "assessment,pathology,subtlety,image file path,cropped image file path,ROI mask file path"
)
OWN_COLUMNS = {
    "Mass": ("breast_density", "mass shape,mass margins"),
    "Calc": ("breast density", "calc type,calc distribution"),
}
DESCRIPTORS = {
    ("mass", False): ("OVAL", "CIRCUMSCRIBED"),
    ("mass", True): ("IRREGULAR", "SPICULATED"),
    ("calcification", False): ("COARSE", "CLUSTERED"),
    ("calcification", True): ("PLEOMORPHIC", "CLUSTERED"),
}
SPLITS = {"Training": "train", "Test": "test"}
SIDE_NAMES = {"L": "LEFT", "R": "RIGHT"}
# The patients, by number, who carry a quirk.
RESIZED_MASK, IN_BOTH_SPLITS = 1, 2


@dataclass(frozen=True)
class _Case:
    """One film, filed under one kind of lesion. A film with both kinds is filed twice."""

    person: Person
    exposure: Exposure
    lesion: Lesion

    @property
    def table(self) -> tuple[str, str]:
        kind = "Mass" if self.lesion.kind == "mass" else "Calc"
        test = self.person.number % 4 == 1 or (self.person.number, kind) == (IN_BOTH_SPLITS, "Calc")
        return kind, "Test" if test else "Training"

    @property
    def patient_id(self) -> str:
        return f"P_{self.person.number:05d}"


def write_cbis(root: Path, people: Iterable[Person], long_side: int) -> None:
    """Write the patients' films, lesion files and case tables below `root`."""
    tables: dict[tuple[str, str], list[Row]] = {key: [] for key in product(OWN_COLUMNS, SPLITS)}
    for person in people:
        for exposure in examine(person, "cbis", long_side):
            for lesion in exposure.anatomy.lesions:
                case = _Case(person, exposure, lesion)
                tables[case.table].append((*_describe(case), *_write_case(root, case)))
    for (kind, split), rows in tables.items():
        name = f"{kind.lower()}_case_description_{SPLITS[split]}_set.csv"
        if rows:  # An empty table is read as a broken download.
            write_csv(root / name, COLUMNS.format(*OWN_COLUMNS[kind]), rows)


def _describe(case: _Case) -> Row:
    exposure, lesion = case.exposure, case.lesion
    benign = "BENIGN_WITHOUT_CALLBACK" if case.person.number % 6 == 0 else "BENIGN"
    return (
        case.patient_id,
        1 + DENSITIES.index(exposure.anatomy.density),
        SIDE_NAMES[exposure.side],
        exposure.view,
        1,
        lesion.kind,
        *DESCRIPTORS[lesion.kind, lesion.malignant],
        *((5, "MALIGNANT") if lesion.malignant else (2, benign)),
        5,
    )


def _write_case(root: Path, case: _Case) -> Row:
    """Write the film, the crop and the mask, and return their paths as the tables give them."""
    film = quantise(scan_film(case.exposure), 65535)
    x, y, width, height = case.lesion.box
    crop = film[y : y + height, x : x + width]
    mask = case.lesion.mask.astype(np.uint8) * np.uint8(255)
    if case.person.number == RESIZED_MASK:
        mask = ndimage.zoom(mask, 0.97, order=0, mode="nearest", grid_mode=True)
    film_series = _write_series(root, case, "", "full mammogram images", [film])
    # Nothing but the pixels tells a crop from a mask: their order varies, the table's does not.
    pair = [crop, mask] if case.exposure.view == "CC" else [mask, crop]
    lesion_series = _write_series(root, case, "_1", "ROI mask images", pair)
    return (
        f"{film_series}/000000.dcm",
        f"{lesion_series}/000000.dcm",
        f"{lesion_series}/000001.dcm\n",
    )


def _write_series(
    root: Path,
    case: _Case,
    suffix: str,
    description: str,
    images: Sequence[NDArray[np.unsignedinteger[Any]]],
) -> str:
    """Return `subject/study/series`, which is the tables' name for the folder but not its own."""
    exposure = case.exposure
    side = SIDE_NAMES[exposure.side]
    name = f"{case.patient_id}_{side}_{exposure.view}{suffix}"
    subject = f"{'-'.join(case.table)}_{name}"
    study, series = (derive_uid(exposure.seed, subject, level) for level in ("study", "series"))
    tags: Tags = {
        "SOPClassUID": uid.SecondaryCaptureImageStorage,
        "ConversionType": "WSD",
        "StudyInstanceUID": study,
        "SeriesInstanceUID": series,
        "PatientOrientation": exposure.view,
        # Real films state no spacing, but theirs would be far from a phantom's.
        "PixelSpacing": [decimal_string(exposure.anatomy.spacing_mm)] * 2,
    }
    if case.table == ("Calc", "Test"):
        tags |= {"PatientID": f"{name}.dcm", "BodyPartExamined": f"{side.title()} Breast"}
    else:
        tags |= {
            "PatientID": subject,
            "BodyPartExamined": "BREAST",
            "Laterality": exposure.side,
            "SeriesDescription": description,
        }
    folder = root / "CBIS-DDSM" / subject / f"07-20-2016-DDSM-NA-{study[-5:]}"
    folder /= f"1.000000-{description}-{series[-5:]}"
    for instance, stored in enumerate(images, start=1):
        own = tags | {"SOPInstanceUID": derive_uid(series, instance), "InstanceNumber": instance}
        write_dicom(folder / f"1-{instance}.dcm", stored, own, uid.ImplicitVRLittleEndian)
    return f"{subject}/{study}/{series}"
