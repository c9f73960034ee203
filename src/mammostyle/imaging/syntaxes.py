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
DECODERS = {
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
LOSSY = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless}
_CONVERT = "convert it to an uncompressed syntax, for instance with DCMTK's dcmdjpeg"


def transfer_syntax(dataset: Dataset) -> uid.UID:
    """The declared syntax or, in a file without meta information, the one that was parsed."""
    if declared := dataset.file_meta.get("TransferSyntaxUID"):
        return uid.UID(declared)
    implicit, little_endian = dataset.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def why_undecodable(syntax: uid.UID, bits: int) -> str | None:
    """Why pixels in this syntax cannot be decoded here, with the fix; None if they can."""
    if syntax in uid.UncompressedTransferSyntaxes:
        return None
    if syntax == uid.JPEGExtended12Bit and bits > 8:
        return f"no decoder for 12-bit JPEG Extended ({syntax}); {_CONVERT}"
    name = syntax if syntax.name == syntax else f"{syntax.name} ({syntax})"
    if syntax not in DECODERS:
        return f"no decoder for transfer syntax {name}; {_CONVERT}"
    if DECODERS[syntax].plugin not in get_decoder(syntax).available_plugins:
        return f"no decoder for {name}; run pip install {DECODERS[syntax].packages}"
    return None
