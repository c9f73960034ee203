"""A classifier's calls on the test cases, at an operating point that is fixed elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from mammostyle.evaluation.downstream.cases import GROUPS, Truth

Scores = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each classifier, and a column for each case.

    Attributes:
        margins: The score less the threshold, so a case is called positive above 0.
        risks: The probability of the positive class if both were as common; NaN if unknown.
        seeds: How many rows are classifiers in their own right. Each further row is the first
            classifier again, without one group of its training patients.
        site: Whose patients it learned from.
    """

    margins: Scores
    risks: Scores
    seeds: int = 1
    site: str = "source"

    @staticmethod
    def side_by_side(parts: Sequence["Predictions"]) -> "Predictions":
        """One arm's calls in several folds, as if from one."""
        rows = min(len(each.margins) for each in parts)
        margins = np.hstack([each.margins[:rows] for each in parts])
        risks = np.hstack([each.risks[:rows] for each in parts])
        return replace(parts[0], margins=margins, risks=risks)


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, and Platt's logistic map from a score to a probability."""

    threshold: float
    slope: float = np.nan
    intercept: float = np.nan

    @classmethod
    def of(cls, scores: Scores, positive: NDArray[np.bool_], weights: Scores) -> "OperatingPoint":
        """The threshold makes sensitivity and specificity equal, and the classes weigh the same."""
        weights = balanced(positive, weights)
        levels, rank = np.unique(scores, return_inverse=True)
        # Misses less false alarms rise with the threshold by each case's weight, from −½ to ½.
        below = np.bincount(rank, weights).cumsum()
        last = int(np.abs(below - 0.5).argmin())
        threshold, spread = levels[last : last + 2].mean(), scores.std() or 1.0
        margins, signs = (scores - threshold) / spread, 2.0 * positive - 1

        def loss(line: Scores) -> float:
            """A unit normal prior keeps the slope finite if the classes do not overlap."""
            likelihood = weights @ log_expit(signs * (line[0] * margins + line[1]))
            return float(line[0] ** 2 / (2 * len(scores)) - likelihood)

        slope, intercept = minimize(loss, np.zeros(2)).x
        return cls(threshold, slope / spread, intercept)


def balanced(positive: NDArray[np.bool_], weights: Scores) -> Scores:
    """`weights`, scaled so that each class has a half."""
    return np.asarray(weights / (2 * np.bincount(positive, weights)[positive.astype(int)]))


def operating_points(scores: Scores, truth: Truth, weights: Scores) -> list[OperatingPoint]:
    """From `[V, N]` held-out scores of V versions of each case, which have the V `weights`.

    The first is from all patients. If there are enough, one follows for each group left out.
    """
    subsets = [truth.group != group for group in range(-1, GROUPS if truth.is_ample else 0)]
    return [
        OperatingPoint.of(
            scores[:, kept].ravel(),
            np.tile(truth.positive[kept], len(scores)),
            np.repeat(weights, kept.sum()),
        )
        for kept in subsets
    ]


def called(scores: Sequence[Scores], points: Sequence[OperatingPoint]) -> Predictions:
    """Each row of `scores` at its own operating point."""
    margins = np.array([row - at.threshold for row, at in zip(scores, points, strict=True)])
    logits = [at.slope * row + at.intercept for row, at in zip(margins, points, strict=True)]
    return Predictions(margins, expit(logits))
