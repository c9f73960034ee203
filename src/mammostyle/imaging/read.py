"""Decode a mammogram to bright tissue in [0, 1]."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.encaps import get_frame
from pydicom.pixels.utils import as_pixel_options, pixel_array

from mammostyle.imaging import jpeg, syntaxes, tags
from mammostyle.imaging.geometry import resize_mask
from mammostyle.imaging.header import Header, UnusableImage, read_header, reading, same_proportions
from mammostyle.imaging.isolated import decode_with_gdcm
from mammostyle.imaging.raster import decode_jpeg, decode_raster
from mammostyle.imaging.shutter import hidden_by_shutter
from mammostyle.imaging.voi import apply_table, apply_window, choose_window, parse_window

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Mammogram:
    """One image in its file's own orientation. All arrays are `[H, W]`.

    Attributes:
        pixels: In [0, 1] with bright tissue; 0 on padding.
        padding: Where the file declares that there is no image, or hides it behind a shutter.
        window: What was applied: "none", "window:N" or "lut:N".
        unwindowed: `pixels` before the window, which may lift the background.
    """

    pixels: NDArray[np.float32]
    padding: NDArray[np.bool_]
    header: Header
    window: str
    unwindowed: NDArray[np.float32]


def read_mammogram(path: str | Path, *, window: str | int = "none") -> Mammogram:
    """Read a DICOM, PNG, TIFF, JPEG or PGM file, or raise UnusableImage.

    Args:
        window: "none" maps the full stored range to [0, 1]. "window:N" (or just N) and "lut:N"
            apply one of the file's display windows or VOI tables, counted from 0. "auto" takes
            the first table, else the first window, else none.
    """
    path, window = Path(path), parse_window(window)
    header = read_header(path)
    with reading(path):
        if header.format == "dicom":
            return _read_dicom(path, header, window)
        window = choose_window(path, pydicom.Dataset(), window)
        pixels = decode_raster(path, header)
    return Mammogram(pixels, np.zeros(pixels.shape, dtype=bool), header, window, pixels)


def read_lesion_mask(path: str | Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Read a lesion mask at its image's `shape`, resized if the proportions agree."""
    mask = read_mammogram(path)
    pixels = mask.pixels
    if not same_proportions(pixels.shape, shape):
        sizes = f"mask {pixels.shape[0]}×{pixels.shape[1]}, image {shape[0]}×{shape[1]}"
        raise UnusableImage(path, "lesion mask has other proportions than its image", sizes)
    # JPEG rings around an outline; in a lossless file even the value 1 marks a lesion.
    floor = pixels.min() if pixels.min() < pixels.max() else 0
    threshold = pixels.max() / 2 if mask.header.lossy or _is_graded(pixels) else floor
    return resize_mask(pixels > threshold, (shape[0], shape[1]))


def _is_graded(pixels: NDArray[np.float32]) -> bool:
    """Whether a mask has more levels than numbered lesions explain, as after smooth resizing."""
    return len(np.unique(pixels[pixels > 0])) > 16


def _read_dicom(path: Path, header: Header, window: str) -> Mammogram:
    dataset = pydicom.dcmread(path, force=True)
    tags.complete(dataset)
    window = choose_window(path, dataset, window)
    stored = _decode(path, dataset)
    if stored.shape != header.shape:
        raise UnusableImage(path, "pixel data do not match the header", f"shape {stored.shape}")
    padding = _padding(stored, dataset)
    if (hidden := hidden_by_shutter(dataset, header.shape)) is not None:
        padding |= hidden

    # MONOCHROME1 and the shape INVERSE describe the same single inversion.
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    shape = tags.text(dataset, "PresentationLUTShape")
    if shape and (shape == "INVERSE") != inverted:
        log.warning(
            "%s: PresentationLUTShape %s contradicts %s, which is followed.",
            path,
            shape,
            dataset.PhotometricInterpretation,
        )

    def displayed(levels: NDArray[Any]) -> NDArray[np.float32]:
        pixels = levels.astype(np.float32, copy=False)
        if inverted:
            np.subtract(1, pixels, out=pixels)
        np.copyto(pixels, 0, where=padding)
        return pixels

    values, low, high = _modality_values(stored, dataset)
    if values.min() < low or values.max() > high:
        raise UnusableImage(path, "pixel values exceed the header's bit depth")
    windowed = None if window == "none" else displayed(apply_window(values, dataset, window))
    # In place, since a copy costs more than the arithmetic.
    if low:
        values -= low
    values /= high - low
    unwindowed = displayed(values)
    pixels = unwindowed if windowed is None else windowed
    return Mammogram(pixels, padding, header, window, unwindowed)


def _decode(path: Path, dataset: pydicom.Dataset) -> NDArray[Any]:
    syntax = dataset.file_meta.TransferSyntaxUID = syntaxes.transfer_syntax(dataset)
    decoder = syntaxes.DECODERS.get(syntax)
    if decoder is None:
        return _uncompressed(dataset)
    if decoder != syntaxes.GDCM:
        return pixel_array(dataset, decoding_plugin=decoder.plugin)
    stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if jpeg.is_8_bit_dct(stream):
        return decode_jpeg(path, stream).view(np.int8 if dataset.PixelRepresentation else np.uint8)
    return decode_with_gdcm(jpeg.mended(stream), as_pixel_options(dataset, extended_offsets=None))


def _uncompressed(dataset: pydicom.Dataset) -> NDArray[Any]:
    """Older files may keep their values in a word's high bits, which pydicom would drop."""
    bits, top = dataset.BitsStored, (dataset.get("HighBit") or 0) + 1
    if bits < top <= dataset.BitsAllocated:
        words = pixel_array(dataset, bits_stored=top)
        if words.max() >= 2**bits:  # Or else HighBit is wrong.
            return np.asarray(words >> (top - bits))
    return pixel_array(dataset)


def _padding(stored: NDArray[Any], dataset: pydicom.Dataset) -> NDArray[np.bool_]:
    limits = tags.numbers(dataset, "PixelPaddingValue")
    if not limits:
        return np.zeros(stored.shape, dtype=bool)
    limits += tags.numbers(dataset, "PixelPaddingRangeLimit")
    if dataset.PixelRepresentation:  # Some writers store a negative value as unsigned.
        limits = [limit - 2**16 if limit >= 2**15 else limit for limit in limits]
    low, high = int(min(limits)), int(max(limits))
    return stored == low if low == high else (stored >= low) & (stored <= high)


def _modality_values(
    stored: NDArray[Any], dataset: pydicom.Dataset
) -> tuple[NDArray[np.float32], np.float32, np.float32]:
    """The values after the modality LUT, and the least and the greatest that could occur."""
    for table in tags.items(dataset, "ModalityLUTSequence"):
        if "LUTData" in table:
            values, white = apply_table(stored, table)
            return values, np.float32(0), np.float32(white)
    levels = 2 ** int(dataset.BitsStored)
    least = -levels // 2 if dataset.PixelRepresentation else 0
    slope = next(iter(tags.numbers(dataset, "RescaleSlope")), 1) or 1
    intercept = next(iter(tags.numbers(dataset, "RescaleIntercept")), 0)
    ends = np.array([least, least + levels - 1], dtype=np.float32) * slope + intercept
    values = stored.astype(np.float32)
    if (slope, intercept) != (1, 0):
        values = values * slope + intercept
    return values, ends.min(), ends.max()
