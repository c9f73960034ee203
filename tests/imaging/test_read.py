import multiprocessing
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import jpeg_ls
import numpy as np
import openjpeg
import pydicom
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_voi_lut

from mammostyle.errors import UserError
from mammostyle.imaging import isolated
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.read import read_lesion_mask, read_mammogram
from mammostyle.imaging.write import write_png
from tests.imaging.files import dicom, item, jpeg, lossless_jpeg, noise, png

LOSSLESS_JPEG = [uid.JPEGLossless, uid.JPEGLosslessSV1]
OTHER_CODECS = [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless]


@pytest.mark.parametrize("bits", [8, 12])
@pytest.mark.parametrize("syntax", uid.UncompressedTransferSyntaxes + OTHER_CODECS + LOSSLESS_JPEG)
def test_lossless_syntaxes_give_the_stored_values(tmp_path, syntax, bits):
    values = noise(bits).repeat(2, axis=0)
    stream = lossless_jpeg(values, bits) if syntax in LOSSLESS_JPEG else None
    image = read_mammogram(dicom(tmp_path / "a", values, bits=bits, syntax=syntax, stream=stream))
    assert image.pixels.dtype == np.float32
    assert_allclose(image.pixels, values / (2**bits - 1), atol=1e-7)


def test_baseline_jpeg_in_dicom(tmp_path):
    path = dicom(tmp_path / "a", noise(8), syntax=uid.JPEGBaseline8Bit, stream=jpeg(noise(8)))
    image = read_mammogram(path)
    assert image.header.lossy
    assert_allclose(image.pixels, noise(8) / 255, atol=0.05)


@pytest.mark.parametrize("kept", [20, 2000])
def test_jpeg_that_is_cut_but_closed_gives_no_pixels(tmp_path, kept):
    stream = lossless_jpeg(noise(), 12)[:kept] + b"\xff\xd9"
    path = dicom(tmp_path / "a", noise(), bits=12, syntax=uid.JPEGLosslessSV1, stream=stream)
    with pytest.raises(UnusableImage, match="damaged"):
        read_mammogram(path)


def lossless_jpeg_file(path, values, kept=None):
    stream = lossless_jpeg(values, 12)
    stream = stream[:kept] + b"\xff\xd9" if kept else stream
    return dicom(path, values, bits=12, syntax=uid.JPEGLosslessSV1, stream=stream)


def test_the_jpeg_worker_is_kept_until_it_dies(tmp_path):
    path = lossless_jpeg_file(tmp_path / "a", noise())
    read_mammogram(path)
    worker = isolated._idle[os.getpid()][-1]
    read_mammogram(path)
    assert isolated._idle[os.getpid()][-1] is worker
    worker.process.kill()
    worker.process.wait()
    assert_allclose(read_mammogram(path).pixels, noise() / 4095, atol=1e-7)


def test_jpeg_damage_is_blamed_on_its_own_file_in_threads_of_a_forked_daemon(tmp_path):
    images = [np.roll(noise(), n) for n in range(6)]
    paths = [
        lossless_jpeg_file(tmp_path / str(n), image, {1: 20, 3: 2000}.get(n))
        for n, image in enumerate(images)
    ]

    def check():
        with ThreadPoolExecutor(2) as pool:
            for n, read in enumerate([pool.submit(read_mammogram, path) for path in paths]):
                if n in (1, 3):
                    assert isinstance(read.exception(), UnusableImage)
                else:
                    assert_allclose(read.result().pixels, images[n] / 4095, atol=1e-7)

    read_mammogram(paths[0])  # The child inherits an idle worker, as a DataLoader's would.
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert_allclose(read_mammogram(paths[0]).pixels, images[0] / 4095, atol=1e-7)


@pytest.mark.parametrize("syntax", [None, uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit])
@pytest.mark.parametrize("kept", [0.5, 0.99])
def test_lossy_jpeg_that_is_cut_but_closed_gives_no_pixels(tmp_path, syntax, kept):
    path, whole = tmp_path / "a", jpeg(noise(8))
    stream = whole[: int(kept * len(whole))] + b"\xff\xd9"
    if syntax:
        dicom(path, noise(8), syntax=syntax, stream=stream)
    else:
        path.write_bytes(stream)
    with pytest.raises(UnusableImage, match="ends early"):
        read_mammogram(path)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("option", ["optimize", "progressive", "restart_marker_rows"])
def test_a_whole_jpeg_is_read_however_saved(tmp_path, mode, option):
    path = tmp_path / "a.jpg"
    Image.fromarray(noise(8)).convert(mode).save(path, quality=95, **{option: 1})
    path.write_bytes(path.read_bytes() + b"trailing bytes")
    assert_allclose(read_mammogram(path).pixels, noise(8) / 255, atol=0.05)


