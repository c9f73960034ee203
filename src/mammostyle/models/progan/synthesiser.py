"""Drawing whole images of a chosen view and breast size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.imaging.geometry import Shape
from mammostyle.models.progan.networks import Generator

_QUANTILES = np.linspace(0, 1, 21)
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Condition:
    """The view and breast size of one image."""

    view: str | None
    mask_size: float
    """The share of the frame that the breast covers."""


class Conditions(nn.Module):
    """Turns conditions into labels, and remembers how they were distributed in training.

    The tables have a row for each view, and a last one for images of any other or of none.
    """

    counts: Tensor
    size_quantiles: Tensor
    size_moments: Tensor

    def __init__(self, views: Sequence[str]) -> None:
        super().__init__()
        self.views = [*views, None]
        self.register_buffer("counts", torch.zeros(len(self.views), dtype=torch.int64))
        self.register_buffer("size_quantiles", torch.zeros(len(self.views), len(_QUANTILES)))
        self.register_buffer("size_moments", torch.tensor([0.0, 1.0]))

    def fit(self, seen: Sequence[Condition]) -> None:
        """Record the distribution of the training images' conditions."""
        rows, sizes = self._rows(seen), np.array([each.mask_size for each in seen])
        for row in set(rows):
            theirs = sizes[np.equal(rows, row)]
            self.counts[row] = len(theirs)
            self.size_quantiles[row] = torch.from_numpy(np.quantile(theirs, _QUANTILES))
        self.size_moments.copy_(torch.tensor([sizes.mean(), max(sizes.std(), _LEAST_SPREAD)]))

    @property
    def seen(self) -> dict[str | None, int]:
        """The training images of each view that had any."""
        return {view: n for view, n in zip(self.views, self.counts.tolist(), strict=True) if n}

    def labels(self, conditions: Sequence[Condition]) -> Tensor:
        """`[N, views + 1]`: the view, one-hot or all zero, then the standardised size."""
        mean, spread = self.size_moments.tolist()
        views = torch.eye(len(self.views))[self._rows(conditions), :-1]
        sizes = torch.tensor([[(each.mask_size - mean) / spread] for each in conditions])
        return torch.cat([views, sizes], dim=1)

    def size_at(self, view: str | None, quantile: float) -> float:
        """That quantile of the breast sizes that were seen in `view`."""
        table = self.size_quantiles[self.views.index(view)].tolist()
        return float(np.interp(quantile, _QUANTILES, table))

    def draw(
        self, count: int, seed: int, view: str | None = None, size: float | None = None
    ) -> list[Condition]:
        """`count` conditions. A view or size that is not given follows the training images."""
        self._check(view, size)
        counts = np.array(self.counts.tolist())
        drawn = []
        for index in range(count):
            random = np.random.default_rng(derive_seed(seed, "condition", index))
            lot = self.views[random.choice(len(counts), p=counts / counts.sum())]
            chosen = view or lot
            drawn.append(Condition(chosen, size or self.size_at(chosen, random.random())))
        return drawn

    def _check(self, view: str | None, size: float | None) -> None:
        if view is not None and view not in self.seen:
            known = ", ".join(filter(None, self.seen))
            advice = f"Choose from: {known}." if known else "It was told of none, so omit view."
            raise UserError(f"view={view}: the model did not learn that view. {advice}")
        views = [view] if view else list(self.seen)
        low = round(min(self.size_at(each, 0) for each in views), 3)
        high = round(max(self.size_at(each, 1) for each in views), 3)
        if size is not None and not low <= size <= high:
            raise UserError(
                f"size={size:g} is the share of the frame that the breast covers, and the model "
                f"saw only {low} to {high}. Give a value in that range, or omit it."
            )

    def _rows(self, conditions: Sequence[Condition]) -> list[int]:
        return [self.views.index(c.view if c.view in self.views else None) for c in conditions]


class Synthesiser(nn.Module):
    """The averaged generator, with all that is needed to draw from it."""

    depth: Tensor

    def __init__(self, generator: Generator, conditions: Conditions, shape: Shape) -> None:
        super().__init__()
        self.generator = generator
        self.conditions = conditions
        self.shape = shape
        self.register_buffer("depth", torch.zeros((), dtype=torch.float64))

    @property
    def is_grown(self) -> bool:
        """Whether the generator has reached its full size."""
        return float(self.depth) == len(self.generator.stages) - 1

    @torch.no_grad()
    def forward(self, conditions: Sequence[Condition], seeds: Sequence[int]) -> Tensor:
        """`[N, 1, H, W]` in [0, 1], on the CPU. Until the model is grown, they are enlarged."""
        # NumPy's generator, since torch's keeps only 32 bits of a seed, and images would recur.
        size = self.generator.latent_size
        latents = np.stack([np.random.default_rng(s).standard_normal(size) for s in seeds])
        weight = next(self.generator.parameters())
        labels = self.conditions.labels(conditions).to(weight)
        images = self.generator(torch.from_numpy(latents).to(weight), labels, float(self.depth))
        enlarged: Tensor = interpolate((images + 1) / 2, self.shape)
        return enlarged.clamp(0, 1).cpu()
