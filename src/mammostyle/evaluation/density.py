"""Whether translation grows or shrinks dense tissue. See docs/explanation/lesions.md."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu
from torch import Tensor

from mammostyle.evaluation.arrays import Mask, Pixels, array_pairs, overlap, tissue_of

SLOPE_SIGMA_PX = 1.5
LEAST_YOUDEN = 0.1
NEAR_BEST = 0.75


def dense_fraction(source: Tensor, translated: Tensor) -> tuple[Tensor, Tensor]:
    """The float64 share [B] of each patch's tissue that is dense, before and after.

    Images are [B, 1, H, W] in [0, 1]. Only the order of the translation's grey levels counts, so a
    rising tone curve changes nothing. Both shares are NaN where the source has no tissue or only
    one tone; the second alone, where the translation is flat or inverted.
    """
    pairs = array_pairs(source, translated, "the dense fraction")
    shares = torch.tensor([_shares(x, y) for x, y in pairs], dtype=torch.float64)
    return shares[:, 0], shares[:, 1]


def _shares(source: Pixels, translated: Pixels) -> tuple[float, float]:
    here, there = overlap(source, translated)
    source, translated = source[here], translated[there]
    tissue = tissue_of(source)
    # Unlike a blur, a median removes grain in the same way under any tone curve.
    before, after = (_median_of_nine(image)[tissue] for image in (source, translated))
    if before.size == 0 or before.min() == before.max():
        return math.nan, math.nan
    dense = before > threshold_otsu(before.astype(np.float64))
    # When a region grows, its margin changes brightness while level tissue does not.
    slope = ndimage.gaussian_gradient_magnitude(source, SLOPE_SIGMA_PX)[tissue].astype(np.float64)
    levelness = 1 / (1 + (slope / (np.percentile(slope, 10) + 1e-4)) ** 4)
    return float(dense.mean()), _share_agreeing_best(after, dense, levelness)


def _median_of_nine(image: Pixels) -> Pixels:
    """SciPy's `median_filter(image, 3)`, ten times as fast: sort columns, then compare three."""

    def in_order(a: Pixels, b: Pixels, c: Pixels) -> tuple[Pixels, Pixels, Pixels]:
        low, high = np.minimum(a, b), np.maximum(a, b)
        return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)

    padded = np.pad(image, 1, mode="edge")
    lows, middles, highs = (
        in_order(rank[:, :-2], rank[:, 1:-1], rank[:, 2:])
        for rank in in_order(padded[:-2], padded[1:-1], padded[2:])
    )
    return in_order(lows[2], middles[1], highs[0])[1]


def _share_agreeing_best(levels: Pixels, dense: Mask, weights: NDArray[np.float64]) -> float:
    """The share of `levels` above the threshold that best reproduces `dense`."""
    order = np.argsort(-levels)
    ends = np.flatnonzero(np.diff(levels[order], append=-1))  # Equal levels cannot be parted.
    hits, false_hits = ((weights * part)[order].cumsum()[ends] for part in (dense, ~dense))
    # Agreement alone would call nothing dense once a region has more than doubled. Youden's index
    # never gives up the smaller class, but alone it would take blur for growth.
    youden = hits / hits[-1] - false_hits / false_hits[-1]
    if youden.max() < LEAST_YOUDEN:
        return math.nan
    agreement = np.where(youden >= NEAR_BEST * youden.max(), hits - false_hits, -np.inf)
    return float(ends[agreement.argmax()] + 1) / len(levels)
