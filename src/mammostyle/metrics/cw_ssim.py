"""Complex wavelet SSIM (Sampat et al., 2009), on one level of a complex steerable pyramid."""

import math
from functools import lru_cache, partial

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.metrics.paired import (
    PairedMetric,
    checked_pair,
    in_chunks,
    require_side,
    window_mean,
)

LEVELS = range(1, 9)
ORIENTATIONS = range(2, 17)
WINDOW = (1.0,) * 7

# Stands for K = 0 with 0/0 = 1: above the FFT's rounding noise, and far below any image's detail.
K = 1e-26


def cw_ssim(source: Tensor, translated: Tensor, *, level: int = 4, orientations: int = 8) -> Tensor:
    """The float64 CW-SSIM [B] of images [B, 1, H, W] in [0, 1]. It cannot see inversion.

    A level sees wavelengths around 2^(level + 1) px and needs twice that a side. So the default
    ignores fine detail, for which `level=2, orientations=16` is usual.
    """
    _check_settings(level, orientations)
    x, y = checked_pair(source, translated)
    require_side(x, 2 ** (level + 2), f"CW-SSIM at level {level}")
    return in_chunks(partial(_cw_ssim, level=level, orientations=orientations), x, y)


class CWSSIM(PairedMetric):
    """The mean of `cw_ssim` over images."""

    higher_is_better = True

    def __init__(
        self, *, level: int = 4, orientations: int = 8, sync_on_compute: bool = True
    ) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        _check_settings(level, orientations)
        self.level = level
        self.orientations = orientations

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return cw_ssim(source, translated, level=self.level, orientations=self.orientations)


def _check_settings(level: int, orientations: int) -> None:
    for key, value, valid in ("level", level, LEVELS), ("orientations", orientations, ORIENTATIONS):
        if not isinstance(value, int) or value not in valid:
            raise UserError(
                f"CW-SSIM {key}={value!r}: give a whole number from {valid[0]} to {valid[-1]}."
            )


def _cw_ssim(x: Tensor, y: Tensor, level: int, orientations: int) -> Tensor:
    rows, columns, masks = _band_masks(x.shape[2], x.shape[3], level, orientations, x.device)
    # Less its least value, a constant image has no spectrum at all, not even rounding noise.
    x, y = (images - images.amin(dim=(2, 3), keepdim=True) for images in (x, y))
    spectra_x, spectra_y = (
        torch.fft.fft2(images, norm="forward")[:, :, rows[:, None], columns] for images in (x, y)
    )
    scores = []
    for few in masks.split(4):  # All orientations at once would overflow the processor's cache.
        c, d = (torch.fft.ifft2(few * each, norm="forward") for each in (spectra_x, spectra_y))
        # 2 |mean(c d*)| / mean(|c|² + |d|²)
        product = window_mean(torch.view_as_real(c * d.conj()), WINDOW)
        power = window_mean(c.real**2 + c.imag**2 + d.real**2 + d.imag**2, WINDOW)
        similarity = (2 * torch.hypot(*product.unbind(dim=-1)) + K) / (power + K)
        down, across = (_gaussian(side, len(rows) / 4, x.device) for side in similarity.shape[2:])
        scores.append(similarity @ across @ down)
    return torch.cat(scores, dim=1).mean(dim=1).clamp(max=1)


def _gaussian(length: int, sigma: float, device: torch.device) -> Tensor:
    offsets = torch.arange(length, dtype=torch.float64, device=device) - (length - 1) / 2
    return torch.softmax(-0.5 * (offsets / sigma) ** 2, dim=0)


@lru_cache(maxsize=8)
def _band_masks(
    height: int, width: int, level: int, orientations: int, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """The spectrum's rows and columns that a level keeps, and its masks [orientation, h, w]."""
    sides = (math.ceil(side / 2 ** (level - 1)) for side in (height, width))
    rows, columns = (torch.fft.ifftshift(torch.arange(side) - side // 2) for side in sides)
    down, right = rows[:, None].double() / height, columns.double() / width
    # The low-pass filters of the finer levels and this level's high-pass make one cosine lobe.
    octaves = torch.log2(torch.hypot(down, right) * 2 ** (level + 1))
    radial = torch.where(octaves.abs() < 1, torch.cos(math.pi / 2 * octaves), 0)
    angles = torch.arange(orientations, dtype=torch.float64).view(-1, 1, 1) * math.pi / orientations
    angular = torch.cos(torch.atan2(down, right) - angles).clamp(min=0) ** (orientations - 1)
    return rows.to(device), columns.to(device), (radial * angular).to(device, torch.complex128)
