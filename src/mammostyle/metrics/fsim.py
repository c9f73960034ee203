"""Feature similarity (Zhang et al., 2011), with the values of piq's `fsim` for grey images.

piq rebuilds its filters on every call and holds every response of a batch at once.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mammostyle.metrics.checked import Checked, Images, checked_pair, once, require_side, similarity
from mammostyle.metrics.paired import PairedMetric

LEAST_SIDE = 8
WAVELENGTHS_PX = (6, 12, 24, 48)
ORIENTATIONS = 4
CONGRUENCY_CONSTANT = 0.85
GRADIENT_CONSTANT = 160  # For grey levels from 0 to 255.
EPSILON = torch.finfo(torch.float64).eps

# The mean plus two deviations of a Rayleigh distribution, over Kovesi's empirical 1.7.
NOISE_CEILING = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7


def fsim(source: Images, translated: Images) -> Tensor:
    """The float64 FSIM [B] of images [B, 1, H, W] in [0, 1]. It barely notices inversion.

    Images of 384 px or more are first averaged down to about 256 px.
    """
    x, y = checked_pair(source, translated)
    require_side(x, LEAST_SIDE, "FSIM")
    return similarity(_fsim, x, y)


class FSIM(PairedMetric):
    """The mean of `fsim` over images."""

    higher_is_better = True

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return fsim(source, translated)


def _fsim(x: Checked, y: Checked) -> Tensor:
    (congruency_x, gradient_x), (congruency_y, gradient_y) = _features(x), _features(y)
    index = _similarity(congruency_x, congruency_y, CONGRUENCY_CONSTANT)
    index = index * _similarity(gradient_x, gradient_y, GRADIENT_CONSTANT)
    weight = torch.maximum(congruency_x, congruency_y)
    return (index * weight).sum(dim=(1, 2)) / weight.sum(dim=(1, 2))


@once
def _features(images: Checked) -> tuple[Tensor, Tensor]:
    factor = round(min(images.pixels.shape[2:]) / 256)
    levels = 255 * (functional.avg_pool2d(images.pixels, factor) if factor > 1 else images.pixels)
    return _phase_congruency(levels), _scharr(levels)


def _similarity(a: Tensor, b: Tensor, constant: float) -> Tensor:
    return (2 * a * b + constant) / (a**2 + b**2 + constant)


def _scharr(images: Tensor) -> Tensor:
    """The gradient's magnitude [B, H, W], with zeros beyond the borders."""
    padded = functional.pad(images[:, 0], (1, 1, 1, 1))
    down, right = padded[:, 2:] - padded[:, :-2], padded[..., 2:] - padded[..., :-2]
    down = 3 * (down[..., :-2] + down[..., 2:]) + 10 * down[..., 1:-1]
    right = 3 * (right[:, :-2] + right[:, 2:]) + 10 * right[:, 1:-1]
    return _length(down, right) / 16


def _length(a: Tensor, b: Tensor) -> Tensor:
    """Quicker than `hypot`, which guards against an overflow that cannot happen here."""
    return (a * a).addcmul_(b, b).sqrt_()


def _median(rows: Tensor) -> Tensor:
    if not rows.is_cpu or rows.requires_grad:
        return rows.median(dim=1).values
    middle = (rows.shape[1] - 1) // 2  # NumPy's selection is vectorised, and torch's is not.
    return torch.from_numpy(np.partition(rows.numpy(), middle)[:, middle])


def _phase_congruency(images: Tensor) -> Tensor:
    """Kovesi's measure [B, H, W] of how well the scales agree in phase; 1 for a constant image."""
    filters, noise_gains = _log_gabor_bank(images.shape[2], images.shape[3], images.device)
    # Less its least value, a constant image has no spectrum at all, not even rounding noise.
    spectrum = torch.fft.fft2(images - images.amin(dim=(2, 3), keepdim=True)).to(filters.dtype)
    energy, amplitude = torch.zeros(2, *images[:, 0].shape, device=images.device).float()
    for scales, noise_gain in zip(filters, noise_gains, strict=True):
        response = torch.fft.ifft2(spectrum * scales, norm="forward")
        even, odd = response.real.contiguous(), response.imag.contiguous()
        amplitudes = _length(even, odd)
        sum_even, sum_odd = even.sum(dim=1, keepdim=True), odd.sum(dim=1, keepdim=True)
        length = _length(sum_even, sum_odd)[:, 0]
        # Σ A (cos Δφ − |sin Δφ|), where Δφ is a scale's phase less that of their sum.
        sines = (even * sum_odd).addcmul_(odd, sum_even, value=-1).abs_()
        disagreement = sines.sum(dim=1) / (length + EPSILON)
        # Most of the finest scale is noise, so its median measures the noise.
        noise = noise_gain * _median(amplitudes[:, 0].flatten(1)).view(-1, 1, 1)
        energy = energy + (length - disagreement - NOISE_CEILING * noise).clamp_(min=0)
        amplitude = amplitude + amplitudes.sum(dim=1)
    congruency: Tensor = (energy.double() + EPSILON) / (amplitude.double() + EPSILON)
    return congruency


@lru_cache(maxsize=4)
def _log_gabor_bank(height: int, width: int, device: torch.device) -> tuple[Tensor, list[float]]:
    """Spectra [orientation, scale, H, W], and each orientation's Rayleigh scale per unit median."""
    # As in the original, an odd side's frequencies are stretched to reach ±0.5.
    down, right = (
        torch.fft.fftfreq(side, d=1 - side % 2 / side, dtype=torch.float64)
        for side in (height, width)
    )
    radius, angle = torch.hypot(down[:, None], right), torch.atan2(-right, down[:, None])
    wavelengths = radius.new_tensor(WAVELENGTHS_PX).view(-1, 1, 1)
    radial = torch.exp(-0.5 * ((radius * wavelengths).log() / math.log(0.55)) ** 2)
    radial /= 1 + (radius / 0.45) ** 30  # A Butterworth filter empties the spectrum's corners.
    spacing = math.pi / ORIENTATIONS
    turn = angle - spacing * torch.arange(ORIENTATIONS, dtype=torch.float64).view(-1, 1, 1, 1)
    filters = radial * torch.exp(-0.5 * (1.2 * torch.atan2(turn.sin(), turn.cos()) / spacing) ** 2)

    even_power = torch.fft.ifft2(filters.sum(dim=1), norm="ortho").real.square().sum(dim=(1, 2))
    finest_power = filters[:, 0].square().sum(dim=(1, 2))
    gains = (even_power / finest_power / math.log(2)).sqrt()
    return (filters / (height * width)).to(device, torch.complex64), gains.tolist()
