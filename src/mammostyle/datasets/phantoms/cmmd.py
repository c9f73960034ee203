"""Phantoms laid out as TCIA delivers CMMD, with descriptive folder names."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydicom import uid

from mammostyle.datasets.phantoms.cohort import Exposure, Person, examine
from mammostyle.datasets.phantoms.files import (
    Row,
    Tags,
    build_dataset,
    decimal_string,
    derive_uid,
    quantise,
    write_dicom,
    write_xlsx,
)

COLUMNS = "ID1,LeftRight,Age,number,abnormality,classification,subtype"
VIEW_CODES = {"CC": ("399162004", "cranio-caudal"), "MLO": ("399368009", "medio-lateral oblique")}
# The patients, by number, who carry a quirk.
ORIGINAL, SIXTEEN_BIT, MIRRORED, DUPLICATE = 1, 2, 3, 6
# Beyond the real ids, some of which the reader knows to be duplicates.
ID_OFFSET = 2000


def write_cmmd(root: Path, people: Iterable[Person], long_side: int) -> None:
    """Write the patients' images and the clinical table below `root`."""
    rows: list[Row] = []
    seen: dict[int, Person] = {}
    for person in people:
        seen[person.number] = person
        patient_id = f"D1-{ID_OFFSET + person.number}"
        imaged = person
        if person.number == DUPLICATE:
            patient_id, imaged = f"D2-{ID_OFFSET + person.number}", seen[ORIGINAL]
        study, series = derive_uid(person.seed, "study"), derive_uid(person.seed, "series")
        folder = root / "CMMD" / patient_id / f"07-18-2010-NA-NA-{study[-5:]}"
        folder /= f"1.000000-NA-{series[-5:]}"
        white = 65535 if person.number == SIXTEEN_BIT else 255
        for instance, exposure in enumerate(examine(imaged, "cmmd", long_side), start=1):
            if (person.number, instance) == (MIRRORED, 1):
                exposure = replace(exposure, pixels=exposure.pixels[:, ::-1])
            tags = _tags(exposure, white) | {
                "PatientID": patient_id,
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "SOPInstanceUID": derive_uid(person.seed, instance),
                "InstanceNumber": instance,
            }
            write_dicom(folder / f"1-{instance}.dcm", quantise(exposure.pixels, white), tags)
        # A breast without a biopsy has no row.
        for side, findings in imaged.breasts.items():
            if findings:
                abnormality = "both" if len(findings) > 1 else findings[0].kind
                label = "Malignant" if any(one.malignant for one in findings) else "Benign"
                subtype = "Luminal B" if patient_id.startswith("D2") else None
                age = 35 + imaged.seed % 40
                rows.append((patient_id, side, age, 2, abnormality, label, subtype))
    write_xlsx(root / "CMMD_clinicaldata_revision.xlsx", COLUMNS, rows)


def _tags(exposure: Exposure, white: int) -> Tags:
    code, meaning = VIEW_CODES[exposure.view]
    view = {"CodeValue": code, "CodingSchemeDesignator": "SCT", "CodeMeaning": meaning}
    return {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
        "ImageType": ["DERIVED", "PRIMARY"],
        "PresentationIntentType": "FOR PRESENTATION",
        "Manufacturer": "",
        "ImageLaterality": exposure.side,
        "ViewCodeSequence": [build_dataset(view)],
        "ImagerPixelSpacing": [decimal_string(exposure.anatomy.spacing_mm)] * 2,
        "PresentationLUTShape": "IDENTITY",
        "VOILUTFunction": "SIGMOID",
        "WindowCenter": (white + 1) // 2,
        "WindowWidth": white + 1,
    }
