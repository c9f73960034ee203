"""Masses and clusters of calcifications, with their exact outlines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from mammostyle.datasets.phantoms.texture import Field

LARGEST_REACH_MM = 18.0
"""No lesion's mask reaches further from its centre."""


@dataclass(frozen=True)
class Finding:
    """A lesion to grow."""

    kind: Literal["mass", "calcification"]
    malignant: bool


@dataclass(frozen=True, eq=False)
class Lesion:
    """A finding as it lies in one image."""

    kind: Literal["mass", "calcification"]
    malignant: bool
    mask: NDArray[np.bool_]
    """[H, W]. It covers a whole cluster, not each calcification."""

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x, y, width and height of the mask, in pixels."""
        rows, columns = np.nonzero(self.mask)
        x, y = int(columns.min()), int(rows.min())
        return x, y, int(columns.max()) + 1 - x, int(rows.max()) + 1 - y


def grow_lesion(
    rng: np.random.Generator,
    finding: Finding,
    shape: tuple[int, ...],
    centre: tuple[int, int],
    spacing_mm: float,
) -> tuple[Field, Lesion]:
    """Return the attenuation that the lesion adds about `centre` (row, column), and the lesion."""
    reach = int(LARGEST_REACH_MM / spacing_mm)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1] * spacing_mm
    grow = _mass if finding.kind == "mass" else _calcifications
    added, inside = grow(rng, down + 1j * across, finding.malignant, spacing_mm)
    window = tuple(slice(middle - reach, middle + reach + 1) for middle in centre)
    attenuation, mask = np.zeros(shape, np.float32), np.zeros(shape, bool)
    attenuation[window], mask[window] = added, inside
    return attenuation, Lesion(finding.kind, finding.malignant, mask)


def _mass(
    rng: np.random.Generator, offset_mm: NDArray[np.complex128], malignant: bool, spacing_mm: float
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """An oval with a sharp margin or, if malignant, a lobed and spiculated one."""
    distance, angle = np.abs(offset_mm), np.angle(offset_mm)
    lobes = {2: 0.1, 3: 0.1, 5: 0.07, 8: 0.05} if malignant else {2: 0.14, 3: 0.03}
    margin = rng.uniform(7, 11) * (
        1 + sum(size * np.cos(n * angle + rng.uniform(0, 2 * np.pi)) for n, size in lobes.items())
    )
    dome = 0.6 + 0.4 * np.sqrt(np.clip(1 - (distance / margin) ** 2, 0, 1))
    added = 0.3 * dome * special.expit((margin - distance) / (0.8 if malignant else 0.3))
    if malignant:
        fade = np.clip((LARGEST_REACH_MM - distance) / 8, 0, 1)
        for direction in rng.uniform(0, 2 * np.pi, 14):
            turned = offset_mm * np.exp(-1j * direction)
            spicule = np.exp(-((turned.imag / max(0.5, spacing_mm / 2)) ** 2)) * (turned.real > 0)
            added = np.maximum(added, 0.13 * fade * spicule)
    return added, distance <= margin


def _calcifications(
    rng: np.random.Generator, offset_mm: NDArray[np.complex128], malignant: bool, spacing_mm: float
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A few coarse specks or, if malignant, many fine ones; never too small for the pixels."""
    radius_mm = rng.uniform(7, 11)
    count, size_mm = (22, 0.25) if malignant else (7, 0.5)
    sigma_px = max(0.6, size_mm / spacing_mm)
    specks = np.zeros(offset_mm.shape)
    places = rng.choice(np.flatnonzero(np.abs(offset_mm) <= radius_mm), count, replace=False)
    specks.flat[places] = rng.uniform(0.25, 0.45, count) * 2 * np.pi * sigma_px**2
    added = np.minimum(ndimage.gaussian_filter(specks, sigma_px), 0.45)
    return added, np.abs(offset_mm) <= radius_mm + 2
