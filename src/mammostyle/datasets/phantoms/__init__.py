"""Seeded synthetic mammograms, as arrays or as DICOM trees in the three datasets' layouts."""

from mammostyle.datasets.phantoms.anatomy import Anatomy, grow_anatomy
from mammostyle.datasets.phantoms.lesions import Finding, Lesion
from mammostyle.datasets.phantoms.scanners import SCANNERS, Scanner, render
from mammostyle.datasets.phantoms.trees import PHANTOM_VERSION, write_phantoms

__all__ = [
    "PHANTOM_VERSION",
    "SCANNERS",
    "Anatomy",
    "Finding",
    "Lesion",
    "Scanner",
    "grow_anatomy",
    "render",
    "write_phantoms",
]
