"""MS-SSIM between random pairs of images, as a measure of variety (Odena et al., 2017)."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError
from mammostyle.metrics.checked import Checked, in_chunks, require_side
from mammostyle.networks.encoders.base import check_images

# Wang et al.'s exponents from fine to coarse, and the shortest side that has room for each scale.
_EXPONENTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_SIDES = (11, 22, 44, 99, 176)
LEAST_SIDE = _SIDES[0]
# Enough draws to fill the count even when most pairs show one person twice.
_DRAWS_PER_PAIR = 50


def scale_count(shape: Sequence[int]) -> int:
    """How many of MS-SSIM's five scales fit an image of this height and width."""
    return sum(min(shape) >= side for side in _SIDES)


def ms_ssim(images: Tensor, others: Tensor) -> Tensor:
    """MS-SSIM [B] of each pair. A negative correlation at any scale makes it 0.

    Below 176 px the coarsest scales are dropped and the other exponents scaled up to the same sum.
    """
    check_images(images, "The images")
    check_images(others, "The other images")
    if images.shape != others.shape:
        raise UserError(f"MS-SSIM cannot pair {list(images.shape)} with {list(others.shape)}.")
    require_side(Checked(images), LEAST_SIDE, "MS-SSIM")
    kept = _EXPONENTS[: scale_count(images.shape[2:])]
    exponents = tuple(each * sum(_EXPONENTS) / sum(kept) for each in kept)

    def score(x: Checked, y: Checked) -> Tensor:
        return multiscale_structural_similarity_index_measure(
            x.given, y.given, data_range=1.0, betas=exponents, normalize="relu", reduction="none"
        ).reshape(-1)

    dtype = torch.promote_types(images.dtype, torch.float32)
    return in_chunks(score, Checked(images.to(dtype)), Checked(others.to(dtype)))


def draw_pairs(
    people: Sequence[Hashable], others: Sequence[Hashable] | None, count: int, seed: int
) -> list[tuple[int, int]]:
    """Up to `count` distinct pairs of indices that show two people; within one set if no others."""
    partners = people if others is None else others
    total = len(people) * len(partners)
    draws = np.random.default_rng(seed).choice(total, min(total, _DRAWS_PER_PAIR * count), False)
    pairs = (divmod(int(draw), len(partners)) for draw in draws)
    allowed = [(i, j) for i, j in pairs if people[i] != partners[j] and (others or i < j)]
    return allowed[:count]


class MSSSIMDiversity(Metric):
    """Mean MS-SSIM of random pairs: `within` the scored set, `within_target`, and `between` them.

    A set that has collapsed scores higher within itself than the target does. Every image is kept
    until `compute`, at 4 bytes a pixel.
    """

    is_differentiable = False
    full_state_update = False
    translated: list[Tensor]
    target: list[Tensor]
    sides: Tensor

    def __init__(self, *, pairs: int = 200, seed: int = 0, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        if pairs < 1:
            raise UserError(f"pairs={pairs}: give 1 or more.")
        self.pairs = pairs
        self.seed = seed
        # The pixels are kept flat, since a rank that saw no image sends an empty vector.
        self.add_state("translated", default=[], dist_reduce_fx="cat")
        self.add_state("target", default=[], dist_reduce_fx="cat")
        self.add_state("sides", default=torch.tensor([0, 0]), dist_reduce_fx="max")

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    def update(self, images: Tensor, real: bool) -> None:
        """Add images [B, 1, H, W] in [0, 1]: the target's if `real`, otherwise generated ones."""
        check_images(images, "The images")
        require_side(Checked(images), LEAST_SIDE, "MS-SSIM")
        sides = list(images.shape[2:])
        if self.sides.tolist() not in ([0, 0], sides):
            raise UserError(
                f"These images are {sides} px and earlier ones {self.sides.tolist()}. Bring both "
                "sets to one size."
            )
        self.sides = torch.tensor(sides, device=self.device)
        (self.target if real else self.translated).append(images.detach().float().flatten().clone())

    def forward(self, images: Tensor, real: bool) -> None:
        """The same as `update`: a batch from one set has no score of its own to return."""
        self.update(images, real)

    def compute(self) -> dict[str, Tensor]:
        ours, theirs = (
            dim_zero_cat(state).view(-1, 1, 1, *self.sides.tolist()) if len(state) else state
            for state in (self.translated, self.target)
        )
        if min(len(ours), len(theirs)) < 2:
            raise UserError(
                f"Pairs need at least 2 images in each set, but there are {len(ours)} to score "
                f"and {len(theirs)} of the target."
            )
        found = {}
        sets = {
            "within": (ours, ours),
            "within_target": (theirs, theirs),
            "between": (ours, theirs),
        }
        for name, (x, y) in sets.items():
            others = None if x is y else range(len(x), len(x) + len(y))
            pairs = draw_pairs(range(len(x)), others, self.pairs, self.seed)
            found[name] = torch.cat([ms_ssim(x[i], y[j]) for i, j in pairs]).mean()
        return found
