"""The style loss, between distributions of local features, and the losses that guard content."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from mammostyle.models.residual.bands import BANDS, describe, split_bands
from mammostyle.models.residual.ridges import elongations

_DIRECTIONS = 64
_GRAIN_BANDS = 2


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


def changed_contrast(spots: Tensor, response: Tensor, least: float, most: float | None) -> Tensor:
    """By how much each spot's retention `[B]` falls short of `least`, or exceeds `most`.

    Retention is the slope r of the least-squares fit  response = r · spot + a.
    """
    centred = spots - spots.mean(dim=(1, 2, 3), keepdim=True)
    # A spot that fell on background or on white has no energy, and costs nothing.
    energy = centred.square().sum(dim=(1, 2, 3)).clamp(min=1e-3)

    def excess(bound: float) -> Tensor:
        return (centred * (response - bound * spots)).sum(dim=(1, 2, 3)) / energy

    return (-excess(least)).relu() + (0 if most is None else excess(most).relu())


def unexplained(before: Tensor, after: Tensor, noise: Tensor) -> Tensor:
    """`[B]`: what one scanner cannot explain of a batch's change, over each patch's own detail.

    A scanner has a gain for each band and for fine grain, which may follow brightness, a tone
    curve, and fixed gains for ridges. They are fitted to all patches by least squares. `noise` is
    what the grain was made of.
    """
    with torch.autocast(before.device.type, enabled=False):
        before, tissue = before.float(), before > -1
        details, shading = split_bands(before)
        grain = split_bands(noise.float())[0][:, :_GRAIN_BANDS]
        plain = torch.cat([details, grain, torch.ones_like(shading), shading**2], dim=1)
        terms = torch.cat([plain, plain * shading, elongations(before)], dim=1)
        terms = (terms * tissue).transpose(0, 1).flatten(1)
        terms, change = normalize(terms), (after.float() - before).flatten()
        damping = 1e-5 * torch.eye(len(terms), device=terms.device)
        # At their optimum, the weights need no gradient.
        weights = torch.linalg.solve(terms @ terms.T + damping, terms @ change.detach())
        left = (change - weights @ terms).view_as(before)
        # By the median, or the skin line would buy the right to draw in smooth tissue.
        sizes = (before - shading).abs().where(tissue, torch.nan).flatten(1).nanmedian(dim=1).values
        deviation: Tensor = (left.square().mean(dim=(1, 2, 3)) + 1e-12).sqrt()
        return deviation.div((1.4826 * sizes.nan_to_num()).clamp(min=5e-3))
