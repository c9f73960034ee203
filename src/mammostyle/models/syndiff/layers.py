"""The layers that the denoiser and its discriminator share."""

import math
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d

LayerT = TypeVar("LayerT", nn.Conv2d, nn.Linear)

SILENT = 1e-10
"""The scale of a branch's last layer, with which a block starts out as its shortcut."""


def scaled(layer: LayerT, scale: float = 1.0, fan: Literal["mean", "out"] = "mean") -> LayerT:
    """Initialise with uniform weights of variance `scale / fan`, and no bias."""
    fan_in, fan_out = layer.weight[0].numel(), layer.weight[:, 0].numel()
    bound = math.sqrt(3 * scale / (fan_out if fan == "out" else (fan_in + fan_out) / 2))
    nn.init.uniform_(layer.weight, -bound, bound)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def merge(one: Tensor, other: Tensor) -> Tensor:
    """A sum that keeps unit variance."""
    return (one + other) / math.sqrt(2)


def embed_step(step: Tensor, size: int) -> Tensor:
    """[sin(tω), cos(tω)] with ω falling geometrically from 1 to 1/10000."""
    frequencies = torch.logspace(0, -4, size // 2, device=step.device)
    angles = step[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class Binomial(nn.Module):
    """The [1, 3, 3, 1] filter on each channel, which halves, doubles or only smooths."""

    kernel: Tensor

    def __init__(self, channels: int, mode: Literal["down", "up", "smooth"]) -> None:
        super().__init__()
        self.mode = mode
        # Named "cpu" since no checkpoint holds it, so it must exist even on the meta device.
        taps = torch.tensor([1.0, 3.0, 3.0, 1.0], device="cpu") / 8
        self.register_buffer("kernel", taps.outer(taps).repeat(channels, 1, 1, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        channels = len(self.kernel)
        if self.mode == "up":
            return conv_transpose2d(features, 4 * self.kernel, stride=2, padding=1, groups=channels)
        if self.mode == "down":
            halved: Tensor = _Halve.apply(features, self.kernel)
            return halved
        return conv2d(features, self.kernel, padding=2, groups=channels)


class _Halve(torch.autograd.Function):
    """A strided filter whose gradient is spelled out, for the sake of R1.

    Differentiated twice, `conv2d` works out its kernel's gradient, wanted or not, in a loop over
    the channels.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, kernel: Tensor) -> Tensor:
        ctx.save_for_backward(kernel)
        ctx.odd = [side % 2 for side in features.shape[2:]]
        return conv2d(features, kernel, stride=2, padding=1, groups=len(kernel))

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None]:
        (kernel,) = ctx.saved_tensors
        return conv_transpose2d(slope, kernel.to(slope), None, 2, 1, ctx.odd, len(kernel)), None
