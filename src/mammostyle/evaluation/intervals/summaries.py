"""Means and quantiles of scores that exist for each image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtri, stdtrit
from scipy.stats import rankdata
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.evaluation.intervals.estimate import (
    TAIL,
    Estimate,
    combine,
    enough,
    jackknife,
    numbered,
)

# Keeps a quantile's limits finite when one patient has nearly all the images.
EXTREME = 1e-6


@dataclass(frozen=True, kw_only=True)
class _Lopsided(Estimate):
    """A quantile or a share, whose interval is not symmetric and so brings its own limits."""

    limits: tuple[float, float]

    def _limits(self) -> tuple[float, float]:
        return self.limits


def mean_estimate(values: Tensor | ArrayLike, people: Sequence[str]) -> Estimate:
    """The mean over images of the finite `values`; `people` names the patient of each."""
    scores, people = _finite(values, people)
    mean = float(scores.mean()) if people else math.nan
    if not enough(people):
        return Estimate(mean)
    person = numbered(people)
    shifts = -np.bincount(person, scores - mean) / (len(scores) - np.bincount(person))
    return jackknife(mean, people, shifts)


def share_estimate(hits: Tensor | ArrayLike, people: Sequence[str]) -> Estimate:
    """The share of ones among zeros and ones.

    Its limits count patients, not images: a fault may strike all of an unseen patient's images.
    """
    share = mean_estimate(hits, people)
    if not share.freedom:
        return share
    limits = _clopper_pearson(share.value, share.freedom + 1)
    return _Lopsided(share.value, share.contributions, share.freedom, limits=limits)


def quantile_estimate(values: Tensor | ArrayLike, people: Sequence[str], q: float) -> Estimate:
    """The `q` quantile of the finite `values`, interpolated linearly.

    The jackknife fails for quantiles, so it is applied to the share of images below the quantile,
    and that share's interval is mapped back to values (Woodruff, 1952).
    """
    if not 0 < q < 1:
        raise UserError(f"q={q}: give a share between 0 and 1, such as 0.05.")
    scores, people = _finite(values, people)
    value = float(np.quantile(scores, q)) if people else math.nan
    if not enough(people):
        return Estimate(value)
    below = (1 + np.sign(value - scores)) / 2
    share = mean_estimate(below, people)
    # Few images lie beyond a low quantile, so they understate how alike a patient's images are.
    normal_scores = ndtri((rankdata(scores) - 0.5) / len(scores))
    count = min(_effective_count(each, people) for each in (below, normal_scores))
    lowest, highest = np.clip(_clopper_pearson(q, count), EXTREME, 1 - EXTREME)
    low, high = _values_at(scores, np.array([lowest, highest]))
    linear = combine(value, [(-(high - low) / (highest - lowest), share)])
    return _Lopsided(value, linear.contributions, linear.freedom, limits=(low, high))


def _effective_count(values: NDArray[np.float64], people: Sequence[str]) -> float:
    """How many independent images would tell as much (Korn and Graubard, 1998)."""
    mean, count = mean_estimate(values, people), float(len(values))
    if mean.standard_error > 0:
        count = min(count, values.var() / mean.standard_error**2)
    return float(count * (ndtri(TAIL) / stdtrit(mean.freedom, TAIL)) ** 2)


def _clopper_pearson(p: float, count: float) -> tuple[float, float]:
    return (
        betaincinv(p * count, (1 - p) * count + 1, TAIL) if p > 0 else 0.0,
        betaincinv(p * count + 1, (1 - p) * count, 1 - TAIL) if p < 1 else 1.0,
    )


def _values_at(scores: NDArray[np.float64], shares: NDArray[np.float64]) -> tuple[float, float]:
    """Two quantiles, continued along a normal tail where the images do not reach so far.

    Stopping at the worst image would claim that no unseen patient can be worse.
    """
    seen = shares.clip(1 / len(scores), 1 - 1 / len(scores))
    values = np.quantile(scores, seen)
    values += np.ptp(values) / np.ptp(ndtri(seen)) * (ndtri(shares) - ndtri(seen))
    low, high = np.quantile(scores, shares)
    return min(low, values[0]), max(high, values[1])


def _finite(
    values: Tensor | ArrayLike, people: Sequence[str]
) -> tuple[NDArray[np.float64], list[str]]:
    if torch.is_tensor(values):
        values = values.detach().cpu().double().numpy()
    scores = np.asarray(values, dtype=np.float64)
    if scores.shape != (len(people),):
        raise UserError(
            f"The values have shape {list(scores.shape)}, for {len(people)} names of people. "
            "Give one value and one name for each image."
        )
    finite = np.isfinite(scores)
    return scores[finite], list(compress(people, finite))
