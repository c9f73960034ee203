"""The Fréchet distance between Gaussians fitted to two sets of features (Heusel et al., 2017)."""

import math
from pathlib import Path
from typing import Literal, get_args

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.metrics.features import FeatureMetric, checked_sets
from mammostyle.networks.encoders import load_encoder

Precision = Literal["float64", "float32"]


def frechet_distance(
    features: Tensor, target: Tensor, *, precision: Precision = "float64"
) -> float:
    """|μ1 − μ2|² + tr Σ1 + tr Σ2 − 2 tr √(Σ1 Σ2), for features [N, D] and [M, D].

    The estimate is biased upwards in small sets, so compare values only at equal N and M.
    `precision="float32"` is for studying rounding error, and its result can even be negative.
    """
    if precision not in get_args(Precision):
        raise UserError(f"precision={precision!r}: choose float64 or float32.")
    features, target = checked_sets(features, target)
    if precision == "float32":
        return _from_covariances(features.float(), target.float())
    a, b = covariance_root(features), covariance_root(target)
    # With Σ1 = AᵀA and Σ2 = BᵀB, tr √(Σ1 Σ2) is the sum of the singular values of ABᵀ. Unlike a
    # matrix square root, that stays accurate when the covariances are singular.
    overlap = torch.linalg.svdvals(a @ b.T).sum()
    offset = (features.mean(dim=0) - target.mean(dim=0)).square().sum()
    return max(0.0, float(offset + a.square().sum() + b.square().sum() - 2 * overlap))


def _from_covariances(features: Tensor, target: Tensor) -> float:
    """The usual route, through the eigenvalues of Σ1 Σ2, in the precision of its input."""
    first, second = (torch.atleast_2d(rows.T.cov()) for rows in (features, target))
    product = first @ second
    if not product.isfinite().all():
        raise UserError("The features' covariances overflow float32. Use precision=float64.")
    overlap = torch.linalg.eigvals(product).sqrt().real.sum()
    offset = (features.mean(dim=0) - target.mean(dim=0)).square().sum()
    return float(offset + first.trace() + second.trace() - 2 * overlap)


def covariance_root(features: Tensor) -> Tensor:
    """A matrix A [min(N, D), D] such that AᵀA is the sample covariance."""
    samples, width = features.shape
    centred = (features - features.mean(dim=0)) / math.sqrt(samples - 1)
    return centred if samples <= width else torch.linalg.qr(centred, mode="r").R


class FrechetDistance(FeatureMetric):
    """`frechet_distance` on an encoder's features."""

    def compute(self) -> Tensor:
        return self._result(frechet_distance(*self._sets()))


class FID(FrechetDistance):
    """The Fréchet Inception distance, with the published weights or those in a local file."""

    def __init__(self, *, weights: Path | None = None, sync_on_compute: bool = True) -> None:
        encoder = load_encoder("inception", weights=weights)
        super().__init__(encoder, sync_on_compute=sync_on_compute)
