"""Complex wavelet SSIM (Sampat et al., 2009), on one level of a complex steerable pyramid."""

import math
from functools import lru_cache, partial

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.metrics.checked import Checked, Images, checked_pair, once, require_side, similarity
from mammostyle.metrics.paired import PairedMetric, window_mean
from mammostyle.threads import CPU_CHUNK_PIXELS

LEVELS = range(1, 9)
ORIENTATIONS = range(2, 17)
WINDOW = (1.0,) * 7

# Stands for K = 0 with 0/0 = 1: above the FFT's rounding noise, and far below any image's detail.
K = 1e-26


def cw_ssim(source: Images, translated: Images, *, level: int = 4, orientations: int = 8) -> Tensor:
    """The float64 CW-SSIM [B] of images [B, 1, H, W] in [0, 1]. It cannot see inversion.

    A level sees wavelengths around 2^(level + 1) px and needs twice that a side. So the default
    ignores fine detail, for which `level=2, orientations=16` is usual.
    """
    _check_settings(level, orientations)
    x, y = checked_pair(source, translated)
    require_side(x, 2 ** (level + 2), f"CW-SSIM at level {level}")
    return similarity(partial(_cw_ssim, level=level, orientations=orientations), x, y)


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


def _cw_ssim(x: Checked, y: Checked, level: int, orientations: int) -> Tensor:
    scores = []
    for (a, b, power_x), (c, d, power_y) in zip(
        _bands(x, level, orientations), _bands(y, level, orientations), strict=True
    ):
        # 2 |mean(u v*)| / mean(|u|² + |v|²), with u = a + ib and v = c + id
        power = power_x + power_y + K
        real = window_mean((a * c).addcmul_(b, d), WINDOW) / power
        imaginary = window_mean((b * c).addcmul_(a, d, value=-1), WINDOW) / power
        index = (2 * (real * real).addcmul_(imaginary, imaginary).sqrt() + K / power).double()
        down, across = (_gaussian(side, a.shape[2] / 4, a.device) for side in index.shape[2:])
        scores.append(index @ across @ down)
    return torch.cat(scores, dim=1).mean(dim=1).clamp(max=1)


@once
def _bands(images: Checked, level: int, orientations: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Real and imaginary parts and local power, for as many orientations as fit a cache."""
    spectrum = _spectrum(images)
    rows, columns, masks = _band_masks(*spectrum.shape[2:], level, orientations, spectrum.device)
    spectrum, bands = spectrum[:, :, rows[:, None], columns], []
    for few in masks.split(max(1, CPU_CHUNK_PIXELS // spectrum[0].numel())):
        # Transformed in float64, as rounding would drown the faint responses in the air.
        response = torch.fft.ifft2(few * spectrum, norm="forward")
        real, imaginary = response.real.float(), response.imag.float()
        power = window_mean((real * real).addcmul_(imaginary, imaginary), WINDOW)
        bands.append((real, imaginary, power))
    return bands


@once
def _spectrum(images: Checked) -> Tensor:
    # Less its least value, a constant image has no spectrum at all, not even rounding noise.
    lifted = images.pixels - images.pixels.amin(dim=(2, 3), keepdim=True)
    spectrum: Tensor = torch.fft.fft2(lifted, norm="forward")
    return spectrum


@lru_cache(maxsize=16)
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
