"""Filtering a breast by frequency without ringing at its edge."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from mammostyle.models.physical.sampling import FREQUENCIES

_MARGIN_MM = 24.0
_FADE_BANDS = 3  # Below the coarsest band, a filter fades out over this many half octaves.


def follow(knots: Tensor, places: Tensor) -> Tensor:
    """The straight lines through `knots` `[K]`, which stand at 0, 1, …, and on beyond the last."""
    places = places.clamp(min=0)
    below = places.clamp(max=len(knots) - 2).int().flatten()
    level, rise = (each.index_select(0, below).view_as(places) for each in (knots, knots.diff()))
    return level.addcmul_(rise, places.sub_(below.view_as(places)))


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
    return sums.addcmul(1 - weights, interpolate(coarse, sums.shape[2:], mode="bilinear"))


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
