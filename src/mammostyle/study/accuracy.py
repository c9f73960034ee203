"""Intervals and tests for the share of right answers. Guessing gives one half."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

ALPHA = 0.05
_LEAST_P = 1e-12


@dataclass(frozen=True)
class Inference:
    """A 95% interval, and the two-sided p-value against guessing that agrees with it."""

    low: float
    high: float
    p: float


def exact(correct: float, answers: float) -> Inference:
    """Clopper and Pearson's interval and the binomial test, for independent answers."""
    wrong = answers - correct
    low = special.betaincinv(correct, wrong + 1, ALPHA / 2) if correct > 0 else 0
    high = special.betaincinv(correct + 1, wrong, 1 - ALPHA / 2) if wrong > 0 else 1
    tail = special.betainc(max(correct, wrong), min(correct, wrong) + 1, 0.5)
    return Inference(float(low), float(high), min(1.0, 2 * float(tail)))


def pooled(correct: ArrayLike, factors: Sequence[ArrayLike]) -> Inference | None:
    """For answers that share readers and images; None if a factor has under two levels' worth.

    Each factor gives every answer's level: its reader, say. What clustering by each adds to the
    binomial variance is summed, as in multiway clustering (Cameron, Gelbach and Miller 2011),
    except that no factor may take any away. The interval is the exact one for as many independent
    answers as would have that variance, fewer still when it rests on few clusters (Korn and
    Graubard 1998).
    """
    right = np.asarray(correct, dtype=np.float64)
    count, share = len(right), float(right.mean())
    binomial = share * (1 - share) / count
    variance, freedom = binomial, count - 1.0
    for factor in factors:
        levels = np.unique(factor, return_inverse=True)[1]
        # Clusters of unequal size are worth fewer equal ones.
        clusters = count**2 / float(np.sum(np.bincount(levels) ** 2))
        if clusters < 2:
            return None
        residuals = np.bincount(levels, weights=right - share)
        clustered = clusters / (clusters - 1) * float(np.sum(residuals**2)) / count**2
        variance += max(0.0, clustered - binomial)
        freedom = min(freedom, clusters - 1)
    independent = count * binomial / variance if variance else count

    def at_level(alpha: float) -> Inference:
        penalty = special.stdtrit(count - 1, alpha / 2) / special.stdtrit(freedom, alpha / 2)
        effective = independent * float(penalty) ** 2
        return exact(share * effective, effective)

    # The penalty depends on the level, so p is the level at which the interval just reaches 1/2.
    def excess(log_alpha: float) -> float:
        return at_level(math.exp(log_alpha)).p - math.exp(log_alpha)

    least, most = math.log(_LEAST_P), math.log(0.999)
    if excess(least) <= 0:
        p = _LEAST_P
    elif excess(most) >= 0:
        p = 1.0
    else:
        p = math.exp(optimize.brentq(excess, least, most))
    interval = at_level(ALPHA)
    return Inference(interval.low, interval.high, p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, which bound the chance of any false finding."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.minimum(1, np.maximum.accumulate(scaled))
    return [float(p) for p in adjusted[np.argsort(order)]]
