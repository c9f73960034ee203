"""The style loss, between distributions of local features, and the loss of lesion contrast."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from mammostyle.models.residual.bands import BANDS, describe, split_bands

_DIRECTIONS = 64


def band_features(images: Tensor, amplitudes: Tensor) -> list[Tensor]:
    """Features that need no weights: the bands at single pixels, and their energy over 8 × 8."""
    channels = describe(*split_bands(images), amplitudes)
    energies = avg_pool2d(channels[:, :BANDS].square(), 8)
    return [channels[..., ::4, ::4], (energies + 0.01).log()]


def style_distance(translated: Sequence[Tensor], target: Sequence[Tensor]) -> Tensor:
    """The mean over pairs of feature maps `[B, C, H, W]` of their sliced Wasserstein distance."""
    distances = [_sliced(*pair) for pair in zip(translated, target, strict=True)]
    return torch.stack(distances).mean()


def _sliced(ours: Tensor, theirs: Tensor) -> Tensor:
    """Heitz et al. (2021), eq. 2-4, with absolute differences in units of the target's spread."""
    directions = normalize(torch.randn(_DIRECTIONS, ours.shape[1], device=ours.device))
    ours, theirs = (
        (directions @ maps.transpose(0, 1).flatten(1)).float().sort().values
        for maps in (ours, theirs)
    )
    spread = theirs.std(dim=1, correction=0).clamp(min=1e-2)
    return ((ours - theirs).abs().mean(dim=1) / spread).mean()


def lost_contrast(spots: Tensor, response: Tensor, least: float) -> Tensor:
    """By how much each spot's retention `[B]` falls short of `least`.

    Retention is the slope r of the least-squares fit  response = r · spot + a.
    """
    centred = spots - spots.mean(dim=(1, 2, 3), keepdim=True)
    missing = (centred * (least * spots - response)).sum(dim=(1, 2, 3))
    # A spot that fell on background or on white has no energy, and costs nothing.
    return (missing / centred.square().sum(dim=(1, 2, 3)).clamp(min=1e-3)).relu()
