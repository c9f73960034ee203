"""How far a translation has moved its content, to a fraction of a pixel.

Cross-correlating two windowed images pulls the answer towards zero, as the windows match best
there. So that only picks the whole pixel. The fraction comes from moving one image under a fixed
window. Both steps compare gradients, the second once tones and sharpness are matched.
"""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.fft import irfft2, rfft2
from torch.nn import functional

from mammostyle.metrics.paired import (
    PairedMetric,
    checked_pair,
    in_chunks,
    require_side,
    window_mean,
)

LEAST_SIDE = 16
SMOOTHING_PX = 1.0
MARGIN_PX = 2  # Nearer to a border, the smoothing wraps around to the opposite one.
TAPER_PX = 6
BLUR_TAPS = tuple(float(math.comb(8, k)) for k in range(9))
NEWTON_STEPS = 6
LONGEST_STEP_PX = 0.5


def estimate_shift(source: Tensor, translated: Tensor) -> Tensor:
    """The float64 rows and columns [B, 2] by which the content of `translated` has moved.

    Down and right are positive, and the resolution is 0.001 px. A pair with a constant image
    gets NaN. Images are [B, 1, H, W] in [0, 1].
    """
    x, y = checked_pair(source, translated)
    require_side(x, LEAST_SIDE, "registration")
    with torch.no_grad():
        shift = in_chunks(_shift, x, y).round(decimals=3) + 0.0  # Adding turns −0 into 0.
    shift[(x == y).flatten(1).all(dim=1)] = 0
    shift[_constant(x) | _constant(y)] = math.nan
    return shift


def polarity(source: Tensor, translated: Tensor) -> Tensor:
    """The float64 Pearson correlation [B]: negative if inverted, NaN if an image is constant."""
    x, y = checked_pair(source, translated)
    constant = _constant(x) | _constant(y)
    x, y = _centred(x).flatten(1), _centred(y).flatten(1)
    correlation = (x * y).sum(dim=1) / (x.square().sum(dim=1) * y.square().sum(dim=1)).sqrt()
    return correlation.clamp(-1, 1).masked_fill(constant, math.nan)


class Shift(PairedMetric):
    """The mean length of `estimate_shift` in pixels, over the pairs that have one."""

    higher_is_better = False

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return torch.hypot(*estimate_shift(source, translated).unbind(dim=1))

    def compute(self) -> Tensor:
        return self._scores().nanmean()


class Polarity(PairedMetric):
    """The mean of `polarity`, over the pairs that have one."""

    higher_is_better = True

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return polarity(source, translated)

    def compute(self) -> Tensor:
        return self._scores().nanmean()


def _constant(images: Tensor) -> Tensor:
    return images.amax(dim=(1, 2, 3)).eq(images.amin(dim=(1, 2, 3)))


def _centred(images: Tensor) -> Tensor:
    return images - images.mean(dim=(2, 3), keepdim=True)


def _shift(x: Tensor, y: Tensor) -> Tensor:
    shape = x.shape[2], x.shape[3]
    derivative, gradient = _filters(shape, x.device)
    x, y = _centred(x), _centred(y)
    spectra_g = gradient * rfft2(y)
    shift = _whole_shift(irfft2(gradient * rfft2(x), s=shape), irfft2(spectra_g, s=shape))
    window = _overlap_window(shape, shift)
    spectra_f = gradient * rfft2(_imitation(x, y, shift, window))
    f = irfft2(spectra_f, s=shape)

    # With f and g the two gradients, the shift d solves, along each axis k,
    #     e_k(d) = Σ w(p) [f(p) · ∂_k g(p + d) − ∂_k f(p) · g(p + d)] = 0.
    # Every term vanishes where g(p + d) = a f(p), whatever the window w and the gain a.
    matched = (rfft2(window * f).conj() * spectra_g).sum(dim=1)
    balance = []
    for along in derivative:
        slope = rfft2(window * irfft2(along * spectra_f, s=shape))
        balance.append(along * matched - (slope.conj() * spectra_g).sum(dim=1))
    return _root(torch.stack(balance, dim=1), derivative, shift)


