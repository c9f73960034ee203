"""How well an arm classifies, with the error from its test patients and from its training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr
from scipy.stats import rankdata

from mammostyle.evaluation.downstream.cases import Truth
from mammostyle.evaluation.downstream.predictions import Predictions, Scores
from mammostyle.evaluation.intervals import Estimate, interval, mean_estimate
from mammostyle.evaluation.intervals.estimate import combine, enough, jackknife, numbered
from mammostyle.evaluation.scorecard import Score

_SOFTNESS = 0.2
"""In standard deviations of the scores."""


@dataclass(frozen=True)
class Measured:
    """One value, with the error that comes from who was tested, and that from the training."""

    tested: Estimate
    trained: Estimate

    def __sub__(self, other: "Measured") -> "Measured":
        return Measured(self.tested - other.tested, self.trained - other.trained)

    @property
    def estimate(self) -> Estimate:
        """Both errors, with Satterthwaite's degrees of freedom. One seed shows only the first."""
        parts = self.tested, self.trained
        if not all(each.freedom for each in parts):
            return self.tested
        variances = [each.standard_error**2 for each in parts]
        spread = sum(v**2 / each.freedom for v, each in zip(variances, parts, strict=True))
        both = combine(self.tested.value, [(1, each) for each in parts])
        return replace(both, freedom=sum(variances) ** 2 / spread) if spread else self.tested


def measure(predictions: Predictions, truth: Truth) -> dict[str, Measured]:
    """AUC, and at the operating point sensitivity, specificity, their mean and calibration."""
    seeds = predictions.seeds
    rows = list(zip(predictions.margins, predictions.risks, strict=True))
    own = [_estimates(row, 1.0 * (row > 0), risks, truth) for row, risks in rows[:seeds]]
    nobody = replace(truth, people=[""] * len(truth.people))  # Only these rows' values count.
    # Cases that flip at the threshold would inflate a jackknife, so its calls are soft.
    softness = _SOFTNESS * predictions.margins[0].std() or 1.0
    replicates = [_estimates(row, ndtr(row / softness), r, nobody) for row, r in rows[seeds:]]
    measured = {}
    for name in own[0]:
        tested = mean_of([each[name] for each in own])
        values = np.array([each[name].value for each in replicates or own])
        count = len(values)
        # The delete-a-group jackknife, or the standard error of the mean over seeds.
        scale = (count - 1) / count if replicates else 1 / max(count * (count - 1), 1)
        shifts = (values - values.mean()) * math.sqrt(scale)
        named = {f"{predictions.site} training {n}": shift for n, shift in enumerate(shifts)}
        measured[name] = Measured(tested, Estimate(tested.value, named, count - 1))
    return measured


def _estimates(margins: Scores, calls: Scores, risks: Scores, truth: Truth) -> dict[str, Estimate]:
    def by_class(values: Scores) -> list[Estimate]:
        classes = truth.positive, ~truth.positive
        return [mean_estimate(values[c], list(compress(truth.people, c))) for c in classes]

    sensitivity, specificity = by_class(np.where(truth.positive, calls, 1 - calls))
    return {
        "auc": auc_estimate(margins, truth.positive, truth.people),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "balanced_accuracy": mean_of([sensitivity, specificity]),
        "calibration": mean_of(by_class(risks - truth.positive)),
        "brier": mean_of(by_class((risks - truth.positive) ** 2)),
    }


def auc_estimate(scores: Scores, positive: NDArray[np.bool_], people: Sequence[str]) -> Estimate:
    """How often a positive case outscores a negative one; a tie counts half.

    It has a sampling error if each class has at least 10 patients.
    """
    wins = _wins(scores, positive)
    total, positives, negatives = wins[positive].sum(), positive.sum(), (~positive).sum()
    value = float(total / (positives * negatives))
    classes = [set(compress(people, members)) for members in (positive, ~positive)]
    if not enough(*classes):
        return Estimate(value)
    person = np.array(numbered(people))
    without = []
    for own in (person == number for number in range(person.max() + 1)):
        # The pairs within one patient are taken away twice, so they are given back once.
        order = np.sign(np.subtract.outer(scores[own & positive], scores[own & ~positive]))
        pairs = (positives - order.shape[0]) * (negatives - order.shape[1])
        without.append((total - wins[own].sum() + (order + 1).sum() / 2) / pairs)
    estimate = jackknife(value, people, without)
    return replace(estimate, freedom=min(estimate.freedom, min(map(len, classes)) - 1))


def _wins(scores: Scores, positive: NDArray[np.bool_]) -> Scores:
    """For each case, how many of its pairs with the other class are in the right order."""
    below = rankdata(scores)
    for members in (positive, ~positive):
        below[members] -= rankdata(scores[members])
    return np.asarray(np.where(positive, below, positive.sum() - below))


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of estimates, with its error over the patients that they share."""
    value = fmean(each.value for each in estimates)
    return combine(value, [(1 / len(estimates), each) for each in estimates])


def share_interval(share: Estimate) -> Score:
    """A 95% interval that is symmetric on the logit scale. A value of 0 or 1 has none."""
    if not 0 < share.value < 1:
        return Score(share.value)
    limits = interval(combine(logit(share.value), [(1 / (share.value * (1 - share.value)), share)]))
    if limits.low is None or limits.high is None:
        return Score(share.value)
    return Score(share.value, expit(limits.low), expit(limits.high))
