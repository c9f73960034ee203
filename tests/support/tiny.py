"""Files just large enough for a reader to index."""

import zlib

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, config, uid

SECONDARY_CAPTURE = uid.SecondaryCaptureImageStorage
FOR_PRESENTATION = uid.DigitalMammographyXRayImageStorageForPresentation


def pixels(like, shape, dtype):
    """Noise that is equal for equal `like`."""
    rng = np.random.default_rng(zlib.crc32(str(like).encode()))
    return rng.integers(0, np.iinfo(dtype).max, shape, dtype)


def picture(path, shape=(10, 6), like=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels(like or path, shape, np.uint8)).save(path)
    return path


def dicom(path, shape=(10, 6), bits=16, like=None, **tags):
    """A tag given as None is left out."""
    dataset = Dataset()
    dataset.set_pixel_data(pixels(like or path, shape, f"uint{bits}"), "MONOCHROME2", bits)
    tags = {"SOPClassUID": FOR_PRESENTATION, "Modality": "MG"} | tags
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.MediaStorageSOPClassUID = tags["SOPClassUID"] or "1.2.3.4"
    path.parent.mkdir(parents=True, exist_ok=True)
    with config.disable_value_validation():
        dataset.update({tag: value for tag, value in tags.items() if value is not None})
        dataset.save_as(path, enforce_file_format=True)
    return path


def table(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def reasons(domain):
    return {skip.file: skip.reason for skip in domain.skipped}


def notes(domain):
    return "\n".join(domain.notes)
