"""DICOM files and label tables whose bytes depend on nothing but their content."""

import csv
import io
import zipfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from openpyxl import Workbook
from openpyxl.writer.excel import ExcelWriter
from pydicom import DataElement, Dataset, FileMetaDataset, config, datadict, dcmwrite, uid

from mammostyle.datasets.phantoms.cohort import derive_seed
from mammostyle.imaging.header import PHANTOM_MARK

Tags = dict[str, object]
Row = Sequence[object]


def derive_uid(*parts: object) -> str:
    """A DICOM UID that depends only on `parts`."""
    return f"2.25.{derive_seed(*parts)}"


def quantise(pixels: NDArray[np.floating[Any]], white: int) -> NDArray[np.unsignedinteger[Any]]:
    """Map [0, 1] to 0..`white`, in 8 bits if they suffice and otherwise in 16."""
    return np.asarray(np.rint(pixels * white), dtype=np.uint8 if white < 256 else np.uint16)


def decimal_string(value: float) -> str:
    """A number as text, within the 16 characters that DICOM allows a decimal."""
    return f"{value:.9g}"


def write_dicom(
    path: Path,
    stored: NDArray[np.unsignedinteger[Any]],
    tags: Mapping[str, object],
    transfer_syntax: uid.UID = uid.ExplicitVRLittleEndian,
) -> None:
    """Write a grey image, marked as a phantom. `tags` maps keywords to values."""
    bits = 8 * stored.itemsize
    header = {
        "Modality": "MG",
        "ImageComments": PHANTOM_MARK,
        "Rows": stored.shape[0],
        "Columns": stored.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "PixelRepresentation": 0,
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        **tags,
    }
    meta = {
        "MediaStorageSOPClassUID": tags.get("SOPClassUID", "1.2.3.4"),
        "MediaStorageSOPInstanceUID": tags["SOPInstanceUID"],
        "TransferSyntaxUID": transfer_syntax,
    }
    dataset = build_dataset(header)
    dataset.add_new("PixelData", "OB" if bits == 8 else "OW", stored.tobytes())
    dataset.file_meta = FileMetaDataset(build_dataset(meta))
    path.parent.mkdir(parents=True, exist_ok=True)
    # VinDr-Mammo's hexadecimal UIDs break the standard, on purpose.
    with config.disable_value_validation():
        dcmwrite(path, dataset, enforce_file_format=True)


def build_dataset(tags: Mapping[str, object]) -> Dataset:
    """A DICOM dataset from keywords and values, which are not validated."""
    dataset = Dataset()
    for keyword, value in tags.items():
        # Of "US or SS", unsigned pixels take the first.
        representation = datadict.dictionary_VR(keyword)[:2]
        dataset.add(DataElement(keyword, representation, value, validation_mode=config.IGNORE))
    return dataset


def write_csv(path: Path, columns: str, rows: Sequence[Row]) -> None:
    """Write `rows` under the comma-separated headings in `columns`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns.split(","), *rows])


def write_xlsx(path: Path, columns: str, rows: Sequence[Row]) -> None:
    """As `write_csv`, but a workbook without time stamps."""
    workbook = Workbook()
    for row in [columns.split(","), *rows]:
        workbook.worksheets[0].append(list(row))
    # `Workbook.save` stamps the time on the workbook, and `zipfile` on each of its parts.
    workbook.properties.created = workbook.properties.modified = datetime(2000, 1, 1)
    stamped = io.BytesIO()
    ExcelWriter(workbook, zipfile.ZipFile(stamped, "w")).save()
    with zipfile.ZipFile(stamped) as parts, zipfile.ZipFile(path, "w") as timeless:
        for name in parts.namelist():
            timeless.writestr(zipfile.ZipInfo(name), parts.read(name))
