"""Whether translation grows or shrinks dense tissue. See docs/explanation/lesions.md."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu
from torch import Tensor

from mammostyle.evaluation.arrays import Mask, Pixels, overlap, pixels_of, single_pairs, tissue_of
from mammostyle.metrics.checked import Checked, Images, once
from mammostyle.threads import side_by_side

SLOPE_SIGMA_PX = 1.5
LEAST_YOUDEN = 0.1
NEAR_BEST = 0.75


def dense_fraction(source: Images, translated: Images) -> tuple[Tensor, Tensor]:
    """The float64 share [B] of each patch's tissue that is dense, before and after.

    Images are [B, 1, H, W] in [0, 1]. Only the order of the translation's grey levels counts, so a
    rising tone curve changes nothing. Both shares are NaN where the source has no tissue or only
    one tone; the second alone, where the translation is flat or inverted.
    """
    pairs = single_pairs(source, translated, "the dense fraction")
    shares = torch.tensor(side_by_side(lambda pair: _shares(*pair), pairs), dtype=torch.float64)
    return shares[:, 0], shares[:, 1]


def _shares(source: Checked, translated: Checked) -> tuple[float, float]:
    shared, _, there = overlap(source, translated)
    if (parted := _parted(shared)) is None:
        return math.nan, math.nan
    tissue, dense, levelness = parted
    before = float(dense.mean())
    if source is translated:
        return before, before
    after = _median_of_nine(pixels_of(translated)[there])[tissue]
    return before, _share_agreeing_best(after, dense, levelness)


@once
def _parted(image: Checked) -> tuple[Mask, Mask, NDArray[np.float64]] | None:
    """The tissue and, for each of its pixels, whether it is dense and how much it counts."""
    source = pixels_of(image)
    tissue = tissue_of(source)
    # Unlike a blur, a median removes grain in the same way under any tone curve.
    levels = _median_of_nine(source)[tissue]
    if levels.size == 0 or levels.min() == levels.max():
        return None
    dense = levels > threshold_otsu(levels.astype(np.float64))
    # When a region grows, its margin changes brightness while level tissue does not.
    slope = ndimage.gaussian_gradient_magnitude(source, SLOPE_SIGMA_PX)[tissue].astype(np.float64)
    steepness = np.square(slope / (np.percentile(slope, 10) + 1e-4))
    return tissue, dense, 1 / (1 + np.square(steepness))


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
