"""Structural similarity (Wang et al., 2004), as scikit-image computes it.

torchmetrics' version includes a reflected border and has no sample covariance, so it differs.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.metrics.checked import Checked, Images, checked_pair, once, require_side, similarity
from mammostyle.metrics.paired import PairedMetric, window_mean

WindowName = Literal["uniform", "gaussian"]

C1 = 0.01**2
C2 = 0.03**2


@dataclass(frozen=True)
class _Window:
    taps: tuple[float, ...]
    covariance_scale: float

    def average(self, images: Tensor) -> Tensor:
        return window_mean(images, self.taps)


_WINDOWS = {
    "uniform": _Window((1.0,) * 7, covariance_scale=49 / 48),
    "gaussian": _Window(tuple(math.exp(-0.5 * (x / 1.5) ** 2) for x in range(-5, 6)), 1.0),
}


def ssim(source: Images, translated: Images, *, window: WindowName = "uniform") -> Tensor:
    """The float64 SSIM [B] of images [B, 1, H, W] in [0, 1].

    `uniform` is scikit-image's default: 7 × 7, with sample covariances. `gaussian` is the
    original: 11 × 11 with σ = 1.5.
    """
    local = _window(window)
    x, y = checked_pair(source, translated)
    require_side(x, len(local.taps), f"SSIM's {window} window")
    return similarity(partial(_ssim, local=local), x, y)


def unchecked_ssim(source: Tensor, translated: Tensor) -> Tensor:
    """`ssim` for a loss: in the images' own precision, and with no wait for checks of values."""
    local = _WINDOWS["uniform"]
    return _compare(source, translated, local.average(source), local)


@once
def _local_mean(images: Checked, local: _Window) -> Tensor:
    return local.average(images.pixels)


def _ssim(x: Checked, y: Checked, local: _Window) -> Tensor:
    return _compare(x.pixels, y.pixels, _local_mean(x, local), local)


def _compare(x: Tensor, y: Tensor, mean_x: Tensor, local: _Window) -> Tensor:
    mean_y = local.average(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance = local.covariance_scale * (local.average(x * y) - product)
    variances = local.covariance_scale * (local.average(x**2 + y**2) - squares)
    # (2 μx μy + C1)(2 σxy + C2) / ((μx² + μy² + C1)(σx² + σy² + C2))
    index = (2 * product + C1) * (2 * covariance + C2) / ((squares + C1) * (variances + C2))
    return index.mean(dim=(1, 2, 3))


class SSIM(PairedMetric):
    """The mean of `ssim` over images."""

    higher_is_better = True

    def __init__(self, *, window: WindowName = "uniform", sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        _window(window)
        self.window = window

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return ssim(source, translated, window=self.window)


def _window(name: str) -> _Window:
    if name not in _WINDOWS:
        raise UserError(f"Unknown SSIM window {name!r}. Choose {' or '.join(_WINDOWS)}.")
    return _WINDOWS[name]
