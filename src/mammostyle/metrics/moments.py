"""Whether an image's first moments give away which of two sets it is from."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from scipy.special import digamma
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import check_images

MOMENTS = ("mean", "variance", "skewness", "kurtosis", "hyperskewness")
NEIGHBOURS = 3
_JITTER = 1e-10
_SUPPORT = (0.025, 0.975)


def image_moments(images: Tensor) -> Tensor:
    """`MOMENTS` [B, 5] of each image's pixels. The last three are standardised, and 0 if flat."""
    check_images(images, "The images")
    pixels = images.detach().cpu().double().flatten(1)
    variance, mean = torch.var_mean(pixels, dim=1, correction=0, keepdim=True)
    z = torch.where(variance > 0, (pixels - mean) / variance.sqrt(), 0)
    higher = [z.pow(order).mean(dim=1, keepdim=True) for order in (3, 4, 5)]
    return torch.cat([mean, variance, *higher], dim=1)


def mutual_information(
    values: ArrayLike, target: ArrayLike, *, k: int = NEIGHBOURS, seed: int = 0
) -> float:
    """Between a value and the set that it is from, in nats (Ross, 2014), clipped at 0.

    Sets that do not overlap reach the entropy of their shares: ln 2 if they are equally large.
    """
    sets = _checked(values, target, least=k + 1)
    everything = np.concatenate(sets)
    # Tied values would have no k-th neighbour.
    noise = np.random.default_rng(seed).normal(size=len(everything))
    everything = (everything - everything.mean()) / (everything.std() or 1) + _JITTER * noise
    tree, terms = KDTree(everything[:, None]), []
    for own in np.split(everything[:, None], [len(sets[0])]):
        radii = KDTree(own).query(own, [k + 1], p=1)[0][:, 0]
        # m counts the k-th neighbour, but not the point itself.
        m = tree.query_ball_point(own, radii, p=1, return_length=True) - 1
        terms.append(digamma(len(everything)) - digamma(len(own)) + digamma(k) - digamma(m))
    return max(0.0, float(np.concatenate(terms).mean()))


def support_overlap(values: ArrayLike, target: ArrayLike) -> float:
    """Of the ranges that hold the middle 95% of each set: their common length over their span."""
    lows, highs = np.transpose(
        [np.quantile(each, _SUPPORT) for each in _checked(values, target, 2)]
    )
    span = highs.max() - lows.min()
    return max(0.0, float((highs.min() - lows.max()) / span)) if span else 1.0


def _checked(values: ArrayLike, target: ArrayLike, least: int) -> list[NDArray[np.float64]]:
    sets = [np.asarray(each, dtype=np.float64) for each in (values, target)]
    if not all(each.ndim == 1 and len(each) >= least and np.isfinite(each).all() for each in sets):
        raise UserError(
            f"Give a finite value for each of at least {least} images in each set. These have "
            f"shapes {list(sets[0].shape)} and {list(sets[1].shape)}."
        )
    return sets


class MomentInformation(Metric):
    """For each of `MOMENTS`, its `mutual_information` as `mi_NAME` and its `overlap_NAME`."""

    is_differentiable = False
    full_state_update = False
    translated: list[Tensor]
    target: list[Tensor]

    def __init__(self, *, k: int = NEIGHBOURS, seed: int = 0, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        if k < 1:
            raise UserError(f"k={k}: give 1 or more neighbours.")
        self.k = k
        self.seed = seed
        self.add_state("translated", default=[], dist_reduce_fx="cat")
        self.add_state("target", default=[], dist_reduce_fx="cat")

    @property
    def dtype(self) -> torch.dtype:
        # A rank that saw no image sends an empty vector of this type, which must match the rest.
        return torch.float32

    def update(self, images: Tensor, real: bool) -> None:
        """Add images [B, 1, H, W] in [0, 1]: the target's if `real`, otherwise generated ones."""
        moments = image_moments(images).float().flatten().to(self.device)
        (self.target if real else self.translated).append(moments)

    def forward(self, images: Tensor, real: bool) -> None:
        """The same as `update`: a batch from one set has no score of its own to return."""
        self.update(images, real)

    def compute(self) -> dict[str, Tensor]:
        ours, theirs = (
            (dim_zero_cat(state) if len(state) else torch.empty(0)).view(-1, len(MOMENTS)).cpu()
            for state in (self.translated, self.target)
        )
        found = {}
        for name, x, y in zip(MOMENTS, ours.T.numpy(), theirs.T.numpy(), strict=True):
            found[f"mi_{name}"] = mutual_information(x, y, k=self.k, seed=self.seed)
            found[f"overlap_{name}"] = support_overlap(x, y)
        return {name: torch.tensor(value, device=self.device) for name, value in found.items()}
