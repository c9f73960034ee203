"""The blocks of NCSN++ (Song et al. 2021), with the latent modulation of Xiao et al. (2022)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

from mammostyle.models.syndiff.layers import SILENT, Binomial, merge, scaled


def group_norm(channels: int, *, affine: bool) -> nn.GroupNorm:
    """Group normalisation with up to 32 groups of at least 4 channels."""
    # The gcd matters only for widths that the reference cannot build.
    groups = math.gcd(channels, min(channels // 4, 32))
    return nn.GroupNorm(groups, channels, eps=1e-6, affine=affine)


class Modulation(nn.Module):
    """SiLU(γ · GN(h) + β). It has no weights, so blocks of any size can share its compiled code."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # A module, since tiling looks for norms to share their statistics.
        self.norm = group_norm(channels, affine=False)

    def forward(self, features: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
        modulated = silu(offset.addcmul(gain, self.norm(features)))
        # A GPU's group norm is contiguous, compiled or not, and under autocast it is float32. The
        # next convolution would undo both in a pass of its own.
        layout = torch.channels_last if features.stride(1) == 1 else torch.preserve_format
        return modulated.to(features.dtype, memory_format=layout)


class AdaptiveNorm(nn.Module):
    """A Modulation whose γ and β follow from the style."""

    def __init__(self, channels: int, style_size: int) -> None:
        super().__init__()
        self.modulation = Modulation(channels)
        self.style = scaled(nn.Linear(style_size, 2 * channels), fan="out")
        nn.init.ones_(self.style.bias[:channels])

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        gain, offset = self.style(style)[..., None, None].chunk(2, dim=1)
        modulated: Tensor = self.modulation(features, gain, offset)
        return modulated


class ResidualBlock(nn.Module):
    """From `[B, inputs, H, W]` to `outputs` channels, given the step's and latent's embeddings."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        time_size: int,
        style_size: int,
        resample: Literal["down", "up"] | None = None,
    ) -> None:
        super().__init__()
        self.resample = Binomial(inputs, resample) if resample else nn.Identity()
        self.first_norm = AdaptiveNorm(inputs, style_size)
        self.first = scaled(nn.Conv2d(inputs, outputs, 3, padding=1))
        self.time = scaled(nn.Linear(time_size, outputs))
        self.second_norm = AdaptiveNorm(outputs, style_size)
        self.second = scaled(nn.Conv2d(outputs, outputs, 3, padding=1), SILENT)
        projects = resample or inputs != outputs
        self.shortcut = scaled(nn.Conv2d(inputs, outputs, 1)) if projects else nn.Identity()

    def forward(self, features: Tensor, time: Tensor, style: Tensor) -> Tensor:
        hidden = self.first(self.resample(self.first_norm(features, style)))
        hidden = hidden + self.time(time)[..., None, None]
        hidden = self.second(self.second_norm(hidden, style))
        return merge(self.shortcut(self.resample(features)), hidden)


class Attention(nn.Module):
    """One head over all positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = group_norm(channels, affine=True)
        self.query = scaled(nn.Linear(channels, channels), 0.1)
        self.key = scaled(nn.Linear(channels, channels), 0.1)
        self.value = scaled(nn.Linear(channels, channels), 0.1)
        self.output = scaled(nn.Linear(channels, channels), SILENT)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.norm(features).flatten(2).mT[:, None]
        mixed = scaled_dot_product_attention(
            self.query(tokens), self.key(tokens), self.value(tokens)
        )
        return merge(features, self.output(mixed)[:, 0].mT.reshape(features.shape))


class Pyramid(nn.Module):
    """Halves the side signal that runs beside the encoder."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.smooth = Binomial(inputs, "smooth")
        self.convolution = scaled(nn.Conv2d(inputs, outputs, 3, stride=2))

    def forward(self, signal: Tensor) -> Tensor:
        halved: Tensor = self.convolution(self.smooth(signal))
        return halved
