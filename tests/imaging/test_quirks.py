"""Files that bend the standard, and that DCMTK or GDCM read to the pixels of the plain file."""

import imagecodecs
import numpy as np
import openjpeg
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

from mammostyle.imaging.header import UnusableImage, read_header
from mammostyle.imaging.read import read_mammogram
from tests.imaging.files import dicom, item, jpeg, lossless_jpeg, noise

SCAN = b"\xff\xda"
JPEG_12 = bytes(imagecodecs.jpeg8_encode(noise(), level=95, bitspersample=12))
STREAMS = {
    "file": (8, None, jpeg(noise(8))),
    "baseline": (8, uid.JPEGBaseline8Bit, jpeg(noise(8))),
    "progressive": (8, uid.UID("1.2.840.10008.1.2.4.55"), jpeg(noise(8), progressive=True)),
    "extended": (12, uid.JPEGExtended12Bit, JPEG_12),
    "lossless": (12, uid.JPEGLosslessSV1, lossless_jpeg(noise(), 12)),
}


def changed(stream, mark, offset, value):
    place = stream.index(mark) + offset
    return stream[:place] + bytes([value]) + stream[place + 1 :]


QUIRKS = {
    "spectral end": lambda stream: changed(stream, SCAN, 8, 7),
    "approximation": lambda stream: changed(stream, SCAN, 9, 0x10),
    "JFIF version": lambda stream: stream.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "bytes between segments": lambda stream: stream.replace(b"\xff\xc4", b"\0\0\0\xff\xc4", 1),
    "fill bytes": lambda stream: stream.replace(SCAN, b"\xff\xff" + SCAN, 1),
    "zeros before the end": lambda stream: stream[:-2] + bytes(16) + stream[-2:],
    "bytes after the end": lambda stream: stream + 40 * b"pad ",
}


def saved(path, kind, change=lambda stream: stream):
    bits, syntax, stream = STREAMS[kind]
    if syntax:
        return dicom(path, noise(bits), bits=bits, syntax=syntax, stream=change(stream))
    path.write_bytes(change(stream))
    return path


@pytest.mark.parametrize("kind", ["file", "baseline", "extended", "lossless"])
@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_quirk_in_a_jpeg_header_changes_no_pixel_and_hides_no_damage(tmp_path, kind, quirk):
    path, change = tmp_path / "a", QUIRKS[quirk]
    plain = read_mammogram(saved(path, kind)).pixels
    assert_array_equal(read_mammogram(saved(path, kind, change)).pixels, plain)
    if kind in ("file", "baseline"):  # Each refusal by GDCM costs a new process.
        with pytest.raises(UnusableImage, match="damaged"):
            read_mammogram(saved(path, kind, lambda stream: change(stream[:900] + b"\xff\xd9")))


def test_progressive_jpeg_in_its_retired_syntax(tmp_path):
    image = read_mammogram(saved(tmp_path / "a", "progressive"))
    assert image.header.lossy
    assert_allclose(image.pixels, noise(8) / 255, atol=0.05)


@pytest.mark.parametrize(
    ("shift", "tags"),
    [
        (4, {"HighBit": 15}),
        (2, {"HighBit": 13}),
        (0, {"HighBit": 15}),
        (0, {"SamplesPerPixel": None, "PixelRepresentation": None, "HighBit": None}),
    ],
)
def test_unusual_pixel_attributes(tmp_path, shift, tags):
    path = dicom(tmp_path / "a", noise(), bits=12, PixelData=(noise() << shift).tobytes(), **tags)
    assert_allclose(read_mammogram(path).pixels, noise() / 4095, atol=1e-7)


def test_12_bit_lossy_jpeg(tmp_path):
    image = read_mammogram(saved(tmp_path / "a", "extended"))
    assert image.header.lossy
    assert_allclose(image.pixels * 4095, imagecodecs.jpeg8_decode(JPEG_12), atol=1e-3)
    with pytest.raises(UnusableImage, match="damaged"):
        read_mammogram(saved(tmp_path / "a", "extended", lambda x: x[:2000] + b"\xff\xd9"))


