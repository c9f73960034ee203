"""Whether two images show the same tissue, whatever their size, mirroring or tone curve."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from mammostyle.networks.encoders.base import check_images

SIDE = 64
LEAST_SIDE = 32
"""Smaller images hold so little that strangers are as alike as copies."""
LONGEST_SHIFT = 4
"""In a pattern's pixels, along each axis."""
MIRRORS: tuple[tuple[int, ...], ...] = ((), (-1,), (-2,), (-2, -1))

_BAND = (0.8, 1.6)
_NEIGHBOURHOOD = 1.5
# The contrast that counts most, as a share of the image's deviation.
_TISSUE = 0.03
_FLAT = 1e-6
_CANDIDATES = 8
_BLOCK = 256


class Matches(NamedTuple):
    """For each image. Where there was none to compare it with, its likeness is NaN."""

    position: Tensor
    mirror: Tensor
    """Which of `MIRRORS` lays the one on the other."""
    likeness: Tensor


def patterns(images: Tensor) -> Tensor:
    """Each image's detail [B, SIDE, SIDE], of unit length, or zero if the image is flat."""
    check_images(images, "The images")
    small = interpolate(images.detach().float().cpu(), SIDE, mode="bilinear", antialias=True)
    pixels = small[:, 0].double().numpy()
    fine, coarse = (ndimage.gaussian_filter(pixels, sigma, axes=(1, 2)) for sigma in _BAND)
    deviation = pixels.std(axis=(1, 2), keepdims=True)
    detail = (fine - coarse) / np.where(deviation > _FLAT, _TISSUE * deviation, np.inf)
    # Strangers share their outline, which is far stronger than their tissue, so it is turned down.
    weighted = detail / (1 + ndimage.gaussian_filter(detail**2, _NEIGHBOURHOOD, axes=(1, 2)))
    return normalize(torch.from_numpy(weighted).float().flatten(1)).view(weighted.shape)


def nearest(ours: Tensor, theirs: Tensor, people: tuple[Tensor, Tensor] | None = None) -> Matches:
    """For each of the patterns `ours`, the one of `theirs` with the highest absolute correlation.

    `people` numbers the person of each pattern in the two, and keeps anyone from matching themself.
    Every mirroring of every pair is tried in place, and the best few are also shifted.
    """
    found = []
    for rows in torch.arange(len(ours)).split(_BLOCK):
        mirrored = torch.stack([ours[rows].flip(axes) for axes in MIRRORS], dim=1)
        in_place, mirrors = (mirrored.flatten(2) @ theirs.flatten(1).T).abs().max(dim=1)
        if people:
            in_place[people[0][rows, None] == people[1]] = -torch.inf
        scores, candidates = in_place.topk(min(_CANDIDATES, len(theirs)), dim=1)
        mirrors = mirrors.gather(1, candidates)
        each = torch.arange(len(rows))
        shifted = _best_shifted(mirrored[each[:, None], mirrors], theirs[candidates])
        likeness, best = shifted.masked_fill(scores.isinf(), -torch.inf).max(dim=1)
        likeness = likeness.clamp(max=1).nan_to_num(neginf=torch.nan)
        found.append((candidates[each, best], mirrors[each, best], likeness))
    return Matches(*map(torch.cat, zip(*found, strict=True)))


def _best_shifted(x: Tensor, y: Tensor) -> Tensor:
    """The strongest correlation over shifts, in steps of half a pixel."""
    side = SIDE + 2 * LONGEST_SHIFT
    spectrum = torch.fft.fft2(x, (side, side)) * torch.fft.fft2(y, (side, side)).conj()
    shifts = torch.arange(-2 * LONGEST_SHIFT, 2 * LONGEST_SHIFT + 1) / 2
    waves = torch.exp(2j * torch.pi * shifts[:, None] * torch.fft.fftfreq(side))
    correlations: Tensor = (waves @ spectrum @ waves.T).real / side**2
    return correlations.abs().amax(dim=(-2, -1))
