"""The squared MMD between CLIP embeddings under a Gaussian kernel (Jayasumana et al., 2024)."""

from itertools import product
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mammostyle.metrics.features import FeatureMetric, checked_sets
from mammostyle.metrics.kid import BLOCK_ROWS
from mammostyle.networks.encoders import load_encoder

BANDWIDTH = 10
SCALE = 1000


def clip_mmd(features: Tensor, target: Tensor) -> float:
    """1000 × MMD² between embeddings [N, D] and [M, D], which are brought to unit length.

    As published, each image is also paired with itself, which inflates the value in small sets.
    """
    x, y = checked_sets(features, target)
    return max(0.0, _kernel_mean(x, x) + _kernel_mean(y, y) - 2 * _kernel_mean(x, y))


def clip_kernel(x: Tensor, y: Tensor) -> Tensor:
    """1000 × exp(−|x − y|² / 2σ²) for all pairs of rows; at unit length, |x − y|² = 2 − 2 x·y."""
    return SCALE * torch.exp((normalize(x) @ normalize(y).T - 1) / BANDWIDTH**2)


def _kernel_mean(x: Tensor, y: Tensor) -> float:
    tiles = product(x.split(BLOCK_ROWS), y.split(BLOCK_ROWS))
    return sum(float(clip_kernel(a, b).sum()) for a, b in tiles) / (len(x) * len(y))


class CLIPMMD(FeatureMetric):
    """`clip_mmd` on CLIP ViT-L/14, with the published weights or those in a local file."""

    def __init__(self, *, weights: Path | None = None, sync_on_compute: bool = True) -> None:
        super().__init__(load_encoder("clip", weights=weights), sync_on_compute=sync_on_compute)

    def compute(self) -> Tensor:
        return self._result(clip_mmd(*self._sets()))
