"""The change of scanner that best explains a tile's output from its source.

It is a weighted sum of terms for what scanners do: tone, shading, a gain for each octave, and the
processing at the skin. That is too stiff to draw a lesion or to erase one.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from mammostyle.evaluation.fidelity.tiles import Tiles, blur

OCTAVES = (0.7, 1.4, 2.8, 5.6, 11.2)
_SKIN = (1.4, 5, 16)
_REWEIGHTINGS = 3
_RIDGE = 1e-5
_LEAST_NOISE = 1e-3


@dataclass(frozen=True, eq=False)
class Rule:
    """The change that was fitted to each of `tiles`.

    Attributes:
        weights: `[N, T]`, for the terms.
        predicted: `[N, H, W]`: what the rule makes of the source, unclipped.
        moved: The part of that which only follows a shift of under a pixel.
    """

    tiles: Tiles
    weights: Tensor
    predicted: Tensor
    moved: Tensor

    @classmethod
    def fit(cls, tiles: Tiles, ignored: Tensor | None = None) -> "Rule":
        """Learn from ordinary tissue, so that whatever stands out cannot bend the rule to itself.

        `ignored` marks pixels, such as a known lesion's, that must not take part at all.
        """
        terms = _terms(tiles, tiles.source, tiles.toned)
        design = torch.stack([tiles.sample(term) for term in terms], dim=1)
        wanted = tiles.sample(tiles.output)
        # A pixel that was clipped to black or white says nothing about the rule.
        prior = _ordinary(tiles) * ((wanted > 0) & (wanted < 1)) + 1e-6
        if ignored is not None:
            prior *= ~tiles.sample(ignored)
        weights = _robust_fit(design, wanted, prior)
        moved = _sum(terms[-2:], weights[:, -2:])
        return cls(tiles, weights, _sum(terms[:-2], weights[:, :-2]) + moved, moved)

    def apply(self, source: Tensor, toned: Tensor) -> Tensor:
        """What the rule makes of altered sources, such as those with a planted lesion."""
        return _sum(_terms(self.tiles, source, toned), self.weights)


def _sum(terms: list[Tensor], weights: Tensor) -> Tensor:
    total = torch.zeros_like(terms[-1])
    for term, weight in zip(terms, weights.T, strict=True):
        total.addcmul_(term, weight[:, None, None])
    return total


def _terms(tiles: Tiles, source: Tensor, toned: Tensor) -> list[Tensor]:
    """Each `[N, H, W]`. The last two are slopes, which take up a fraction of a pixel's shift."""
    down, across = (torch.linspace(-1, 1, n, device=source.device) for n in source.shape[1:])
    row, column = (each.expand_as(source) for each in (down[:, None], across))
    shading = [torch.ones_like(source), row, column, row * row, row * column, column * column]

    levels = [toned, *(tiles.smooth(toned, sigma) for sigma in OCTAVES)]
    octaves = [finer - coarser for finer, coarser in pairwise(levels)]
    # Local processing, such as CLAHE, makes the image's one curve wrong. These do without it.
    fine, medium = tiles.smooth(source, OCTAVES[0]), tiles.smooth(source, OCTAVES[2])
    untoned = [source - fine, fine - medium, medium]

    tone, background = _standard(tiles, fine), _standard(tiles, medium)
    curve = [tone * tone, tone * tone * tone]
    detail, structure = toned - levels[2], levels[2] - levels[4]
    by_tone = [detail * background, detail * background * background, structure * background]
    by_place = [(detail + structure) * row, (detail + structure) * column]

    air = 1 - tiles.tissue
    near, nearby, far = (blur(air, sigma) for sigma in _SKIN)
    skin = [near * levels[3], nearby * levels[3], far * levels[3], nearby, far, far * far]
    slopes = torch.gradient(levels[1], dim=(1, 2))
    return [*shading, *octaves, levels[-1], *untoned, *curve, *by_tone, *by_place, *skin, *slopes]


def _standard(tiles: Tiles, images: Tensor) -> Tensor:
    """Brightness in the tile's own deviations, held within the range that the fit has seen."""
    seen = tiles.sample(tiles.source)
    mean, deviation = (each[:, None, None] for each in (seen.mean(1), seen.std(1) + _LEAST_NOISE))
    return 3 * torch.tanh((images - mean) / (3 * deviation))


def _ordinary(tiles: Tiles) -> Tensor:
    """`[N, K]`: near 1 in plain tissue, and near 0 on a speck, a line or a mass."""
    weights = torch.ones_like(tiles.sample(tiles.source))
    levels = [tiles.smooth(tiles.source, sigma) for sigma in (OCTAVES[0], OCTAVES[2], OCTAVES[4])]
    for finer, coarser in pairwise(levels):
        band = finer - coarser
        height = tiles.sample(band / (tiles.spread(band) + _LEAST_NOISE))
        weights /= 1 + (height / 2.5) ** 4
    return weights + 0.02


def _robust_fit(design: Tensor, wanted: Tensor, prior: Tensor) -> Tensor:
    """Least squares of `[N, K]` on `[N, T, K]`, reweighted by Cauchy's function."""
    trust, both = prior, torch.cat([design, wanted[:, None]], dim=1)
    for _ in range(_REWEIGHTINGS + 1):
        products = ((design * trust[:, None]) @ both.mT).double()
        diagonal = products.diagonal(dim1=1, dim2=2)
        diagonal += _RIDGE * (diagonal + 3)
        weights: Tensor = torch.linalg.solve(products[..., :-1], products[..., -1]).float()
        errors = wanted - (weights[:, None] @ design)[:, 0]
        scale = 1.4826 * errors.abs().median(dim=1, keepdim=True).values
        trust = prior / (1 + (errors / (3 * scale + _LEAST_NOISE)) ** 2)
    return weights