def _whole_shift(f: Tensor, g: Tensor) -> Tensor:
    """Where gradients [B, 2, H, W] correlate most, in either sign, as an image may be inverted."""
    height, width = shape = f.shape[2], f.shape[3]
    window = _overlap_window(shape, f.new_zeros(1, 2))
    spectrum = (rfft2(window * _levelled(f)).conj() * rfft2(window * _levelled(g))).sum(dim=1)
    peak = irfft2(spectrum, s=shape).abs().flatten(1).argmax(dim=1)
    rows = (peak // width + height // 2) % height - height // 2
    columns = (peak + width // 2) % width - width // 2
    return torch.stack([rows, columns], dim=1).double()


def _levelled(gradient: Tensor) -> Tensor:
    """Shorten long gradients, or one strong edge, which matches all along itself, would decide."""
    power = gradient.square().sum(dim=1, keepdim=True)
    floor = power.mean(dim=(2, 3), keepdim=True).clamp(min=torch.finfo(power.dtype).tiny)
    return gradient * (power + floor).rsqrt()


def _imitation(x: Tensor, y: Tensor, shift: Tensor, window: Tensor) -> Tensor:
    """`x` in the tones and sharpness of `y`, by a least-squares fit that cannot move anything."""
    offsets = shift.long().tolist()
    y = torch.stack([one.roll((-r, -c), (1, 2)) for one, (r, c) in zip(y, offsets, strict=True)])
    x = x / x.abs().amax(dim=(2, 3), keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
    blurred = window_mean(functional.pad(x, [len(BLUR_TAPS) // 2] * 4, "reflect"), BLUR_TAPS)
    terms = torch.cat([torch.ones_like(x), x, x**2, x**3, blurred], dim=1).flatten(2)
    weighted = terms * window.flatten(2)
    mix = torch.linalg.pinv(weighted @ terms.mT, rtol=1e-10) @ (weighted @ y.flatten(2).mT)
    imitation: Tensor = mix.mT @ terms
    return imitation.view_as(x)


def _root(spectra: Tensor, derivative: Tensor, shift: Tensor) -> Tensor:
    """Newton's method on two functions of the shift, given as half spectra [B, 2, H, W/2 + 1]."""
    down, right = derivative[0, :, 0], derivative[1, 0]
    copies = torch.where(right == 0, 1, 2)  # A column also stands for its omitted conjugate.
    for _ in range(NEWTON_STEPS):
        rows, columns = (shift[:, :1] * down).exp(), copies * (shift[:, 1:] * right).exp()
        rows = torch.stack([rows, down * rows], dim=1)[:, None]
        columns = torch.stack([columns, right * columns], dim=2)[:, None]
        series = (rows @ spectra @ columns).real  # [B, function, order down, order right]
        jacobian = torch.stack([series[..., 1, 0], series[..., 0, 1]], dim=2)
        # Stripes say nothing about a shift along them; the pseudo-inverse takes no step that way.
        step = (torch.linalg.pinv(jacobian, rtol=1e-4) @ series[..., 0, :1])[..., 0]
        shift = shift - step.clamp(-LONGEST_STEP_PX, LONGEST_STEP_PX)
    return shift


def _overlap_window(shape: tuple[int, int], shift: Tensor) -> Tensor:
    """Weights [B, 1, H, W] on the pixels that stay clear of the borders when moved by `shift`."""
    tapers = []
    for side, offset in zip(shape, shift.split(1, dim=1), strict=True):
        position = torch.arange(side, device=shift.device)
        to_border = torch.minimum(
            position + offset.clamp(max=0), side - 1 - position - offset.clamp(min=0)
        )
        rise = ((to_border - MARGIN_PX) / TAPER_PX).clamp(0, 1)
        tapers.append(torch.sin(rise * math.pi / 2) ** 2)
    return tapers[0][:, None, :, None] * tapers[1][:, None, None, :]


@lru_cache(maxsize=4)
def _filters(shape: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    """Half spectra [2, H, W/2 + 1] of the derivatives down and right, plain and smoothed."""
    down = torch.fft.fftfreq(shape[0], dtype=torch.float64, device=device)
    right = torch.fft.rfftfreq(shape[1], dtype=torch.float64, device=device)
    radians = 2 * math.pi * torch.stack(torch.meshgrid(down, right, indexing="ij"))
    gaussian = torch.exp(-0.5 * SMOOTHING_PX**2 * radians.square().sum(dim=0))
    return 1j * radians, 1j * radians * gaussian
