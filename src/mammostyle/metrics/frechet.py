"""The Fréchet distance between Gaussians fitted to two sets of features (Heusel et al., 2017)."""

import math
from pathlib import Path

import torch
from torch import Tensor

from mammostyle.metrics.features import FeatureMetric, checked_sets
from mammostyle.networks.encoders import load_encoder


def frechet_distance(features: Tensor, target: Tensor) -> float:
    """|μ1 − μ2|² + tr Σ1 + tr Σ2 − 2 tr √(Σ1 Σ2), for features [N, D] and [M, D].

    The estimate is biased upwards in small sets, so compare values only at equal N and M.
    """
    features, target = checked_sets(features, target)
    a, b = _covariance_root(features), _covariance_root(target)
    # With Σ1 = AᵀA and Σ2 = BᵀB, tr √(Σ1 Σ2) is the sum of the singular values of ABᵀ. Unlike a
    # matrix square root, that stays accurate when the covariances are singular.
    overlap = torch.linalg.svdvals(a @ b.T).sum()
    offset = (features.mean(dim=0) - target.mean(dim=0)).square().sum()
    return max(0.0, float(offset + a.square().sum() + b.square().sum() - 2 * overlap))


def _covariance_root(features: Tensor) -> Tensor:
    """A matrix A [min(N, D), D] such that AᵀA is the sample covariance."""
    samples, width = features.shape
    centred = (features - features.mean(dim=0)) / math.sqrt(samples - 1)
    return centred if samples <= width else torch.linalg.qr(centred, mode="r").R


class FrechetDistance(FeatureMetric):
    """`frechet_distance` on an encoder's features."""

    def compute(self) -> Tensor:
        distance = frechet_distance(*self._sets())
        # Apple's GPUs have no float64, and other devices need the result for logging across ranks.
        device = "cpu" if self.device.type == "mps" else self.device
        return torch.tensor(distance, dtype=torch.float64, device=device)


class FID(FrechetDistance):
    """The Fréchet Inception distance, with the published weights or those in a local file."""

    def __init__(self, *, weights: Path | None = None, sync_on_compute: bool = True) -> None:
        encoder = load_encoder("inception", weights=weights)
        super().__init__(encoder, sync_on_compute=sync_on_compute)
