"""The U-Net that estimates a clean image from a noisy one and a guide from the other domain."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from mammostyle.models.syndiff.blocks import Attention, Pyramid, ResidualBlock, group_norm
from mammostyle.models.syndiff.layers import SILENT, embed_step, merge, scaled

LATENT_SIZE = 100


class Denoiser(nn.Module):
    """Level k has `width * multipliers[k]` channels, at 1 / 2**k of the image's side.

    Attention belongs to levels. The reference ties it to a running side of 16 px, and so fails on
    any size but the one it was built for.
    """

    def __init__(
        self,
        width: int = 64,
        multipliers: Sequence[int] = (1, 1, 2, 2, 4, 4),
        blocks: int = 2,
        attention_levels: Collection[int] = (4,),
        style_size: int = 256,
    ) -> None:
        super().__init__()
        self.width = width
        self.side_multiple: int = 2 ** (len(multipliers) - 1)
        block = partial(ResidualBlock, time_size=4 * width, style_size=style_size)
        self.mapping = nn.Sequential()
        for inputs, outputs in pairwise([LATENT_SIZE, *[style_size] * 4]):
            self.mapping.extend([scaled(nn.Linear(inputs, outputs), fan="out"), nn.SiLU()])
        self.time = nn.Sequential(
            scaled(nn.Linear(width, 4 * width)),
            nn.SiLU(),
            scaled(nn.Linear(4 * width, 4 * width)),
            nn.SiLU(),
        )
        self.stem = scaled(nn.Conv2d(2, width, 3, padding=1))

        channels, signal, skips = width, 2, [width]
        self.encoder = nn.ModuleList()
        for level, multiplier in enumerate(multipliers):
            for _ in range(blocks):
                residual = block(channels, channels := width * multiplier)
                attention = [Attention(channels)] if level in attention_levels else []
                self.encoder.append(_Stage([residual, *attention]))
                skips.append(channels)
            if level < len(multipliers) - 1:
                halve = block(channels, channels, resample="down")
                self.encoder.append(_Halving(halve, Pyramid(signal, channels)))
                signal = channels
                skips.append(channels)

        self.middle = _Stage(
            [block(channels, channels), Attention(channels), block(channels, channels)]
        )

        self.decoder = nn.ModuleList()
        for level, multiplier in reversed(list(enumerate(multipliers))):
            for _ in range(blocks + 1):
                stage = _Stage([block(channels + skips.pop(), channels := width * multiplier)])
                self.decoder.append(stage)
            if level in attention_levels:
                stage.append(Attention(channels))
            if level > 0:
                stage.append(block(channels, channels, resample="up"))

        # The second output channel is never used; the reference has it, and so do its files.
        last = scaled(nn.Conv2d(channels, 2, 3, padding=1), SILENT)
        self.head = nn.Sequential(group_norm(channels, affine=True), nn.SiLU(), last, nn.Tanh())

    def forward(self, noisy: Tensor, guide: Tensor, step: Tensor, latent: Tensor) -> Tensor:
        """Images are `[B, 1, H, W]`, `step` is `[B]` from 0, and `latent` is `[B, 100]`."""
        time = self.time(embed_step(step, self.width).to(latent))
        style = self.mapping(latent * (latent.square().mean(1, keepdim=True) + 1e-8).rsqrt())
        signal = torch.cat([noisy, guide], dim=1)
        skips = [self.stem(signal)]
        for stage in self.encoder:
            if isinstance(stage, _Halving):
                signal = stage(skips[-1], signal, time, style)
                skips.append(signal)
            else:
                skips.append(stage(skips[-1], time, style))
        features = self.middle(skips[-1], time, style)
        for stage in self.decoder:
            features = stage(torch.cat([features, skips.pop()], dim=1), time, style)
        clean: Tensor = self.head(features)[:, :1]
        return clean


class _Stage(nn.ModuleList):
    """The blocks from one skip connection to the next."""

    def forward(self, features: Tensor, time: Tensor, style: Tensor) -> Tensor:
        for block in self:
            conditions = () if isinstance(block, Attention) else (time, style)
            features = block(features, *conditions)
        return features


class _Halving(nn.Module):
    def __init__(self, block: ResidualBlock, pyramid: Pyramid) -> None:
        super().__init__()
        self.block = block
        self.pyramid = pyramid

    def forward(self, features: Tensor, signal: Tensor, time: Tensor, style: Tensor) -> Tensor:
        return merge(self.block(features, time, style), self.pyramid(signal))
