"""Bright spots that a translation has and its source does not account for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from mammostyle.evaluation.arrays import Mask, Pixels, overlap, pixels_of, single_pairs, tissue_of
from mammostyle.evaluation.lesions.unexplained import deviation, grain_map, terms_of, unexplained
from mammostyle.metrics.checked import Checked, Images, once
from mammostyle.threads import side_by_side

ADDED_CONTRAST = 0.03
"""A spot counts as added when its `contrast` is above this."""

SKIN_LINE_PX = 2
RING_POINTS = 12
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


def added_structures(source: Images, translated: Images) -> Spots:
    """Find what was added or amplified, in images [B, 1, H, W] in [0, 1]."""
    pairs = single_pairs(source, translated, "the search for added spots")
    contrast, *place = zip(*side_by_side(lambda pair: _strongest(*pair), pairs), strict=True)
    return Spots(torch.tensor(contrast, dtype=torch.float64), *map(torch.tensor, place))


@once
def _tissue_and_terms(image: Checked) -> tuple[Mask, Pixels]:
    tissue = tissue_of(pixels_of(image))
    if not tissue.any():
        tissue = ~tissue
    return tissue, terms_of(pixels_of(image), tissue)


def _strongest(source: Checked, output: Checked) -> tuple[float, int, int, int]:
    strongest = (0.0, 0, 0, 0)
    if source is output:
        return strongest
    shared, _, there = overlap(source, output)
    translated = pixels_of(output)[there]
    tissue, terms = _tissue_and_terms(shared)
    residual = unexplained(terms, translated, tissue)
    grain = grain_map(residual, translated - residual, tissue)
    if not tissue.all():
        # No one rule for sharpness fits both the tissue and so steep an edge.
        skin_line = ndimage.morphological_gradient(tissue.view(np.uint8), 2 * SKIN_LINE_PX + 1)
        residual[skin_line > 0] = 0
    for (smooth, shown), radius, step in _scales(np.stack([residual, translated])):
        excess = _excess(smooth, radius, grain[::step, ::step], tissue[::step, ::step])
        if excess.max() <= strongest[0]:
            continue
        # Erasing a spot or filling a hole also leaves a residual, but nothing bright to see.
        excess = np.minimum(excess, shown - sum(_ring(shown, radius)) / RING_POINTS)
        row, column = divmod(int(excess.argmax()), excess.shape[1])
        place = there[0].start + step * row, there[1].start + step * column
        if excess[row, column] > strongest[0]:
            strongest = (float(excess[row, column]), *place, step * radius)
    return strongest


def _scales(images: Pixels) -> Iterator[tuple[Pixels, int, int]]:
    """A Gaussian pyramid of [N, H, W]: each level, its ring's radius, and its pixels' side."""
    yield ndimage.gaussian_filter(images, FINEST[0], truncate=3, axes=(1, 2)), FINEST[1], 1
    (sigma, radius), step = OCTAVE, 1
    while radius * step <= LARGEST_SPOT_PX and min(images.shape[1:]) > 2 * radius:
        images = ndimage.gaussian_filter(images, sigma, truncate=3, axes=(1, 2))
        yield images, radius, step
        images, step = images[:, ::2, ::2], 2 * step


def _excess(smooth: Pixels, radius: int, grain: Pixels, tissue: Mask) -> Pixels:
    """Each pixel's height over the highest point of a ring, less what grain could give.

    Against the ring's mean, edges and lines would stand out too.
    """
    ring = _ring(smooth, radius)
    spread = deviation(((smooth - sum(ring) / RING_POINTS) / grain)[tissue])
    # The largest of n normal values seldom exceeds √(2 ln n) deviations.
    chance = math.sqrt(2 * math.log(smooth.size)) * spread * grain
    return np.asarray(smooth - reduce(np.maximum, ring) - chance)


def _ring(image: Pixels, radius: int) -> list[Pixels]:
    """The image as read at each point of a ring around every pixel."""
    height, width = image.shape
    padded = np.pad(image, radius, mode="edge")
    directions = np.exp(2j * np.pi * np.arange(RING_POINTS) / RING_POINTS)
    offsets = np.round(radius * (1 + 1j + directions))
    return [padded[int(at.real) :, int(at.imag) :][:height, :width] for at in offsets]
