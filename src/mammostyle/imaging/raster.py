"""Decode PNG, TIFF, JPEG and PGM to grey values."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

from mammostyle.imaging import jpeg
from mammostyle.imaging.header import Header, UnusableImage
from mammostyle.imaging.pgm import decode_pgm

_JPEG_CHROMA_NOISE = 2  # Grey levels by which rounding may part the channels of a grey JPEG.
_WHITE_IS_ZERO = 0
_SIGNED = 2


def decode_raster(path: Path, header: Header) -> NDArray[np.float32]:
    """`[H, W]` in [0, 1], integer types over their full range."""
    if header.format == "jpeg":
        return _scaled(decode_jpeg(path, path.read_bytes()), 8)
    if header.format == "pgm":
        return decode_pgm(path)
    with Image.open(path, formats=[header.format.upper()]) as image:
        fields = dict(image.tag_v2) if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
        signed = fields.get(TiffImagePlugin.SAMPLEFORMAT) == (_SIGNED,)
        if signed and image.mode == "L":  # Pillow reads signed bytes as unsigned.
            return _scaled(np.asarray(image) ^ 0x80, 8)
        if len(image.getbands()) > 1 and header.bits > 8:
            return _scaled(_grey(path, _deep_png(path, image)), 16)
        if image.mode in ("1", "L"):
            return _scaled(np.asarray(image.convert("L")), 8)
        if image.mode != "F" and not image.mode.startswith("I"):
            return _scaled(_grey(path, np.asarray(image.convert("RGBA")), header.lossy), 8)
        values = np.asarray(image)
    if values.dtype.kind == "f":
        if not (values.min() >= 0 and values.max() <= 1):
            raise UnusableImage(path, "floating-point values outside [0, 1]; save as 16-bit")
        pixels = values.astype(np.float32)
    elif header.bits > 16:
        raise UnusableImage(path, "32-bit integer image; save as 16-bit")
    else:
        pixels = _scaled(values + 2 ** (header.bits - 1) if signed else values, header.bits)
    # Pillow inverts such files only up to 8 bits.
    inverted = fields.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO
    return 1 - pixels if inverted else pixels


def decode_jpeg(path: Path, stream: bytes) -> NDArray[np.uint8]:
    """`[H, W]` from an 8-bit lossy stream. One with missing or damaged data is refused."""
    try:
        channels = jpeg.decode_8_bit(stream)
    except ValueError as error:
        reason = "JPEG stream is damaged or ends early; export or download it again"
        raise UnusableImage(path, reason, str(error)) from error
    return channels[..., 0] if channels.shape[2] == 1 else _grey(path, channels, lossy=True)


def _scaled(values: NDArray[Any], bits: int) -> NDArray[np.float32]:
    return np.asarray(np.divide(values, 2**bits - 1, dtype=np.float32))


def _grey(path: Path, channels: NDArray[Any], lossy: bool = False) -> NDArray[Any]:
    step = 2 if lossy else 1  # JPEG spreads any colour over its neighbours.
    red, green, blue = (channels[::step, ::step, index] for index in range(3))
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    if spread.max() > (_JPEG_CHROMA_NOISE if lossy else 0):
        raise UnusableImage(path, "colour image; only grey images are read")
    return channels[..., 1]


def _deep_png(path: Path, image: Image.Image) -> NDArray[np.uint16]:
    """`[H, W, 3]` or more channels. Pillow would keep only the high byte of each."""
    if image.format != "PNG":
        raise UnusableImage(path, "16-bit TIFF with several channels; save with one channel")
    channels = np.asarray(imagecodecs.png_decode(path.read_bytes()), np.uint16)
    return channels[..., [0, 0, 0]] if channels.shape[2] == 2 else channels  # Grey and alpha.
