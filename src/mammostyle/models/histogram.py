"""Histogram matching, the baseline that a learned translator has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.patches.image_set import ImageSet
from mammostyle.threads import side_by_side
from mammostyle.translator import Origins, Seeds

_LEVELS = (np.arange(1024) + 0.5) / 1024
_IMAGES = 1000
_PIXELS_PER_IMAGE = 4096


@dataclass(frozen=True, eq=False)
class HistogramMatching:
    """One rising curve that gives the source's tissue the target's histogram; 0 stays 0.

    Matching each patch on its own would also erase the difference between fat and dense tissue.
    """

    source_tones: NDArray[np.float64]
    target_tones: NDArray[np.float64]

    @classmethod
    def fit(cls, source: ImageSet, target: ImageSet) -> "HistogramMatching":
        """The curve that matches the quantiles of the two sets' tissue."""
        before, after = _quantiles(source), _quantiles(target)
        # A tone that fills several quantiles goes to the mean of their partners.
        tones, members, counts = np.unique(before, return_inverse=True, return_counts=True)
        return cls(np.r_[0, tones], np.r_[0, np.bincount(members, after) / counts])

    def __call__(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        # Beyond the last quantile, a line to white keeps calcifications from being clipped.
        ends: Sequence[float] = [1.0] if self.source_tones[-1] < 1 else []
        curve = np.append(self.source_tones, ends), np.append(self.target_tones, ends)
        matched = side_by_side(lambda image: np.interp(image, *curve), list(images.cpu().numpy()))
        return torch.from_numpy(np.stack(matched)).to(images)


def _quantiles(images: ImageSet) -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    samples = []
    for index in range(0, len(images), -(-len(images) // _IMAGES)):
        pixels = images.read([index]).ravel()
        samples.append(random.choice(pixels, min(len(pixels), _PIXELS_PER_IMAGE), replace=False))
    pooled = np.concatenate(samples)
    tissue = pooled[pooled > 0]
    return np.asarray(np.quantile(tissue, _LEVELS) if len(tissue) else _LEVELS, np.float64)
