"""JPEG streams (ITU-T T.81): their headers, and a decoder that tells damage from quirks."""

import re
from collections.abc import Iterator

import numpy as np
import simplejpeg
from numpy.typing import NDArray

END_OF_IMAGE = b"\xff\xd9"  # Closes JPEG, JPEG-LS and JPEG 2000 streams alike.
_MARKER = re.compile(rb"\xff[^\0\xff]")
_SCAN, _JFIF = 0xDA, 0xE0
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1), 0xC2, 0xC3
_MOST_PADDING = 32


def segments(stream: bytes) -> Iterator[tuple[int, slice]]:
    """Each marker up to the first scan's, and where its segment lies."""
    # Segments are skipped by their length, since a thumbnail holds markers of its own.
    end, marker = 2, 0
    while marker != _SCAN:
        if not (found := _MARKER.search(stream, end)):
            raise ValueError("JPEG stream without a scan")
        start, marker = found.start(), found[0][1]
        end = start + 2 + int.from_bytes(stream[start + 2 : start + 4])
        yield marker, slice(start, end)


def mended(stream: bytes) -> bytes:
    """Without what changes no pixel but makes libjpeg warn, which would hide later warnings."""
    parts, frame = [stream[:2]], 0
    for marker, place in segments(stream):
        segment = stream[place]
        if marker in (*_SEQUENTIAL, _LOSSLESS):
            frame = marker
        elif marker == _JFIF and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\1" + segment[10:]  # The version.
        elif marker == _SCAN and frame == _LOSSLESS:
            segment = segment[:-2] + bytes(
                [0, segment[-1] & 0x0F]
            )  # Table B.3 leaves these unused.
        elif marker == _SCAN and frame:
            segment = segment[:-3] + b"\0\x3f\0"  # Only a progressive scan has a spectral range.
        parts.append(segment)
    return b"".join([*parts, stream[place.stop :]])


def is_harmless(remark: str, stream: bytes) -> bool:
    """Whether a line of libjpeg's says nothing against the pixels."""
    if found := re.search(r"(\d+) extraneous bytes before marker 0xd9", remark):
        count, end = int(found[1]), stream.rfind(END_OF_IMAGE)
        return count <= _MOST_PADDING and stream[end - count : end] == bytes(count)
    # GDCM tries its decoders of 8, 12 and 16 bits in turn.
    return remark.startswith("Unsupported JPEG data precision")


def is_8_bit_dct(stream: bytes) -> bool:
    """Whether `decode_8_bit` takes the stream; the others are lossless or have 12 bits."""
    return any(
        marker in (*_SEQUENTIAL, _PROGRESSIVE) and stream[place][4] == 8
        for marker, place in segments(stream)
    )


def decode_8_bit(stream: bytes) -> NDArray[np.uint8]:
    """`[H, W, 1]`, or `[H, W, 3]` in RGB. Missing or damaged data are a ValueError, not grey."""
    stream = mended(stream)
    space = "GRAY" if simplejpeg.decode_jpeg_header(stream)[2] == "Gray" else "RGB"
    try:
        return np.asarray(simplejpeg.decode_jpeg(stream, space, strict=True))
    except ValueError as error:
        if not is_harmless(str(error), stream):
            raise
    return np.asarray(simplejpeg.decode_jpeg(stream, space, strict=False))
