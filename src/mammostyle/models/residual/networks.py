"""A change of tone, sharpness and grain, in which each pixel depends only on those near it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from mammostyle.models.residual import bands
from mammostyle.models.residual.bands import BANDS, describe, split_bands
from mammostyle.models.residual.ridges import SCALES, elongations

DILATIONS = (1, 2, 4, 8)
RADIUS = bands.RADIUS + sum(DILATIONS)
"""No output pixel depends on input further away."""
TONES = 65

# The deviation of unit white noise in each band.
_WHITE_AMPLITUDES = (0.8004, 0.2729, 0.1198, 0.0578)
# Adam moves all numbers at one pace, so this factor lets the gains of the whole image lead.
_GLOBAL_PACE = 5
# Grain of either sign looks alike, so a gain of zero would have no gradient.
_FIRST_GRAIN = 0.1
_NEAR_BLACK = 0.15


class ToneCurve(nn.Module):
    """A rising, piecewise linear map of [-1, 1] that leaves black alone. It starts straight."""

    tones: Tensor
    _LEAST_SLOPE = 0.25

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("tones", torch.linspace(-1, 1, TONES))

    def follow(self, tones: Tensor) -> None:
        """Go through `TONES` evenly spaced values, but never so flatly that detail is lost."""
        rises = tones.diff().clamp(min=self._LEAST_SLOPE * 2 / (TONES - 1))
        self.tones[1:] = rises.cumsum(0) * (2 / rises.sum()).clamp(max=1) - 1

    def forward(self, images: Tensor) -> Tensor:
        places = (images + 1) * (TONES - 1) / 2
        below = places.long().clamp(0, TONES - 2)
        return self.tones[below].lerp(self.tones[below + 1], places - below)


class ResidualGenerator(nn.Module):
    """With x the image after its tone curve, and gains g that a small network sets at each pixel:

        x + Σ g·(a band of x) + g·(the shading of x) + Σ g·(a band of noise) + g

    With `ridges`, a fixed share of each of the `elongations` of x is added too. If `eased`, the
    change dies away towards black, where it would dot the skin's ragged outline.
    Images are in [-1, 1], and the black background stays black.
    """

    amplitudes: Tensor
    """Of the bands of x, over the training patches."""

    def __init__(self, width: int, *, ridges: bool = True, eased: bool = True) -> None:
        super().__init__()
        self.eased = eased
        terms = 2 * BANDS + 2
        self.tone_curve = ToneCurve()
        self.register_buffer("amplitudes", torch.ones(BANDS, 1, 1))
        self.first = nn.Conv2d(BANDS + 1, width, 1)
        # Zeros would show the network where a patch ends, and it learns to treat a frame apart.
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, padding_mode="reflect")
            for dilation in DILATIONS
        )
        self.local_gains = nn.Conv2d(width, terms, 1, bias=False)
        nn.init.zeros_(self.local_gains.weight)
        start = torch.zeros(terms, 1, 1)
        start[-BANDS:] = _FIRST_GRAIN / _GLOBAL_PACE
        self.global_gains = nn.Parameter(start)
        self.ridge_gains = nn.Parameter(torch.zeros(SCALES, 1, 1)) if ridges else None

    def forward(self, images: Tensor, noise: Tensor) -> Tensor:
        """`noise` is standard normal, and of the images' shape."""
        toned: Tensor = self.tone_curve(images)
        details, shading = split_bands(toned)
        features = self.first(describe(details, shading, self.amplitudes))
        for layer in self.layers:
            features = features + layer(leaky_relu(features, 0.2))
        gains = self.local_gains(leaky_relu(features, 0.2)) + _GLOBAL_PACE * self.global_gains

        grain = split_bands(noise)[0] * self.amplitudes
        grain = grain / grain.new_tensor(_WHITE_AMPLITUDES)[:, None, None]
        offset = self.amplitudes.mean().expand_as(shading)
        terms = torch.cat([details, shading / 2, offset, grain], dim=1)
        change: Tensor = (gains * terms).sum(dim=1, keepdim=True)
        if self.ridge_gains is not None:
            lines = _GLOBAL_PACE * self.ridge_gains * elongations(toned)
            change = change + lines.sum(dim=1, keepdim=True)
        lit = ((images + 1) / _NEAR_BLACK).clamp(0, 1) if self.eased else images > -1
        return (toned + change * lit).clamp(-1, 1)
