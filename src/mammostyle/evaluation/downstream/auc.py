"""The area under the ROC curve, with its error over patients."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from scipy.stats import rankdata

from mammostyle.evaluation.intervals.estimate import (
    Estimate,
    combine,
    enough,
    interval,
    jackknife,
    numbered,
)
from mammostyle.evaluation.scorecard import Score


def auc_estimate(
    scores: NDArray[np.float64], positive: NDArray[np.bool_], people: Sequence[str]
) -> Estimate:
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
        within = _wins(scores[own], positive[own])[positive[own]].sum()
        pairs = (positives - positive[own].sum()) * (negatives - (~positive[own]).sum())
        without.append((total - wins[own].sum() + within) / pairs)
    estimate = jackknife(value, people, without)
    return replace(estimate, freedom=min(estimate.freedom, min(map(len, classes)) - 1))


def _wins(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each case, how many of its pairs with the other class are in the right order."""
    below = rankdata(scores)
    for members in (positive, ~positive):
        below[members] -= rankdata(scores[members])
    return np.asarray(np.where(positive, below, positive.sum() - below))


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of estimates, with its error over the patients that they share."""
    value = fmean(each.value for each in estimates)
    return combine(value, [(1 / len(estimates), each) for each in estimates])


def auc_interval(auc: Estimate) -> Score:
    """The AUC's 95% interval, symmetric on the logit scale. An AUC of 0 or 1 has none."""
    if not 0 < auc.value < 1:
        return Score(auc.value)
    limits = interval(combine(logit(auc.value), [(1 / (auc.value * (1 - auc.value)), auc)]))
    if limits.low is None or limits.high is None:
        return Score(auc.value)
    return Score(auc.value, expit(limits.low), expit(limits.high))
