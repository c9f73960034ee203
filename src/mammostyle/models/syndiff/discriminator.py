"""Judges whether one image is a plausible denoising step from another."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from mammostyle.models.syndiff.layers import SILENT, Binomial, embed_step, merge, scaled
from mammostyle.networks.minibatch import minibatch_deviation
from mammostyle.networks.winograd import WinogradConv


class DiffusiveDiscriminator(nn.Module):
    """Scores pairs of noisy images `[B, 1, H, W]` at diffusion steps `[B]`."""

    def __init__(self, width: int = 128, blocks: int = 6, time_size: int = 256) -> None:
        super().__init__()
        self.time_size = time_size
        self.time = nn.Sequential(
            scaled(nn.Linear(time_size, time_size), fan="out"),
            nn.LeakyReLU(0.2),
            scaled(nn.Linear(time_size, time_size), fan="out"),
            nn.LeakyReLU(0.2),
        )
        widths = [width * min(2**level, 4) for level in range(blocks + 1)]
        self.stem = scaled(nn.Conv2d(2, width, 1), fan="out")
        self.blocks = nn.ModuleList(_Block(*pair, time_size) for pair in pairwise(widths))
        self.last = scaled(nn.Conv2d(widths[-1] + 1, widths[-1], 3, padding=1), fan="out")
        self.score = scaled(nn.Linear(widths[-1], 1), fan="out")

    def forward(self, cleaner: Tensor, step: Tensor, noisier: Tensor) -> Tensor:
        """Logits `[B, 1]` for x_t, t and x_{t+1}."""
        time = self.time(embed_step(step, self.time_size).to(self.score.weight))
        features = self.stem(torch.cat([cleaner, noisier], dim=1))
        for block in self.blocks:
            features = block(features, time)
        features = self.last(torch.cat([features, minibatch_deviation(features)], dim=1))
        logits: Tensor = self.score(leaky_relu(features, 0.2).sum(dim=(2, 3)))
        return logits


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, time_size: int) -> None:
        super().__init__()
        self.first = scaled(WinogradConv(inputs, outputs, padding=1), fan="out")
        self.time = scaled(nn.Linear(time_size, outputs), fan="out")
        self.second = scaled(WinogradConv(outputs, outputs, padding=1), SILENT, fan="out")
        self.shortcut = scaled(nn.Conv2d(inputs, outputs, 1, bias=False), fan="out")
        self.halve_input = Binomial(inputs, "down")
        self.halve_hidden = Binomial(outputs, "down")

    def forward(self, features: Tensor, time: Tensor) -> Tensor:
        hidden = self.first(leaky_relu(features, 0.2)) + self.time(time)[..., None, None]
        hidden = leaky_relu(hidden, 0.2)
        # A 32 px image is down to one pixel before the sixth block.
        if min(features.shape[2:]) > 1:
            features, hidden = self.halve_input(features), self.halve_hidden(hidden)
        return merge(self.second(hidden), self.shortcut(features))
