"""The generator and PatchGAN of Zhu et al. (2017), for images in [-1, 1].

Layers stand at the official positions, so that parameter names match the official files.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from mammostyle.networks.winograd import WinogradConv


class InstanceNorm(nn.GroupNorm):
    """One group per channel. Unlike `nn.InstanceNorm2d`, it keeps the channels-last layout."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, affine=False)

    def forward(self, features: Tensor) -> Tensor:
        if not (features.is_cpu and features.requires_grad):
            return super().forward(features)
        # A CPU vectorises group norm's gradient within a group, and batch norm's across channels.
        return torch.cat([batch_norm(one, None, None, training=True) for one in features.split(1)])


def initialise(network: nn.Module) -> None:
    """Draw every convolution's weights from N(0, 0.02²), and zero its bias."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class ResidualBlock(nn.Module):
    """Adds two normalised 3 × 3 convolutions to features `[B, width, H, W]`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_block = nn.Sequential(
            nn.ReflectionPad2d(1),
            WinogradConv(width, width),
            InstanceNorm(width),
            nn.ReLU(inplace=True),
            nn.ReflectionPad2d(1),
            WinogradConv(width, width),
            InstanceNorm(width),
        )

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.conv_block(features)
        return features + change


class ResnetGenerator(nn.Module):
    """Maps `[B, channels, H, W]` in [-1, 1] to the same, if H and W are multiples of 4."""

    def __init__(self, channels: int = 1, width: int = 64, blocks: int = 9) -> None:
        super().__init__()
        self.channels = channels

        def stage(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [convolution, InstanceNorm(convolution.out_channels), nn.ReLU(inplace=True)]

        self.model = nn.Sequential(
            nn.ReflectionPad2d(3),
            *stage(nn.Conv2d(channels, width, 7)),
            *stage(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            *stage(nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1)),
            *(ResidualBlock(4 * width) for _ in range(blocks)),
            *stage(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, padding=1, output_padding=1)),
            *stage(nn.ConvTranspose2d(2 * width, width, 3, 2, padding=1, output_padding=1)),
            nn.ReflectionPad2d(3),
            nn.Conv2d(width, channels, 7),
            nn.Tanh(),
        )
        initialise(self)

    def forward(self, images: Tensor) -> Tensor:
        translated: Tensor = self.model(images)
        return translated


class PatchGAN(nn.Module):
    """Scores `[B, 1, h, w]` for windows of an image: 70 px wide with 3 `halvings`, 34 with 2."""

    def __init__(self, channels: int = 1, width: int = 64, halvings: int = 3) -> None:
        super().__init__()
        widths = [width * min(2**level, 8) for level in range(halvings + 1)]
        layers: list[nn.Module] = [
            nn.Conv2d(channels, width, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2, inplace=True),
        ]
        for level in range(1, halvings + 1):
            stride = 2 if level < halvings else 1
            layers += [
                nn.Conv2d(widths[level - 1], widths[level], 4, stride, padding=1),
                InstanceNorm(widths[level]),
                nn.LeakyReLU(0.2, inplace=True),
            ]
        self.model = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4, padding=1))
        initialise(self)

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.model(images)
        return scores
