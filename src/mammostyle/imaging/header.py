"""What a file holds, found without decoding its pixels."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import pydicom
from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin
from pydicom import uid

from mammostyle.errors import UserError, stop_if_passing
from mammostyle.imaging import jpeg, pgm, stored, syntaxes, tags
from mammostyle.imaging.acquisition import STANDARD, acquisition
from mammostyle.imaging.silence import silence

PHANTOM_MARK = "mammostyle phantom"
MAX_PIXELS = 100_000_000  # The largest scanned films have 39 million.

Format = Literal["dicom", "png", "tiff", "jpeg", "pgm"]


class UnusableImage(UserError):
    """A file that cannot serve as a mammogram. Files with the same fault have equal reasons."""

    def __init__(self, path: str | Path, reason: str, detail: str = "") -> None:
        super().__init__(path, reason, detail)
        self.path = Path(path)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class Header:
    """What a file holds. `fingerprint` is equal for equal pixel bytes, whatever the tags."""

    format: Format
    rows: int
    columns: int
    bits: int
    fingerprint: str
    lossy: bool = False
    phantom: bool = False
    patient_id: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    series_description: str | None = None
    modality: str | None = None
    side: str | None = None
    view: str | None = None
    scanner: str | None = None
    spacing_mm: float | None = None
    for_processing: bool = False
    screenshot: bool = False
    acquisition: str = STANDARD

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.rows, self.columns


def read_header(path: str | Path) -> Header:
    """Recognise a file by its content and describe it, or raise UnusableImage."""
    path = Path(path)
    with reading(path):
        if path.exists() and not path.is_file():  # Opening a named pipe would wait for ever.
            raise UnusableImage(path, "not a regular file")
        with path.open("rb") as file:
            start = file.read(132)
            file.seek(0)
            # DICOM comes first, because its preamble may hold a TIFF header. Old archives
            # leave out the preamble and begin with an element of group 2 or 8.
            if start[128:] == b"DICM" or (
                start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
            ):
                return _dicom_header(path, file)
            if start.startswith(b"\x89PNG\r\n\x1a\n"):
                return _png_header(path, file)
            if start.startswith(b"\xff\xd8\xff"):
                return _jpeg_header(path, file)
            if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
                return _tiff_header(path, file)
            if pgm.MAGIC.match(start):
                return _pgm_header(path, file)
    raise UnusableImage(
        path, "not a DICOM, PNG, TIFF, JPEG or PGM image" if start else "empty file"
    )


def same_proportions(shape_a: tuple[int, ...], shape_b: tuple[int, ...]) -> bool:
    """Whether one image can be a resized copy of the other: one scale, but for rounding."""
    a, b = shape_a[0] * shape_b[1], shape_b[0] * shape_a[1]
    rounding = max(sum(shape_a[:2]), sum(shape_b[:2]))  # Of each side by under a pixel.
    return min(a, b) > 0 and abs(a - b) < min(rounding, 0.02 * min(a, b))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a parser's failure into UnusableImage, and silence its remarks on conformance."""
    try:
        with silence:
            yield
    except (UnusableImage, MemoryError):
        raise
    except EOFError as error:
        raise UnusableImage(path, "truncated; copy or download it again") from error
    except Exception as error:  # On damaged bytes, parsers raise errors of every type.
        stop_if_passing(error, path)
        if isinstance(error, OSError) and error.strerror:
            raise UnusableImage(path, f"unreadable: {error.strerror.lower()}") from error
        detail = " ".join(str(error).split())[:200]
        raise UnusableImage(path, "damaged or truncated", detail) from error


def _check_size(path: Path, rows: int, columns: int, *, volume: bool) -> None:
    if volume:
        raise UnusableImage(path, "multi-frame image or tomosynthesis; only 2D images are read")
    if rows * columns > MAX_PIXELS:
        raise UnusableImage(path, "over the limit of 100 megapixels", f"{rows}×{columns}")
    if min(rows, columns) < 1:
        raise UnusableImage(path, "image without rows or columns")


def _dicom_header(path: Path, file: BinaryIO) -> Header:
    dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    if "DirectoryRecordSequence" in dataset:
        raise UnusableImage(path, "DICOMDIR index, not an image")
    if "Rows" not in dataset:
        raise UnusableImage(path, "DICOM without an image, such as a report or a truncated file")
    if "BitsAllocated" not in dataset and not file.read(1):
        raise EOFError
    rows, columns = int(dataset.Rows), int(dataset.Columns)
    tags.complete(dataset)
    kind, frames = acquisition(dataset), max(tags.numbers(dataset, "NumberOfFrames"), default=1)
    of_volume = kind == "slice" and tags.sop_class(dataset) == tags.TOMOSYNTHESIS_CLASS
    _check_size(path, rows, columns, volume=frames > 1 or of_volume)
    photometric = tags.text(dataset, "PhotometricInterpretation") or ""
    if not photometric:
        raise UnusableImage(path, "DICOM without PhotometricInterpretation")
    if dataset.SamplesPerPixel != 1 or photometric not in ("MONOCHROME1", "MONOCHROME2"):
        raise UnusableImage(path, "colour image; only grey images are read", photometric)
    bits = int(dataset.BitsStored)
    syntax = syntaxes.transfer_syntax(dataset)
    if reason := syntaxes.why_undecodable(syntax):
        raise UnusableImage(path, reason)
    pixels, extents = _dicom_pixels(path, file, dataset)
    start = stored.read_span(pixels, extents, 0, 4096) if syntax.is_encapsulated else b""
    return Header(
        format="dicom",
        rows=rows,
        columns=columns,
        bits=bits,
        fingerprint=stored.fingerprint(pixels, extents, (rows, columns)),
        lossy=syntaxes.is_lossy(syntax, start) or tags.once_lossy(dataset),
        phantom=tags.text(dataset, "ImageComments") == PHANTOM_MARK,
        patient_id=tags.text(dataset, "PatientID"),
        study_uid=tags.text(dataset, "StudyInstanceUID"),
        series_uid=tags.text(dataset, "SeriesInstanceUID"),
        series_description=tags.text(dataset, "SeriesDescription"),
        modality=tags.text(dataset, "Modality"),
        side=tags.side(dataset),
        view=tags.view(dataset),
        scanner=tags.scanner(dataset),
        spacing_mm=tags.spacing_mm(dataset),
        for_processing=tags.for_processing(dataset),
        screenshot=tags.screenshot(dataset),
        acquisition=kind,
    )


