"""Planting one synthetic lesion of known size and contrast in each image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.evaluation.arrays import Pixels, as_arrays, tissue_of
from mammostyle.networks.encoders.base import check_images

Kind = Literal["mass", "calcifications", "line"]

SHAPES: tuple[tuple[Kind, int], ...] = (
    ("calcifications", 2),
    ("calcifications", 3),
    ("line", 2),
    ("mass", 6),
    ("mass", 12),
    ("mass", 24),
    ("mass", 48),
)
CONTRASTS = (0.1, 0.2)
SPECKS = 5
BORDER_PX = 3
PLACES_TRIED = 200
MOST_CLIPPED = 0.01
"""The share of a lesion's added brightness that may be lost above white."""


@dataclass(frozen=True)
class PlantedLesion:
    """A lesion about the pixel at `row` and `column`.

    Attributes:
        size_px: The width at half height of the mass, of the line, or of each speck in a cluster.
        contrast: What was added at its peak, where black to white is 1.
    """

    kind: Kind
    size_px: int
    contrast: float
    row: int
    column: int

    @property
    def reach_px(self) -> int:
        """No row or column further than this from the centre was changed."""
        return _reach_px(self.kind, self.size_px)


@dataclass(frozen=True, eq=False)
class Planting:
    """A batch `[B, 1, H, W]` with planted lesions, and where they are."""

    images: Tensor
    """Like those given, each with its lesion."""
    lesions: tuple[PlantedLesion | None, ...]
    """None where an image had no room, and was left as it came."""


def plant(images: Tensor, seeds: Sequence[int]) -> Planting:
    """Add a lesion to each of `images` [B, 1, H, W] in [0, 1], as its own seed decides."""
    check_images(images, "The images")
    if len(seeds) != len(images):
        raise UserError(f"Got {len(seeds)} seeds for {len(images)} images; give one for each.")
    added = np.zeros(images[:, 0].shape, dtype=np.float32)
    lesions = []
    for image, seed, canvas in zip(as_arrays(images), seeds, added, strict=True):
        random = np.random.default_rng(derive_seed(int(seed), "planted lesion"))
        lesions.append(_draw_lesion(image, canvas, random))
    planted = images + torch.from_numpy(added)[:, None].to(images)
    return Planting(planted.clamp(max=1), tuple(lesions))


def _draw_lesion(
    image: Pixels, canvas: Pixels, random: np.random.Generator
) -> PlantedLesion | None:
    """Try the lesions in random order, and draw on `canvas` the first that finds a place."""
    tissue = tissue_of(image)
    choices = list(product(SHAPES, CONTRASTS))
    for choice in random.permutation(len(choices)):
        (kind, size_px), contrast = choices[choice]
        reach = _reach_px(kind, size_px)
        margin = reach + BORDER_PX
        # Tissue must be left around a lesion to measure its contrast against.
        if 3 * reach > min(image.shape):
            continue
        centres = np.argwhere(tissue[margin:-margin, margin:-margin]) + margin
        profile = contrast * _PROFILES[kind](size_px, random)
        for row, column in random.choice(centres, min(len(centres), PLACES_TRIED), replace=False):
            window = np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]
            clipped = np.maximum(image[window] + profile - 1, 0).sum() / profile.sum()
            if clipped <= MOST_CLIPPED and tissue[window].all():
                canvas[window] = profile
                return PlantedLesion(kind, size_px, contrast, int(row), int(column))
    return None


def _reach_px(kind: Kind, size_px: int) -> int:
    return math.ceil(size_px * {"mass": 0.75, "calcifications": 3, "line": 5}[kind])


def _mass(size_px: int, random: np.random.Generator) -> Pixels:
    """A slightly lobed disc with a flat top and a soft margin."""
    offset = _offsets(_reach_px("mass", size_px))
    lobes = sum(0.06 * np.cos(n * np.angle(offset) + random.uniform(0, math.tau)) for n in (2, 3))
    return _bump(np.abs(offset) / (size_px / 2 * (1 + lobes)), softness=0.3)


def _cluster(size_px: int, random: np.random.Generator) -> Pixels:
    """Specks on an uneven ring, each centred on a pixel so that it reaches full contrast."""
    offset = _offsets(_reach_px("calcifications", size_px))
    turns = random.random() + (np.arange(SPECKS) + random.uniform(-0.1, 0.1, SPECKS)) / SPECKS
    places = np.round(size_px * random.uniform(1.6, 2, SPECKS) * np.exp(1j * math.tau * turns))
    nearest = np.abs(offset[..., None] - places).min(axis=-1)
    return _bump(nearest / (size_px / 2), softness=1)


def _line(size_px: int, random: np.random.Generator) -> Pixels:
    """A spicule, eight times as long as it is wide, at any angle."""
    offset = _offsets(_reach_px("line", size_px)) * np.exp(1j * math.pi * random.random())
    along, across = np.abs(offset.real) / (4 * size_px), np.abs(offset.imag) / (size_px / 2)
    return _bump(along, softness=0.2) * _bump(across, softness=1)


_PROFILES = {"mass": _mass, "calcifications": _cluster, "line": _line}


def _offsets(reach: int) -> NDArray[np.complex128]:
    steps = np.arange(-reach, reach + 1)
    return np.asarray(steps[:, None] + 1j * steps)


def _bump(radius: NDArray[np.float64], softness: float) -> Pixels:
    """A raised cosine: 1 up to a radius of 1 − softness, ½ at 1, and 0 from 1 + softness."""
    fall = np.clip((radius - 1) / softness, -1, 1)
    return np.asarray((1 - np.sin(fall * math.pi / 2)) / 2, dtype=np.float32)
