"""The Inception Score (Salimans et al., 2016), which never looks at the target's images."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError
from mammostyle.networks.encoders.inception import FEATURES, Inception

SPLITS = 10


class InceptionEstimate(NamedTuple):
    """The mean over splits, and the deviation between them, which is not a standard error."""

    mean: float
    std: float


def inception_score(logits: Tensor, *, splits: int = SPLITS, seed: int = 0) -> InceptionEstimate:
    """exp(mean KL(p(y|x) ‖ p(y))) in each of `splits` random parts of `logits` [N, classes].

    `Inception.logits` makes those from the features that FID and KID use. A part's score cannot
    exceed its number of images, so compare values only at equal N.
    """
    if logits.ndim != 2 or not logits.isfinite().all():
        raise UserError(f"The logits, of shape {list(logits.shape)}, must be finite [N, classes].")
    if not 1 <= splits <= len(logits) // 2:
        raise UserError(
            f"The Inception Score needs at least 2 images in each of its splits={splits}, but "
            f"there are {len(logits)}. Score more images, or use fewer splits."
        )
    order = torch.randperm(len(logits), generator=torch.Generator().manual_seed(seed))
    parts = logits.detach().cpu().double()[order].softmax(dim=1).tensor_split(splits)
    # The mean divergence is the entropy of the mean less the mean entropy.
    scores = torch.stack([_entropy(p.mean(dim=0)) - _entropy(p).mean() for p in parts]).exp()
    return InceptionEstimate(float(scores.mean()), float(scores.std(correction=0)))


def _entropy(probabilities: Tensor) -> Tensor:
    return -probabilities.xlogy(probabilities).sum(dim=-1)


class InceptionScore(Metric):
    """`inception_score` of images, with the published weights or those in a local file."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    encoder: Inception
    features: list[Tensor]

    def __init__(
        self,
        *,
        weights: Path | None = None,
        splits: int = SPLITS,
        seed: int = 0,
        sync_on_compute: bool = True,
    ) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        # Not a submodule, so it stays out of a parent's state_dict, optimiser and weight init.
        object.__setattr__(self, "encoder", Inception("inception", weights))
        self.splits = splits
        self.seed = seed
        self.add_state("features", default=[], dist_reduce_fx="cat")

    @property
    def dtype(self) -> torch.dtype:
        # A rank that saw no image sends an empty vector of this type, which must match the rest.
        return torch.float32

    def update(self, images: Tensor) -> None:
        """Add images [B, 1, H, W] in [0, 1]."""
        self.features.append(self.encoder.to(self.device)(images).flatten())

    def forward(self, images: Tensor) -> None:
        """The same as `update`: one batch is too few images to have a score of its own."""
        self.update(images)

    def compute(self) -> InceptionEstimate:
        features = dim_zero_cat(self.features) if len(self.features) else torch.empty(0)
        logits = self.encoder.logits(features.view(-1, FEATURES))
        return inception_score(logits, splits=self.splits, seed=self.seed)
