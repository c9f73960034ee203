"""Small images and DICOM files for the imaging tests."""

import io
import struct

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def noise(bits=12, shape=(48, 40), seed=0):
    dtype = np.uint8 if bits <= 8 else np.uint16
    return np.random.default_rng(seed).integers(0, 2**bits, shape, dtype=dtype)


def half_disc(shape=(400, 300), radius=150):
    rows, columns = np.indices(shape)
    return np.hypot(rows - shape[0] / 2, columns) < radius


def png(path, values):
    Image.fromarray(values).save(path, format="PNG")
    return path


def jpeg(values, **options):
    stream = io.BytesIO()
    Image.fromarray(values).save(stream, format="JPEG", quality=95, **options)
    return stream.getvalue()


def lossless_jpeg(values, bits):
    """ITU-T T.81 annex H with predictor 1, and a five-bit code for each size of difference."""
    values = values.astype(int)
    predicted = np.roll(values, 1, axis=1)
    predicted[:, 0] = [2 ** (bits - 1), *values[:-1, 0]]
    code = ""
    for difference in (values - predicted).ravel().tolist():
        size = abs(difference).bit_length()
        extra = difference if difference > 0 else difference + 2**size - 1
        code += f"{size:05b}" + (f"{extra:0{size}b}" if size else "")
    code += "1" * (-len(code) % 8)
    scan = int(code, 2).to_bytes(len(code) // 8).replace(b"\xff", b"\xff\0")
    frame = b"\xff\xc3" + struct.pack(">HBHH", 11, bits, *values.shape) + b"\1\1\x11\0"
    table = b"\xff\xc4\0\x24\0" + bytes([0] * 4 + [17] + [0] * 11) + bytes(range(17))
    return b"\xff\xd8" + frame + table + b"\xff\xda\0\x08\1\1\0\1\0\0" + scan + b"\xff\xd9"


def dicom(path, values, *, bits=None, syntax=uid.ExplicitVRLittleEndian, stream=None, **tags):
    dataset = item(SOPClassUID="1.2.840.10008.5.1.4.1.1.1.2", SOPInstanceUID="1.2.3")
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(values, "MONOCHROME2", bits or 8 * values.itemsize)
    if stream is not None:
        dataset.PixelData = encapsulate([stream])
        dataset["PixelData"].VR = "OB"
    elif syntax.is_compressed:
        dataset.compress(syntax, values)
    elif not syntax.is_little_endian:
        dataset.PixelData = values.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


def typed(*values):
    return {"ImageType": ["DERIVED", "PRIMARY", *values]}


def modified(code):
    view = item(CodeValue="399162004", ViewModifierCodeSequence=[item(CodeValue=code)])
    return {"ViewCodeSequence": [view]}


# The tags of one image of each special kind.
SPECIAL = {
    "specimen": {"ViewPosition": "SPECIMEN"},
    "stereotactic": typed("STEREO_MINUS"),
    "contrast": typed("PRE_CONTRAST", "ADDITION"),
    "projection": typed("TOMO_PROJ"),
    "spot": {"EstimatedRadiographicMagnificationFactor": 1.5},
    "implant": {"BreastImplantPresent": "YES"},
    "synthetic_2d": typed("TOMOSYNTHESIS", "GENERATED_2D"),
    "slice": typed("TOMOSYNTHESIS", "NONE"),
}