@pytest.mark.parametrize("after", [b"", b"\xfc\xff\xfc\xffOB\0\0\2\0\0\0\0\0"])
@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_pixels_of_defined_length(tmp_path, syntax, after):
    values, element = noise().repeat(2, axis=0), b"\xe0\x7f\x10\0OB\0\0"
    path = dicom(tmp_path / "a", values, bits=12, syntax=syntax)
    plain = read_header(path)
    head, body = path.read_bytes()[:-8].split(element + b"\xff" * 4)
    path.write_bytes(head + element + len(body).to_bytes(4, "little") + body + after)
    assert read_header(path) == plain
    assert_allclose(read_mammogram(path).pixels, values / 4095, atol=1e-7)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UnusableImage, match="truncated"):
        read_header(path)


@pytest.mark.parametrize("container", [0, 1])
@pytest.mark.parametrize("ratios", [None, [10]])
def test_the_wavelet_says_whether_jpeg_2000_is_lossy(tmp_path, ratios, container):
    stream = openjpeg.encode(noise(), 12, compression_ratios=ratios, codec_format=container)
    path = dicom(tmp_path / "a", noise(), bits=12, syntax=uid.JPEG2000, stream=stream)
    assert read_header(path).lossy == bool(ratios)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize("sequence", ["ModalityLUTSequence", "VOILUTSequence"])
@pytest.mark.parametrize(
    ("declared", "top", "white", "dtype"),
    [
        (12, 4095, 4095, "<u2"),
        (12, 1500, 4095, "<u2"),
        (16, 4095, 4095, "<u2"),
        (16, 16000, 16383, "<u2"),
        (8, 4095, 4095, "<u2"),
        (8, 255, 255, "<u2"),
        (8, 255, 255, "u1"),
        (0, 1023, 1023, "<u2"),
    ],
)
def test_tables_of_any_depth(tmp_path, syntax, sequence, declared, top, white, dtype):
    entries = np.rint(top * np.linspace(0, 1, 4096) ** 0.7).astype(dtype)
    table = item(LUTDescriptor=[4096, 0, declared])
    table.add_new("LUTData", "OW", entries.tobytes())
    path = dicom(tmp_path / "a", noise(), bits=12, syntax=syntax, **{sequence: [table]})
    assert_allclose(read_mammogram(path, window="auto").pixels, entries[noise()] / white, atol=1e-6)


def test_a_table_may_begin_below_zero_and_be_big_endian(tmp_path):
    table = item()
    table.add_new("LUTDescriptor", "US", [3, 65535, 16])
    table.add_new("LUTData", "OW", np.array([1, 300, 65535], ">u2").tobytes())
    values = np.array([[-5, -1, 0, 1]], np.int16)
    path = dicom(tmp_path / "a", values, syntax=uid.ExplicitVRBigEndian, VOILUTSequence=[table])
    assert_allclose(read_mammogram(path, window="auto").pixels * 65535, [[1, 1, 300, 65535]], 1e-6)


@pytest.mark.parametrize("white", [100, 255, 4095, 65535])
@pytest.mark.parametrize("kind", [b"P2", b"P5"])
def test_pgm(tmp_path, kind, white):
    path, values = tmp_path / "mdb001", noise(16).astype(int) % (white + 1)
    text = " ".join(map(str, values.ravel())).encode()
    binary = values.astype("u1" if white < 256 else ">u2").tobytes()
    whole = b"%s\n# 2 views\n40 48\n%d\n%s" % (kind, white, text if kind == b"P2" else binary)
    path.write_bytes(whole)
    assert_allclose(read_mammogram(path).pixels, values / white, atol=1e-7)
    for length in (8, len(whole) - 20):
        path.write_bytes(whole[:length])
        with pytest.raises(UnusableImage, match="truncated"):
            read_mammogram(path)
