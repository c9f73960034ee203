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

from mammostyle.metrics.checked import Checked, Images, checked_pair, in_chunks, once, require_side
from mammostyle.metrics.paired import PairedMetric, window_mean

LEAST_SIDE = 16
SMOOTHING_PX = 1.0
MARGIN_PX = 2  # Nearer to a border, the smoothing wraps around to the opposite one.
TAPER_PX = 6
BLUR_TAPS = tuple(float(math.comb(8, k)) for k in range(9))
NEWTON_STEPS = 6
LONGEST_STEP_PX = 0.5
SETTLED_PX = 1e-4  # The error that is left after such a step is about its square.


def estimate_shift(source: Images, translated: Images) -> Tensor:
    """The float64 rows and columns [B, 2] by which the content of `translated` has moved.

    Down and right are positive, and the resolution is 0.001 px. A pair with a constant image
    gets NaN. Images are [B, 1, H, W] in [0, 1].
    """
    x, y = checked_pair(source, translated)
    require_side(x, LEAST_SIDE, "registration")
    with torch.no_grad():
        shift = in_chunks(_shift, x, y).round(decimals=3) + 0.0  # Adding turns −0 into 0.
    shift[_constant(x) | _constant(y)] = math.nan
    return shift


def polarity(source: Images, translated: Images) -> Tensor:
    """The float64 Pearson correlation [B]: negative if inverted, NaN if an image is constant."""
    x, y = checked_pair(source, translated)
    constant = _constant(x) | _constant(y)
    a, b = _centred(x).flatten(1), _centred(y).flatten(1)
    correlation = (a * b).sum(dim=1) / (a.square().sum(dim=1) * b.square().sum(dim=1)).sqrt()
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


@once
def _constant(images: Checked) -> Tensor:
    return images.given.amax(dim=(1, 2, 3)).eq(images.given.amin(dim=(1, 2, 3)))


@once
def _centred(images: Checked) -> Tensor:
    return images.pixels - images.pixels.mean(dim=(2, 3), keepdim=True)


def _shift(x: Checked, y: Checked) -> Tensor:
    same = (x.pixels == y.pixels).flatten(1).all(dim=1)
    if same.all():
        return x.pixels.new_zeros(len(same), 2)
    shape = x.given.shape[2], x.given.shape[3]
    derivative, gradient = _filters(shape, same.device)
    spectra_g, shift = _gradients(y), _whole_shift(x, y)
    window = _overlap_window(shape, shift)
    spectra_f = gradient * rfft2(_imitation(x, _centred(y), shift, window).float())

    def windowed(spectra: Tensor) -> Tensor:
        spectra = rfft2(irfft2(spectra, s=shape).mul_(window))
        return spectra.conj_physical_()

    # With f and g the two gradients, the shift d solves, along each axis k,
    #     e_k(d) = Σ w(p) [f(p) · ∂_k g(p + d) − ∂_k f(p) · g(p + d)] = 0.
    # Every term vanishes where g(p + d) = a f(p), whatever the window w and the gain a.
    matched = _dot(windowed(spectra_f), spectra_g)
    # The slopes of f down, mixed and right: the two mixed ones are equal.
    slopes = windowed(torch.cat([derivative[0] * spectra_f, derivative[1] * spectra_f[:, 1:]], 1))
    balance = [derivative[k] * matched - _dot(slopes[:, k : k + 2], spectra_g) for k in (0, 1)]
    spectra = torch.stack(balance, dim=1).to(torch.complex128)
    return _root(spectra, derivative, shift).masked_fill(same[:, None], 0)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, 0] * b[:, 0]).addcmul_(a[:, 1], b[:, 1])


@once
def _gradients(images: Checked) -> Tensor:
    """Half spectra [B, 2, H, W/2 + 1]. Float32 leaves the shift good to about 1e-6 px."""
    pixels = _centred(images)
    gradient = _filters((pixels.shape[2], pixels.shape[3]), pixels.device)[1]
    spectra: Tensor = gradient * rfft2(pixels.float())
    return spectra


def _whole_shift(x: Checked, y: Checked) -> Tensor:
    """Where the gradients correlate most, in either sign, as an image may be inverted."""
    height, width = shape = x.given.shape[2:]
    correlation = irfft2(_dot(_levelled(x).conj(), _levelled(y)), s=shape)
    peak = correlation.abs().flatten(1).argmax(dim=1)
    rows = (peak // width + height // 2) % height - height // 2
    columns = (peak + width // 2) % width - width // 2
    return torch.stack([rows, columns], dim=1).double()


@once
def _levelled(images: Checked) -> Tensor:
    """Shorten long gradients, or one strong edge, which matches all along itself, would decide."""
    shape = images.given.shape[2], images.given.shape[3]
    gradient = irfft2(_gradients(images), s=shape)
    power = _dot(gradient, gradient)[:, None]
    floor = power.mean(dim=(2, 3), keepdim=True).clamp(min=torch.finfo(power.dtype).tiny)
    window = _overlap_window(shape, power.new_zeros(1, 2))
    spectra: Tensor = rfft2(gradient * (window * (power + floor).rsqrt()))
    return spectra


def _imitation(x: Checked, y: Tensor, shift: Tensor, window: Tensor) -> Tensor:
    """`x` in the tones and sharpness of `y`, by a least-squares fit that cannot move anything."""
    offsets = shift.long().tolist()
    y = torch.stack([one.roll((-r, -c), (1, 2)) for one, (r, c) in zip(y, offsets, strict=True)])
    terms = _terms(x)
    weighted = terms * window.flatten(2).double()
    mix = torch.linalg.pinv(weighted @ terms.mT, rtol=1e-10) @ (weighted @ y.flatten(2).mT)
    imitation: Tensor = mix.mT @ terms
    return imitation.view_as(y)


@once
def _terms(images: Checked) -> Tensor:
    x = _centred(images)
    x = x / x.abs().amax(dim=(2, 3), keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
    blurred = window_mean(functional.pad(x, [len(BLUR_TAPS) // 2] * 4, "reflect"), BLUR_TAPS)
    return torch.cat([torch.ones_like(x), x, x**2, x**3, blurred], dim=1).flatten(2)


def _root(spectra: Tensor, derivative: Tensor, shift: Tensor) -> Tensor:
    """Newton's method on two functions of the shift, given as half spectra [B, 2, H, W/2 + 1]."""
    down, right = derivative[0, :, 0].to(torch.complex128), derivative[1, 0].to(torch.complex128)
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
        if step.abs().max() < SETTLED_PX:
            break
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
        tapers.append(torch.sin(rise * math.pi / 2).float() ** 2)
    return tapers[0][:, None, :, None] * tapers[1][:, None, None, :]


@lru_cache(maxsize=4)
def _filters(shape: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    """Half spectra [2, H, W/2 + 1] of the derivatives down and right, plain and smoothed."""
    down = torch.fft.fftfreq(shape[0], dtype=torch.float64, device=device)
    right = torch.fft.rfftfreq(shape[1], dtype=torch.float64, device=device)
    radians = 2 * math.pi * torch.stack(torch.meshgrid(down, right, indexing="ij"))
    gaussian = torch.exp(-0.5 * SMOOTHING_PX**2 * radians.square().sum(dim=0))
    return (1j * radians).to(torch.complex64), (1j * radians * gaussian).to(torch.complex64)
