"""Which decoder reads which DICOM transfer syntax."""

from dataclasses import dataclass

from pydicom import Dataset, uid
from pydicom.pixels.decoders.base import get_decoder


@dataclass(frozen=True)
class Decoder:
    """A pydicom decoding plug-in, and the packages that provide it."""

    plugin: str
    packages: str


# Naming the plugin keeps pixels the same on every machine, and keeps pydicom from choosing
# pylibjpeg-libjpeg, which is under the GPL.
GDCM = Decoder("gdcm", "python-gdcm")
_JPEG_LS = Decoder("pyjpegls", "pyjpegls")
_OPENJPEG = Decoder("pylibjpeg", "pylibjpeg pylibjpeg-openjpeg")
_RETIRED_JPEG = (
    uid.UID("1.2.840.10008.1.2.4.53"),
    uid.UID("1.2.840.10008.1.2.4.55"),
)  # Progressive.
DECODERS = {
    **dict.fromkeys(_RETIRED_JPEG, GDCM),
    uid.RLELossless: Decoder("pydicom", "pydicom"),
    uid.JPEGBaseline8Bit: GDCM,
    uid.JPEGExtended12Bit: GDCM,
    uid.JPEGLossless: GDCM,
    uid.JPEGLosslessSV1: GDCM,
    uid.JPEGLSLossless: _JPEG_LS,
    uid.JPEGLSNearLossless: _JPEG_LS,
    uid.JPEG2000Lossless: _OPENJPEG,
    uid.JPEG2000: _OPENJPEG,
    uid.HTJ2KLossless: _OPENJPEG,
    uid.HTJ2KLosslessRPCL: _OPENJPEG,
    uid.HTJ2K: _OPENJPEG,
}
_LOSSY = (*_RETIRED_JPEG, uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
MAY_LOSE = (*_LOSSY, uid.JPEG2000, uid.HTJ2K)
_CONVERT = "convert it to an uncompressed syntax, for instance with DCMTK's dcmdjpeg"


def transfer_syntax(dataset: Dataset) -> uid.UID:
    """The declared syntax or, in a file without meta information, the one that was parsed."""
    if declared := dataset.file_meta.get("TransferSyntaxUID"):
        return uid.UID(declared)
    implicit, little_endian = dataset.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def is_lossy(syntax: uid.UID, start: bytes) -> bool:
    """Whether a stream that begins with `start` has lost detail, whatever the tags say."""
    if syntax not in uid.JPEG2000TransferSyntaxes:
        return syntax in _LOSSY
    # T.800 A.6.1: the last fixed byte of the COD segment is 0 for the irreversible wavelet.
    offset = start.find(b"\xff\x4f\xff\x51") + 2
    while start[offset : offset + 2] not in (b"\xff\x52", b""):
        offset += 2 + int.from_bytes(start[offset + 2 : offset + 4])
    return start[offset + 13 : offset + 14] == b"\0"


def why_undecodable(syntax: uid.UID) -> str | None:
    """Why pixels in this syntax cannot be decoded here, with the fix; None if they can."""
    if syntax in uid.UncompressedTransferSyntaxes:
        return None
    name = syntax if syntax.name == syntax else f"{syntax.name} ({syntax})"
    if syntax not in DECODERS:
        return f"no decoder for transfer syntax {name}; {_CONVERT}"
    decoder = get_decoder(uid.JPEGLossless if syntax in _RETIRED_JPEG else syntax)
    if DECODERS[syntax].plugin not in decoder.available_plugins:
        return f"no decoder for {name}; run pip install {DECODERS[syntax].packages}"
    return None
