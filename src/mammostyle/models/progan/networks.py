"""The progressive GAN's generator and critic (Karras et al. 2018), on one channel.

Both hold every stage from the start, and run as far as `depth` says. At depth 0 an image has the
`base` shape, each further unit doubles it, and at 2.25 stage 3 has faded in by a quarter.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, interpolate, linear

from mammostyle.imaging.geometry import Shape
from mammostyle.networks.minibatch import minibatch_deviation

_HE_GAIN = math.sqrt(2)


class Equalised(nn.Module):
    """Weights from N(0, 1), scaled as they are used, so that Adam moves all alike (section 4.1)."""

    def __init__(self, shape: Sequence[int], biases: int, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape))
        self.bias = nn.Parameter(torch.zeros(biases))
        self.scale = gain / math.sqrt(math.prod(shape[1:]))


class Convolution(Equalised):
    """An equalised convolution that keeps the size of features `[B, C, H, W]`."""

    def __init__(self, inputs: int, outputs: int, kernel: int, gain: float = _HE_GAIN) -> None:
        super().__init__((outputs, inputs, kernel, kernel), outputs, gain)

    def forward(self, features: Tensor) -> Tensor:
        padding = self.weight.shape[-1] // 2
        return conv2d(features, self.scale * self.weight, self.bias, padding=padding)


class Dense(Equalised):
    """An equalised linear layer from `[B, ...]`, flattened, to `[B, outputs]`."""

    def __init__(self, inputs: int, outputs: int, gain: float = _HE_GAIN) -> None:
        super().__init__((outputs, inputs), outputs, gain)

    def forward(self, features: Tensor) -> Tensor:
        return linear(features.flatten(1), self.scale * self.weight, self.bias)


class Projection(Equalised):
    """From a vector to the first feature map, with one bias for each channel."""

    def __init__(self, inputs: int, outputs: int, base: Shape) -> None:
        super().__init__((outputs * math.prod(base), inputs), outputs, _HE_GAIN / 4)
        self.base = base

    def forward(self, vector: Tensor) -> Tensor:
        features = linear(vector, self.scale * self.weight).view(len(vector), -1, *self.base)
        return features + self.bias[:, None, None]


class PixelNorm(nn.Module):
    """b = a / √(mean over channels of a² + ε), section 4.2."""

    def forward(self, features: Tensor) -> Tensor:
        return features * (features.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()


def fade(depth: float) -> tuple[int, float]:
    """The newest stage at `depth`, and its weight α in (0, 1]."""
    stage = math.ceil(depth)
    return stage, 1 - (stage - depth)


def blend_reals(images: Tensor, depth: float) -> Tensor:
    """Real images as sharp as a generator's at `depth`, so that sharpness tells nothing."""
    _, alpha = fade(depth)
    return images if alpha == 1 else _enlarged(avg_pool2d(images, 2)).lerp(images, alpha)


class Generator(nn.Module):
    """From latents `[B, latent_size]` and labels `[B, labels]` to images."""

    def __init__(self, widths: Sequence[int], base: Shape, latent_size: int, labels: int) -> None:
        super().__init__()

        def stage(start: nn.Module, first: nn.Module, width: int) -> nn.Module:
            second = Convolution(width, width, 3)
            return nn.Sequential(start, first, _leaky(), PixelNorm(), second, _leaky(), PixelNorm())

        self.latent_size = latent_size
        self.stages = nn.ModuleList(
            [stage(PixelNorm(), Projection(latent_size + labels, widths[0], base), widths[0])]
            + [
                stage(nn.Upsample(scale_factor=2), Convolution(coarse, fine, 3), fine)
                for coarse, fine in pairwise(widths)
            ]
        )
        self.to_image = nn.ModuleList(Convolution(width, 1, 1, gain=1) for width in widths)

    def forward(self, latents: Tensor, labels: Tensor, depth: float) -> Tensor:
        """Images `[B, 1, H, W]`, near [-1, 1] but not bounded."""
        newest, alpha = fade(depth)
        features = torch.cat([latents, labels], dim=1)
        for stage in range(newest):
            features = self.stages[stage](features)
        images: Tensor = self.to_image[newest](self.stages[newest](features)).to(latents)
        if alpha == 1:
            return images
        return _enlarged(self.to_image[newest - 1](features).to(latents)).lerp(images, alpha)


class Critic(nn.Module):
    """Scores images `[B, 1, H, W]` in [-1, 1], and guesses their labels."""

    def __init__(self, widths: Sequence[int], base: Shape, labels: int) -> None:
        super().__init__()
        self.from_image = nn.ModuleList(
            nn.Sequential(Convolution(1, width, 1), _leaky()) for width in widths
        )
        self.halvings = nn.ModuleList(
            nn.Sequential(
                Convolution(fine, fine, 3),
                _leaky(),
                Convolution(fine, coarse, 3),
                nn.AvgPool2d(2),
                _leaky(),
            )
            for coarse, fine in pairwise(widths)
        )
        width = widths[0]
        self.head = nn.Sequential(
            Convolution(width + 1, width, 3),
            _leaky(),
            Dense(width * math.prod(base), width),
            _leaky(),
            Dense(width, 1 + labels, gain=1),
        )

    def forward(self, images: Tensor, depth: float) -> tuple[Tensor, Tensor]:
        """Each image's score `[B]`, and a guess at its labels `[B, labels]`."""
        newest, alpha = fade(depth)
        features = self.from_image[newest](images)
        for stage in reversed(range(newest)):
            features = self.halvings[stage](features)
            if stage == newest - 1 and alpha < 1:
                features = self.from_image[stage](avg_pool2d(images, 2)).lerp(features, alpha)
        outputs = self.head(torch.cat([features, minibatch_deviation(features)], dim=1)).to(images)
        return outputs[:, 0], outputs[:, 1:]


def _leaky() -> nn.Module:
    return nn.LeakyReLU(0.2)


def _enlarged(images: Tensor) -> Tensor:
    enlarged: Tensor = interpolate(images, scale_factor=2)
    return enlarged