def _dicom_pixels(
    path: Path, file: BinaryIO, dataset: pydicom.Dataset
) -> tuple[BinaryIO, list[stored.Extent]]:
    """Where the pixels lie. `file` stands at the Pixel Data element, where pydicom stopped."""
    needed = int(dataset.Rows) * int(dataset.Columns) * int(dataset.BitsAllocated) // 8
    syntax = syntaxes.transfer_syntax(dataset)
    if syntax == uid.DeflatedExplicitVRLittleEndian:  # No seeking in a deflated stream.
        inflated = io.BytesIO(pydicom.dcmread(path, force=True).PixelData)
        return inflated, [stored.Extent(0, needed)]

    element = stored.read_exactly(file, file.tell(), 8)
    order = "<" if syntax.is_little_endian else ">"
    if struct.unpack(f"{order}HH", element[:4]) != (0x7FE0, 0x0010):
        raise UnusableImage(path, "DICOM without integer pixel data")
    explicit = element[4:] in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
    field = stored.read_exactly(file, file.tell(), 4) if explicit else element[4:]
    (length,) = struct.unpack(f"{order}I", field)
    if not syntax.is_encapsulated:
        if length < needed:
            raise EOFError
        if length > needed + 1 and length >= 2 * needed:
            raise UnusableImage(path, "more pixel data than the header describes")
        return file, [stored.Extent(file.tell(), needed)]

    fragments = stored.dicom_fragments(file, stored.Extent(file.tell(), length))
    total = sum(fragment.length for fragment in fragments)
    tail = stored.read_span(file, fragments, max(0, total - 4096), 4096)
    if syntax != uid.RLELossless and jpeg.END_OF_IMAGE not in tail:
        raise UnusableImage(path, "JPEG stream ends early; export or download it again")
    return file, fragments


def _png_header(path: Path, file: BinaryIO) -> Header:
    # The plugin classes parse as Image.open does, without Pillow's own size limit.
    image = PngImagePlugin.PngImageFile(file)
    _check_size(path, image.height, image.width, volume=image.n_frames > 1)
    bits = 8 if image.mode == "P" else stored.read_exactly(file, 24, 1)[0]
    return Header(
        "png",
        *_shape(image),
        bits=bits,
        fingerprint=stored.fingerprint(file, stored.png_chunks(file), _shape(image)),
        phantom=image.info.get("Comment") == PHANTOM_MARK,
    )


def _jpeg_header(path: Path, file: BinaryIO) -> Header:
    image = JpegImagePlugin.JpegImageFile(file)
    _check_size(path, image.height, image.width, volume=False)
    try:
        scans = stored.jpeg_scans(file)
    except EOFError as error:
        raise UnusableImage(path, "JPEG stream ends early; export or download it again") from error
    return Header(
        "jpeg",
        *_shape(image),
        bits=8,
        fingerprint=stored.fingerprint(file, scans, _shape(image)),
        lossy=True,
        phantom=image.info.get("comment") == PHANTOM_MARK.encode(),
    )


def _tiff_header(path: Path, file: BinaryIO) -> Header:
    image = TiffImagePlugin.TiffImageFile(file)
    _check_size(path, image.height, image.width, volume=image.is_animated)
    fields = image.tag_v2
    offsets, lengths = (
        (fields[TiffImagePlugin.TILEOFFSETS], fields[TiffImagePlugin.TILEBYTECOUNTS])
        if TiffImagePlugin.TILEOFFSETS in fields
        else (fields[TiffImagePlugin.STRIPOFFSETS], fields[TiffImagePlugin.STRIPBYTECOUNTS])
    )
    extents = list(map(stored.Extent, offsets, lengths))
    return Header(
        "tiff",
        *_shape(image),
        bits=8 if image.mode == "P" else fields.get(TiffImagePlugin.BITSPERSAMPLE, (1,))[0],
        fingerprint=stored.fingerprint(file, extents, _shape(image)),
        lossy="jpeg" in image.info["compression"],
    )


def _pgm_header(path: Path, file: BinaryIO) -> Header:
    layout = pgm.read_layout(file)
    _check_size(path, *layout.shape, volume=False)
    fingerprint = stored.fingerprint(file, [layout.pixels], layout.shape)
    return Header("pgm", *layout.shape, bits=layout.white.bit_length(), fingerprint=fingerprint)


def _shape(image: Image.Image) -> tuple[int, int]:
    return image.height, image.width
