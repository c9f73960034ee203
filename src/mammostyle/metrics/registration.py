"""Moving a translation back onto its source, so that a shift is not scored as lost content."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.metrics.checked import Checked, Images, checked_pair, once, require_side
from mammostyle.metrics.shift import LEAST_SIDE, estimate_shift, polarity

__all__ = ["Registration", "Resampling", "estimate_shift", "polarity", "register"]

Resampling = Literal["fourier", "linear"]


@dataclass(frozen=True)
class Registration:
    """Pairs before and after registration, on one crop. All are float64.

    Attributes:
        shift: What `estimate_shift` found, [B, 2]. Where it is NaN, nothing was moved. Where it
            exceeds the crop, a strip of `after` is a mirror image.
        source: The source, [B, 1, H − 2 crop, W − 2 crop] in [0, 1].
        before: The translation as it came, likewise.
        after: The translation moved back, likewise.
        sharpness_kept: The variance of the Laplacian of `after` over that of `before`, [B]; NaN
            where `before` has none.
    """

    shift: Tensor
    source: Tensor
    before: Tensor
    after: Tensor
    sharpness_kept: Tensor


def register(
    source: Images, translated: Images, *, resampling: Resampling = "fourier", crop: int = 5
) -> Registration:
    """Undo the shift of images [B, 1, H, W] in [0, 1], and drop `crop` pixels from each side.

    `fourier` keeps fine detail. `linear` blurs it, most at half a pixel.
    """
    if resampling not in _RESAMPLERS:
        raise UserError(f"Unknown resampling {resampling!r}. Choose {' or '.join(_RESAMPLERS)}.")
    if not isinstance(crop, int) or crop < 0:
        raise UserError(f"crop={crop!r}: give a whole number of pixels, 0 or more.")
    x, y = checked_pair(source, translated)
    # The Laplacian loses another pixel a side, and its variance needs more than one value.
    require_side(x, max(LEAST_SIDE, 2 * crop + 4), f"registration with a {crop} px crop")
    shift = estimate_shift(x, y)
    before = cropped(y, crop)
    after = before.pixels
    if shift.nan_to_num().any():
        pairs = zip(y.pixels, shift.nan_to_num().tolist(), strict=True)
        moved = torch.stack([_moved_back(image, offsets, resampling) for image, offsets in pairs])
        after = cropped(Checked(moved), crop).pixels
    sharpness = _sharpness(before.pixels)
    kept = (_sharpness(after) / sharpness).masked_fill(sharpness == 0, math.nan)
    return Registration(shift, cropped(x, crop).pixels, before.pixels, after, kept)


@once
def cropped(images: Checked, crop: int) -> Checked:
    """Without `crop` pixels on each side."""
    height, width = images.given.shape[2:]
    return Checked(images.pixels[..., crop : height - crop, crop : width - crop])


def _moved_back(image: Tensor, offsets: list[float], resampling: Resampling) -> Tensor:
    """The image [1, H, W] read at each position plus the offsets, mirrored at its borders."""
    for offset in offsets:
        image = image.mT
        whole = math.floor(offset)
        period = torch.cat([image, image.flip(-1)], dim=-1).roll(-whole, dims=-1)
        if offset != whole:  # Whole pixels are moved exactly.
            period = _RESAMPLERS[resampling](period, offset - whole)
        image = period[..., : image.shape[-1]]
    return image.clamp(0, 1)


def _fourier(period: Tensor, fraction: float) -> Tensor:
    cycles = torch.fft.rfftfreq(period.shape[-1], dtype=period.dtype, device=period.device)
    moved: Tensor = torch.fft.irfft(
        torch.fft.rfft(period) * torch.exp(2j * math.pi * fraction * cycles)
    )
    return moved


def _linear(period: Tensor, fraction: float) -> Tensor:
    return period.lerp(period.roll(-1, dims=-1), fraction)


_RESAMPLERS: dict[str, Callable[[Tensor, float], Tensor]] = {"fourier": _fourier, "linear": _linear}


def _sharpness(images: Tensor) -> Tensor:
    laplacian = images[..., 1:-1].diff(n=2, dim=2) + images[..., 1:-1, :].diff(n=2, dim=3)
    return laplacian.var(dim=(1, 2, 3))
