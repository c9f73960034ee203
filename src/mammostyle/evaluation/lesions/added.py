"""Bright spots that a translation has and its source does not account for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from mammostyle.evaluation.lesions.unexplained import deviation, grain_map, unexplained
from mammostyle.evaluation.planes import Mask, Plane, overlap, plane_pairs, tissue_of

ADDED_CONTRAST = 0.03
"""A spot counts as added when its `contrast` is above this."""

GRAIN_DEVIATIONS = 3.5
LARGEST_SPOT_PX = 40
FINEST = (0.7, 3)
OCTAVE = (1.2, 5)
"""The sigma of the smoothing and the radius of the ring, in pixels of a pyramid's level."""


@dataclass(frozen=True, eq=False)
class Spots:
    """The strongest spot of each image. All are [B], on the CPU.

    Attributes:
        contrast: Float64. By how much it outdoes what the grain could produce, where black to
            white is 1. At 0 nothing was found, and the rest has no meaning.
        row: With `column`, its centre in the translated image.
        size_px: Its width, to within a factor of about two.
    """

    contrast: Tensor
    row: Tensor
    column: Tensor
    size_px: Tensor


def added_structures(source: Tensor, translated: Tensor) -> Spots:
    """Find what was added or amplified, in images [B, 1, H, W] in [0, 1]."""
    pairs = plane_pairs(source, translated, "the search for added spots")
    contrast, *place = zip(*(_strongest(x, y) for x, y in pairs), strict=True)
    return Spots(torch.tensor(contrast, dtype=torch.float64), *map(torch.tensor, place))


def _strongest(source: Plane, translated: Plane) -> tuple[float, int, int, int]:
    here, there = overlap(source, translated)
    source, translated = source[here], translated[there]
    tissue = tissue_of(source)
    if not tissue.any():
        tissue = ~tissue
    residual = unexplained(source, translated, tissue)
    grain = grain_map(residual, translated - residual, tissue)
    strongest = (0.0, 0, 0, 0)
    for smooth, radius, step in _scales(residual):
        excess = _excess(smooth, radius, grain[::step, ::step], tissue[::step, ::step])
        row, column = divmod(int(excess.argmax()), excess.shape[1])
        place = there[0].start + step * row, there[1].start + step * column
        if excess[row, column] > strongest[0]:
            strongest = (float(excess[row, column]), *place, step * radius)
    return strongest


def _scales(residual: Plane) -> Iterator[tuple[Plane, int, int]]:
    """A Gaussian pyramid: each level, the radius of its ring, and the side of its pixels."""
    yield ndimage.gaussian_filter(residual, FINEST[0]), FINEST[1], 1
    (sigma, radius), step = OCTAVE, 1
    while radius * step <= LARGEST_SPOT_PX and min(residual.shape) > 2 * radius:
        residual = ndimage.gaussian_filter(residual, sigma)
        yield residual, radius, step
        residual, step = residual[::2, ::2], 2 * step


def _excess(smooth: Plane, radius: int, grain: Plane, tissue: Mask) -> Plane:
    """Each pixel's height over the highest point of a ring, less what grain could give.

    Against the ring's mean, edges and lines would stand out too.
    """
    height, width = smooth.shape
    padded = np.pad(smooth, radius, mode="edge")
    offsets = np.round(radius * (1 + 1j + np.exp(2j * np.pi * np.arange(12) / 12)))
    ring = np.stack([padded[int(at.real) :, int(at.imag) :][:height, :width] for at in offsets])
    spread = deviation(((smooth - ring.mean(axis=0)) / grain)[tissue])
    return np.asarray(smooth - ring.max(axis=0) - GRAIN_DEVIATIONS * spread * grain)
