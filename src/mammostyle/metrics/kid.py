"""The unbiased squared MMD under the kernel (x·y / D + 1)³ (Bińkowski et al., 2018)."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torchmetrics.image.kid import poly_kernel

from mammostyle.errors import UserError
from mammostyle.metrics.features import FeatureMetric, checked_sets
from mammostyle.networks.encoders import Encoder, load_encoder

BLOCK_ROWS = 512
"""Kernels are summed in tiles of this side, so that memory does not grow with the sets."""


class KernelEstimate(NamedTuple):
    """Estimates of MMD², which can be negative because they are unbiased.

    Attributes:
        mean: The mean over random subsets.
        std: The deviation between those subsets. It is not a standard error.
        all_pairs: The estimate from both whole sets, which involves no random draw.
    """

    mean: float
    std: float
    all_pairs: float


def kernel_distance(
    features: Tensor, target: Tensor, *, subsets: int = 50, subset_size: int = 100, seed: int = 0
) -> KernelEstimate:
    """Estimate MMD² between features [N, D] and [M, D], leaving the global generator alone."""
    mean, std = subset_estimates(
        features, target, subsets=subsets, subset_size=subset_size, seed=seed
    )
    features, target = checked_sets(features, target)
    return KernelEstimate(mean, std, all_pairs=float(_squared_mmd(target, features)))


def subset_estimates(
    features: Tensor, target: Tensor, *, subsets: int = 50, subset_size: int = 100, seed: int = 0
) -> tuple[float, float]:
    """The `mean` and `std` of `kernel_distance`, without the cost of all pairs."""
    _check_subsets(subsets, subset_size)
    features, target = checked_sets(features, target)
    smaller = min(len(features), len(target))
    if subset_size > smaller:
        raise UserError(
            f"metrics.kid.subset_size={subset_size} exceeds the number of images: there are "
            f"{len(features)} to score and {len(target)} of the target. Set it to {smaller} or "
            "less, or score more images."
        )
    generator = torch.Generator().manual_seed(seed)

    def draw(rows: Tensor) -> Tensor:
        return rows[torch.randperm(len(rows), generator=generator)[:subset_size]]

    estimates = torch.stack([_squared_mmd(draw(target), draw(features)) for _ in range(subsets)])
    return float(estimates.mean()), float(estimates.std(correction=0))


def _squared_mmd(x: Tensor, y: Tensor) -> Tensor:
    """Unlike torchmetrics' `poly_mmd`, this allows sets of different sizes."""
    return _mean_within(x) + _mean_within(y) - 2 * _kernel_sum(x, y) / (len(x) * len(y))


def _mean_within(x: Tensor) -> Tensor:
    """The kernel's mean over pairs of distinct rows."""
    diagonal = (x.square().mean(dim=1) + 1) ** 3
    return (_kernel_sum(x, x) - diagonal.sum()) / (len(x) * (len(x) - 1))


def _kernel_sum(x: Tensor, y: Tensor) -> Tensor:
    tiles = product(x.split(BLOCK_ROWS), y.split(BLOCK_ROWS))
    return sum((poly_kernel(a, b).sum() for a, b in tiles), x.new_zeros(()))


def _check_subsets(subsets: int, subset_size: int) -> None:
    for key, value, least in [("subsets", subsets, 1), ("subset_size", subset_size, 2)]:
        if not isinstance(value, int) or value < least:
            raise UserError(f"metrics.kid.{key}={value}: give a whole number, {least} or more.")


class KernelDistance(FeatureMetric):
    """`kernel_distance` on an encoder's features."""

    def __init__(
        self,
        encoder: Encoder,
        *,
        subsets: int = 50,
        subset_size: int = 100,
        seed: int = 0,
        sync_on_compute: bool = True,
    ) -> None:
        super().__init__(encoder, sync_on_compute=sync_on_compute)
        _check_subsets(subsets, subset_size)
        self.subsets = subsets
        self.subset_size = subset_size
        self.seed = seed

    def compute(self) -> KernelEstimate:
        return kernel_distance(
            *self._sets(), subsets=self.subsets, subset_size=self.subset_size, seed=self.seed
        )


class KID(KernelDistance):
    """The kernel Inception distance, with the published weights or those in a local file."""

    def __init__(
        self,
        *,
        weights: Path | None = None,
        subsets: int = 50,
        subset_size: int = 100,
        seed: int = 0,
        sync_on_compute: bool = True,
    ) -> None:
        super().__init__(
            load_encoder("inception", weights=weights),
            subsets=subsets,
            subset_size=subset_size,
            seed=seed,
            sync_on_compute=sync_on_compute,
        )
