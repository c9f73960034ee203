"""Whether two images show the same tissue, whatever their size, mirroring or tone curve."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, interpolate, normalize, pad

from mammostyle.networks.encoders.base import check_images

SIDE = 64
LEAST_SIDE = 32
"""Smaller images hold so little that strangers are as alike as copies."""
LONGEST_SHIFT = 4
"""In a pattern's pixels, along each axis."""
ZOOMS = tuple(1.03**step for step in range(-4, 5))
MIRRORS: tuple[tuple[int, ...], ...] = ((), (-1,), (-2,), (-2, -1))

_BAND = (0.8, 1.6)
_NEIGHBOURHOOD = 1.5
# The contrast that counts most, as a share of the image's deviation.
_TISSUE = 0.03
_FLAT = 1e-6
_CANDIDATES = 8
# How many of our patterns, and of theirs, are compared at once.
_OUR_BLOCK, _THEIR_BLOCK = 16, 2048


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
    return _unit(torch.from_numpy(weighted).float())


def nearest(ours: Tensor, theirs: Tensor, people: tuple[Tensor, Tensor] | None = None) -> Matches:
    """For each of the patterns `ours`, the one of `theirs` with the highest absolute correlation.

    `people` numbers the person of each pattern in the two, and keeps anyone from matching themself.
    Every pair is tried roughly in every mirroring, zoom and shift, and the best few exactly.
    """
    halved = _halved(theirs).flatten(1)
    found = []
    for rows in torch.arange(len(ours)).split(_OUR_BLOCK):
        zoomed = torch.stack([_zoomed(ours[rows], zoom) for zoom in ZOOMS], dim=1)
        rough, mirrors = _roughly(zoomed, halved)
        if people:
            rough[people[0][rows, None] == people[1]] = -torch.inf
        scores, candidates = rough.topk(min(_CANDIDATES, len(theirs)), dim=1)
        mirrors = mirrors.gather(1, candidates)
        mirrored = _mirrored(theirs[candidates].flatten(0, 1))
        chosen = mirrored[torch.arange(len(mirrored)), mirrors.flatten()]
        exact = _exactly(zoomed, chosen.unflatten(0, candidates.shape))
        likeness, best = exact.masked_fill(scores.isinf(), -torch.inf).max(dim=1)
        likeness = likeness.clamp(max=1).nan_to_num(neginf=torch.nan)
        each = torch.arange(len(rows))
        found.append((candidates[each, best], mirrors[each, best], likeness))
    return Matches(*map(torch.cat, zip(*found, strict=True)))


def _roughly(zoomed: Tensor, halved: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair's best correlation and its mirroring, at half the size and every third zoom."""
    reach, side = LONGEST_SHIFT // 2, SIDE // 2
    padded = pad(_mirrored(_halved(zoomed[:, 1::3])), [reach] * 4)
    corners = product(range(2 * reach + 1), repeat=2)
    poses = torch.cat([padded[..., y : y + side, x : x + side] for y, x in corners], dim=2)
    parts = [(poses.flatten(3) @ part.T).abs_().amax(dim=2) for part in halved.split(_THEIR_BLOCK)]
    correlations, mirrors = torch.cat(parts, dim=2).max(dim=1)
    return correlations, mirrors


def _exactly(zoomed: Tensor, candidates: Tensor) -> Tensor:
    """Each candidate's strongest correlation over all zooms, and shifts by half pixels."""
    side = SIDE + 2 * LONGEST_SHIFT
    ours, theirs = (torch.fft.fft2(each, (side, side)) for each in (zoomed, candidates))
    shifts = torch.arange(-2 * LONGEST_SHIFT, 2 * LONGEST_SHIFT + 1) / 2
    waves = torch.exp(2j * torch.pi * shifts[:, None] * torch.fft.fftfreq(side))
    by_zoom = [((each * theirs.conj()) @ waves.T).mT @ waves.T for each in ours.split(1, dim=1)]
    return torch.stack(by_zoom).real.abs().amax(dim=(0, -2, -1)) / side**2


def _zoomed(detail: Tensor, zoom: float) -> Tensor:
    """[B, SIDE, SIDE], enlarged about the centre."""
    planes = detail[None]
    grid = affine_grid(torch.eye(2, 3)[None] / zoom, list(planes.shape), align_corners=False)
    return _unit(grid_sample(planes, grid, "bicubic", align_corners=False)[0])


def _mirrored(detail: Tensor) -> Tensor:
    return torch.stack([detail.flip(axes) for axes in MIRRORS], dim=1)


def _halved(detail: Tensor) -> Tensor:
    return _unit(avg_pool2d(detail, 2))


def _unit(detail: Tensor) -> Tensor:
    return normalize(detail.flatten(-2)).view(detail.shape)
