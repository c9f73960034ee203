"""Filtering a breast by frequency without ringing at its edge."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from mammostyle.models.physical.sampling import FREQUENCIES
from mammostyle.threads import CPU_CHUNK_PIXELS

_MARGIN_MM = 24.0
_HOLE_PX = 7
_FADE_BANDS = 3  # Below the coarsest band, a filter fades out over this many half octaves.


def follow(knots: Tensor, places: Tensor) -> Tensor:
    """The straight lines through `knots` `[K]`, which stand at 0, 1, …, and on beyond the last."""
    flat, rises = places.flatten().clamp(min=0), knots.diff()
    # Piece by piece, or a mammogram would be in memory five times.
    for piece in flat.split(CPU_CHUNK_PIXELS if places.is_cpu else len(flat)):
        below = piece.clamp(max=len(knots) - 2).int()
        piece.sub_(below).mul_(rises.index_select(0, below)).add_(knots.index_select(0, below))
    return flat.view_as(places)


def tissue_in(lit: Tensor) -> Tensor:
    """`[B, 1, H, W]` with its small holes closed: the darkest tissue is clipped to black too."""
    grown = max_pool2d(lit.float(), _HOLE_PX, 1, _HOLE_PX // 2)
    return max_pool2d(1 - grown, _HOLE_PX, 1, _HOLE_PX // 2) == 0


def filled(images: Tensor, masks: Tensor) -> Tensor:
    """`[B, 1, H, W]` with the tissue carried on smoothly beyond `masks` (pull-push filling)."""
    return _filled(images * masks, masks.to(images))


def _filled(sums: Tensor, weights: Tensor) -> Tensor:
    if max(sums.shape[2:]) == 1:
        return sums / weights.clamp(min=1e-12)
    kernel = [min(2, side) for side in sums.shape[2:]]
    sums_below, weights_below = (avg_pool2d(x, kernel, ceil_mode=True) for x in (sums, weights))
    trust = (4 * weights_below).clamp(max=1)
    coarse = _filled(sums_below * trust / weights_below.clamp(min=1e-12), trust)
    fill: Tensor = interpolate(coarse, sums.shape[2:], mode="bilinear")
    return fill.addcmul_(fill, weights, value=-1).add_(sums)


def padded_shape(shape: torch.Size, spacing_mm: float) -> tuple[int, int]:
    """Room for an image of `shape` and a margin, in a size that is quick to transform."""
    margin = round(_MARGIN_MM / spacing_mm)
    return next_fast_len(shape[-2] + margin, True), next_fast_len(shape[-1] + margin, True)


def periodic(images: Tensor, shape: tuple[int, int]) -> Tensor:
    """Enlarged to `shape` by a margin that leads from the last row and column to the first."""
    for axis, length in zip((2, 3), shape, strict=True):
        turn = torch.linspace(0, torch.pi, length - images.shape[axis]).to(images)
        weights = ((1 - turn.cos()) / 2).view(-1, *[1] * (3 - axis))
        margin = images.narrow(axis, -1, 1).lerp(images.narrow(axis, 0, 1), weights)
        images = torch.cat([images, margin], dim=axis)
    return images


def band_places(shape: tuple[int, int], spacing_mm: float, device: torch.device) -> Tensor:
    """For each frequency of `rfft2`, where it lies among the knots of `response`."""
    rows = torch.fft.fftfreq(shape[0], spacing_mm, device=device)[:, None]
    columns = torch.fft.rfftfreq(shape[1], spacing_mm, device=device)
    # Twice the logarithm of the frequency counts half octaves.
    places: Tensor = ((rows**2 + columns**2) / FREQUENCIES[0] ** 2).log2() + _FADE_BANDS
    return places


def response(values: Tensor, places: Tensor) -> Tensor:
    """A filter with one of `values` in each band, and 0 at the lowest frequencies."""
    fade = torch.arange(_FADE_BANDS).to(values) / _FADE_BANDS * values[0]
    return follow(torch.cat([fade, values, values[-1:]]), places)
