"""The index that pyssim calls CW-SSIM: a real wavelet along an image's rows, laid end to end."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from mammostyle.metrics.checked import Checked, Images, checked_pair, once, similarity
from mammostyle.metrics.paired import PairedMetric

SCALES = range(1, 31)
K = 0.01  # For grey levels from 0 to 255.
SUPPORT = 8  # The wavelet is cut off at this many scales from its centre.
SAMPLES = 2**12  # As in PyWavelets from 1.9, whose rounding to these samples shows in the score.
REACH = SUPPORT * SCALES[-1] + 1
BLOCK = 2**12


def cw_ssim_1d(source: Images, translated: Images) -> Tensor:
    """pyssim's float64 index [B] of images [B, 1, H, W] in [0, 1], once rounded to 8 bits.

    It is for comparison with work that used pyssim. The published CW-SSIM is `cw_ssim`.
    """
    return similarity(_index, *checked_pair(source, translated))


class CWSSIM1D(PairedMetric):
    """The mean of `cw_ssim_1d` over images."""

    higher_is_better = True

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return cw_ssim_1d(source, translated)


def _index(x: Checked, y: Checked) -> Tensor:
    (responses_x, power_x), (responses_y, power_y) = _responses(x), _responses(y)
    product = torch.zeros_like(power_x)
    for a, b in zip(responses_x, responses_y, strict=True):
        product.addcmul_(a, b)
    # pyssim multiplies a magnitude term by a phase term, in which Σ|ab| cancels.
    index: Tensor = ((2 * product.abs() + K) / (power_x + power_y + K))[..., 2 * REACH :].flatten(1)
    return index[:, : x.given[0].numel()].double().mean(dim=1).clamp(max=1)


@once
def _responses(images: Checked) -> tuple[list[Tensor], Tensor]:
    """To each wavelet, and the sum of their squares."""
    spectra = _block_spectra(images.pixels)
    responses, power = [], torch.zeros(*spectra.shape[:2], BLOCK, device=spectra.device).float()
    for wavelet in _mexican_hats(spectra.device):
        responses.append(torch.fft.irfft(spectra * wavelet))
        power.addcmul_(responses[-1], responses[-1])
    return responses, power


def _block_spectra(images: Tensor) -> Tensor:
    """Spectra [B, blocks, BLOCK/2 + 1] of overlapping runs of pixels, for overlap-save."""
    levels = (255 * images.flatten(1)).round().float()
    step = BLOCK - 2 * REACH
    padded = functional.pad(levels, (REACH, REACH + -levels.shape[1] % step))
    spectra: Tensor = torch.fft.rfft(padded.unfold(1, BLOCK, step))
    return spectra


@lru_cache
def _mexican_hats(device: torch.device) -> Tensor:
    """Spectra [scale, BLOCK/2 + 1] of PyWavelets' filters, each delayed by REACH."""
    t = torch.linspace(-SUPPORT, SUPPORT, SAMPLES, dtype=torch.float64)
    step = t[1] - t[0]
    hat = 2 / math.sqrt(3) / math.pi**0.25 * (1 - t**2) * torch.exp(-(t**2) / 2)
    integral = hat.cumsum(dim=0) * step
    spectra = []
    for scale in SCALES:
        picks = (torch.arange(2 * SUPPORT * scale + 1).double() / (scale * step)).long()
        samples = integral[picks[picks < SAMPLES]].flip(0)
        taps = -math.sqrt(scale) * functional.pad(samples, (1, 1)).diff()
        spectra.append(torch.fft.rfft(functional.pad(taps, (REACH - len(samples) // 2, 0)), BLOCK))
    return torch.stack(spectra).to(device, torch.complex64)
