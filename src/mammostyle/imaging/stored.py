"""Find an image's stored pixel bytes and fingerprint them, without decoding.

Every function here raises EOFError where the file ends before its pixels do.
"""

import hashlib
import os
import struct
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from mammostyle.imaging import jpeg

_SLICES = 24
_SLICE_BYTES = 16384  # Longer than a row, so that a slice cannot pass beside the breast.
_VARIED_BYTE_VALUES = 32


class Extent(NamedTuple):
    """A run of bytes in a file."""

    offset: int
    length: int


def read_exactly(file: BinaryIO, offset: int, length: int) -> bytes:
    """`length` bytes from `offset`, or EOFError."""
    file.seek(offset)
    data = file.read(length)
    if len(data) < length:
        raise EOFError
    return data


def dicom_fragments(file: BinaryIO, value: Extent) -> list[Extent]:
    """The fragments of encapsulated Pixel Data (PS3.5 A.4), whose length may be a defined one."""
    items: list[Extent] = []
    offset = value.offset
    while offset < value.offset + value.length:
        tag, length = struct.unpack("<4sI", read_exactly(file, offset, 8))
        if tag != b"\xfe\xff\x00\xe0":
            break
        items.append(Extent(offset + 8, length))
        offset += 8 + length
    if len(items) < 2:
        raise EOFError
    return items[1:]  # The first item is the offset table.


def png_chunks(file: BinaryIO) -> list[Extent]:
    """Where a PNG's compressed pixels lie: the data of each IDAT chunk."""
    chunks: list[Extent] = []
    offset = 8
    while True:
        length, kind = struct.unpack(">I4s", read_exactly(file, offset, 8))
        if kind == b"IEND":
            return chunks
        if kind == b"IDAT":
            chunks.append(Extent(offset + 8, length))
        offset += 12 + length


def jpeg_scans(file: BinaryIO) -> list[Extent]:
    """Where a JPEG's compressed pixels lie: from the first scan to the end marker."""
    file.seek(0)
    stream = file.read()
    *_, (_, scan) = jpeg.segments(stream)
    offset, end = scan.start, stream.rfind(jpeg.END_OF_IMAGE) - scan.start
    if end < 0:
        raise EOFError
    return [Extent(offset, end)]


def read_span(file: BinaryIO, extents: Sequence[Extent], start: int, length: int) -> bytes:
    """Read from the extents as if they were joined end to end."""
    parts = []
    for extent in extents:
        if start < extent.length and length > 0:
            parts.append(
                read_exactly(file, extent.offset + start, min(length, extent.length - start))
            )
            length -= len(parts[-1])
        start = max(0, start - extent.length)
    return b"".join(parts)


def fingerprint(file: BinaryIO, extents: Sequence[Extent], shape: tuple[int, int]) -> str:
    """Hash the shape and evenly spaced slices, or all the bytes where slices say too little."""
    size = file.seek(0, os.SEEK_END)
    if not extents or any(extent.offset + extent.length > size for extent in extents):
        raise EOFError
    total = sum(extent.length for extent in extents)
    slices = []
    if total > 2 * _SLICES * _SLICE_BYTES:
        starts = [(total - _SLICE_BYTES) * k // (_SLICES - 1) for k in range(_SLICES)]
        slices = [read_span(file, extents, start, _SLICE_BYTES) for start in starts]
    # A label or a marker may be the same in every image, but it lies in few slices.
    varied = sum(len(set(piece[::7])) >= _VARIED_BYTE_VALUES for piece in slices)
    if varied < _SLICES // 3:
        slices = [read_span(file, extents, 0, total)]
    digest = hashlib.sha256(repr((shape, total)).encode())
    for piece in slices:
        digest.update(piece)
    return digest.hexdigest()[:32]