def test_near_lossless_jpeg_ls_stays_within_its_bound(tmp_path):
    values = noise(10) + 1000
    stream = bytes(jpeg_ls.encode_array(values, lossy_error=3))
    image = read_mammogram(
        dicom(tmp_path / "a", values, syntax=uid.JPEGLSNearLossless, stream=stream)
    )
    assert image.header.lossy
    assert np.abs(np.rint(image.pixels * 65535) - values).max() == 3


def test_lossy_jpeg_2000(tmp_path):
    rows, columns = np.indices((96, 80))
    values = (20 * rows + 10 * columns + noise(5, rows.shape)).astype(np.uint16)
    stream = openjpeg.encode(values, bits_stored=12, compression_ratios=[10])
    tags = {"syntax": uid.JPEG2000, "stream": stream, "LossyImageCompression": "01"}
    image = read_mammogram(dicom(tmp_path / "a", values, bits=12, **tags))
    assert image.header.lossy
    assert 1 < np.abs(image.pixels * 4095 - values).mean() < 16  # Half the noise's range.


def test_modality_lut_is_applied_and_clamps_at_its_ends(tmp_path):
    table = item(LUTDescriptor=[3, 10, 16], ModalityLUTType="US")
    table.add_new("LUTData", "US", [100, 5000, 65535])
    values = np.array([[0, 10, 11, 12, 255]], np.uint8)
    image = read_mammogram(dicom(tmp_path / "a", values, ModalityLUTSequence=[table]))
    assert_allclose(image.pixels * 65535, [[100, 100, 5000, 65535, 65535]], rtol=1e-6)


def test_a_window_sees_rescaled_values(tmp_path):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -100, "WindowCenter": 100.5, "WindowWidth": 201}
    path = dicom(tmp_path / "a", np.array([[0, 50, 100, 150, 255]], np.uint8), **tags)
    assert_allclose(read_mammogram(path).pixels * 255, [[0, 50, 100, 150, 255]], atol=1e-4)
    assert_allclose(read_mammogram(path, window=0).pixels, [[0, 0, 0.5, 1, 1]], atol=1e-6)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("dtype", "values"),
    [("f4", [0, 0.2, 1]), ("i1", [-128, -77, 127]), ("i2", [-32768, -19661, 32767])],
)
def test_float_and_signed_tiff(tmp_path, dtype, values, byteorder):
    tifffile.imwrite(tmp_path / "a.tif", np.array([values], dtype), byteorder=byteorder)
    assert_allclose(read_mammogram(tmp_path / "a.tif").pixels, [[0, 0.2, 1]], atol=1e-7)


@pytest.mark.parametrize("value", [-0.1, 255, np.nan])
def test_float_tiff_outside_the_unit_range_is_refused(tmp_path, value):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0.5, value]], np.float32))
    with pytest.raises(UnusableImage, match="outside"):
        read_mammogram(tmp_path / "a.tif")


def test_monochrome1_with_inverse_is_inverted_once(tmp_path):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}
    image = read_mammogram(dicom(tmp_path / "a", 4095 - noise(), bits=12, **tags))
    twin = read_mammogram(dicom(tmp_path / "b", noise(), bits=12))
    assert_allclose(image.pixels, twin.pixels, atol=1e-7)


def test_padding_range_and_signed_values(tmp_path):
    values = np.array([[-2048, -2000, 0, 2047]], np.int16)
    tags = {"PixelPaddingValue": -2048, "PixelPaddingRangeLimit": -2000}
    image = read_mammogram(dicom(tmp_path / "a", values, bits=12, **tags))
    assert image.padding.tolist() == [[True, True, False, False]]
    assert_allclose(image.pixels, [[0, 0, 2048 / 4095, 1]])


RECTANGLE = {
    "ShutterLeftVerticalEdge": 2,
    "ShutterRightVerticalEdge": 5,
    "ShutterUpperHorizontalEdge": 1,
    "ShutterLowerHorizontalEdge": 2,
}
CIRCLE = {"CenterOfCircularShutter": [2, 4], "RadiusOfCircularShutter": 1}
TRIANGLE = {"VerticesOfThePolygonalShutter": [1, 2, 1, 4, 3, 2]}


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("shape", "tags", "shown"),
    [
        ("RECTANGULAR", RECTANGLE, ".####. .####. ......"),
        ("CIRCULAR", CIRCLE, "...#.. ..###. ...#.."),
        ("POLYGONAL", TRIANGLE, ".###.. .##... .#...."),
        (["RECTANGULAR", "CIRCULAR"], RECTANGLE | CIRCLE, "...#.. ..###. ......"),
        ("RECTANGULAR", dict.fromkeys(RECTANGLE, 0), "###### ###### ######"),
        ("CIRCULAR", RECTANGLE, "###### ###### ######"),
    ],
)
def test_what_a_shutter_hides_is_padding(tmp_path, shape, tags, shown, photometric):
    tags = tags | {"ShutterShape": shape, "PhotometricInterpretation": photometric}
    image = read_mammogram(dicom(tmp_path / "a", np.full((3, 6), 100, np.uint8), **tags))
    shown = np.array([list(row) for row in shown.split()]) == "#"
    assert_array_equal(image.padding, ~shown)
    assert_array_equal(image.pixels > 0, shown)


def test_cmmd_sigmoid_is_applied_only_on_request(tmp_path):
    tags = {"WindowCenter": 128, "WindowWidth": 256, "VOILUTFunction": "SIGMOID"}
    path = dicom(tmp_path / "a", np.array([[0, 128, 255]], np.uint8), **tags)
    assert_allclose(read_mammogram(path).pixels * 255, [[0, 128, 255]], atol=1e-4)
    windowed = read_mammogram(path, window="auto").pixels
    assert_allclose(windowed * 255, [[30.4, 127.5, 224.2]], atol=0.05)


def test_window_choice_is_selectable_and_recorded(tmp_path):
    table = item(LUTDescriptor=[256, 0, 16])
    table.add_new("LUTData", "US", [level**2 for level in range(256)])
    windows = {"WindowCenter": [100, 150], "WindowWidth": [50, 80]}
    path = dicom(tmp_path / "a", noise(8), VOILUTSequence=[table], **windows)
    image = read_mammogram(path, window="auto")
    assert image.window == "lut:0"
    assert_allclose(image.pixels, noise(8).astype(int) ** 2 / 65535, atol=1e-6)
    image = read_mammogram(path, window=1)
    peer = apply_voi_lut(noise(8), pydicom.dcmread(path), index=1, prefer_lut=False)
    assert image.window == "window:1"
    assert_allclose(image.pixels, peer / 255, atol=1e-6)
    with pytest.raises(UserError, match="lut:0, window:0, window:1"):
        read_mammogram(path, window=2)
    assert read_mammogram(dicom(path, noise(8), **windows), window="auto").window == "window:0"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["I;16", "L", "LA", "P", "RGB", "RGBA"])
def test_grey_however_saved(tmp_path, suffix, mode):
    bits = 16 if mode == "I;16" else 8
    path = tmp_path / f"Zürich (1).{suffix}"
    Image.fromarray(noise(bits)).convert(mode).save(path)
    assert_allclose(read_mammogram(path).pixels, noise(bits) / (2**bits - 1), atol=1e-7)


@pytest.mark.parametrize(("colour_type", "channels"), [(2, 3), (4, 2), (6, 4)])
def test_16_bit_png_with_several_channels_keeps_every_bit(tmp_path, colour_type, channels):
    rows = b"".join(b"\0" + row.repeat(channels).astype(">u2").tobytes() for row in noise())
    head = b"IHDR" + struct.pack(">IIBBBBB", 40, 48, 16, colour_type, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n"
    for chunk in (head, b"IDAT" + zlib.compress(rows), b"IEND"):
        data += (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (tmp_path / "a.png").write_bytes(data)
    assert_allclose(read_mammogram(tmp_path / "a.png").pixels, noise() / 65535, atol=1e-7)


@pytest.mark.parametrize("bits", [8, 16])
def test_tiff_with_white_as_zero(tmp_path, bits):
    tifffile.imwrite(tmp_path / "a.tif", noise(bits), photometric="miniswhite")
    expected = 1 - noise(bits) / (2**bits - 1)
    assert_allclose(read_mammogram(tmp_path / "a.tif").pixels, expected, atol=1e-7)


def test_colour_is_refused(tmp_path):
    with pytest.raises(UnusableImage, match="colour"):
        read_mammogram(png(tmp_path / "a.png", noise(8, (9, 9, 3))))


def test_lesion_mask_is_resized_only_when_proportions_agree(tmp_path):
    small = np.zeros((87, 52), np.uint8)
    small[:29, 26:] = 1
    expected = np.zeros((100, 60), bool)
    expected[:33, 30:] = True
    assert_array_equal(read_lesion_mask(png(tmp_path / "a.png", small), (100, 60)), expected)
    with pytest.raises(UnusableImage, match="101×58"):
        read_lesion_mask(png(tmp_path / "b.png", noise(8, (101, 58))), (100, 60))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(shape=st.tuples(st.integers(1, 30), st.integers(1, 30)), bits=st.sampled_from([8, 16]))
def test_written_png_reads_back(tmp_path_factory, shape, bits):
    path = tmp_path_factory.mktemp("png") / "a.png"
    pixels = np.random.default_rng(0).random(shape)
    write_png(path, pixels, bits=bits)
    assert_allclose(read_mammogram(path).pixels, pixels, atol=0.51 / (2**bits - 1))
