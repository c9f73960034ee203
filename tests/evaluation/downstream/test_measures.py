import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import mannwhitneyu, norm, sem
from sklearn import metrics

from mammostyle.evaluation.downstream.cases import Truth
from mammostyle.evaluation.downstream.measures import auc_estimate, measure, share_interval
from mammostyle.evaluation.downstream.predictions import OperatingPoint, Predictions, called
from mammostyle.evaluation.intervals import interval
from mammostyle.evaluation.scorecard import Score


def cohort(people, each=6):
    return np.arange(people * each) % 2 == 0, np.repeat(np.arange(people), each).astype(str)


def peer(scores, positive):
    pairs = positive.sum() * (~positive).sum()
    return mannwhitneyu(scores[positive], scores[~positive]).statistic / pairs


def test_a_tie_counts_half_and_few_people_get_no_interval():
    scores, positive = np.array([1.0, 2, 2, 3]), np.array([False, False, True, True])
    assert share_interval(auc_estimate(scores, positive, "abcd")) == Score(3.5 / 4)


@pytest.mark.parametrize(("positives", "has_interval"), [(9, False), (10, True)])
def test_each_class_needs_ten_people(positives, has_interval):
    scores = np.random.default_rng(0).random(50)
    auc = auc_estimate(scores, np.arange(50) < positives, list(map(str, range(50))))
    assert (share_interval(auc).low is not None) == has_interval


def test_value_and_error_equal_leaving_each_person_out_of_scipys_statistic():
    random = np.random.default_rng(0)
    positive, people = random.random(90) < 0.4, random.integers(15, size=90).astype(str)
    scores = np.round(random.normal(positive, 1))
    without = [peer(scores[people != p], positive[people != p]) for p in set(people)]
    auc = auc_estimate(scores, positive, people)
    assert auc.value == pytest.approx(peer(scores, positive))
    assert auc.standard_error == pytest.approx(np.sqrt((len(without) - 1) * np.var(without)))


def test_perfect_separation_claims_no_certainty():
    positive, people = cohort(12)
    assert share_interval(auc_estimate(positive * 1.0, positive, people)) == Score(1.0)


def test_intervals_cover_the_binormal_truth():
    random, (positive, people) = np.random.default_rng(0), cohort(20)
    # Three unit variances: the person and class, the case, and the arm. AUC = Φ(d / √6).
    worse, better = norm.cdf(np.array([1.5, 2.5]) / np.sqrt(6))
    covered = []
    for _ in range(200):
        shared = random.normal(size=(20, 2))[people.astype(int), positive * 1]
        shared += random.normal(size=120)
        baseline, arm = (
            auc_estimate(random.normal(shared + d * positive), positive, people) for d in (1.5, 2.5)
        )
        truths = [(share_interval(arm), better), (interval(arm - baseline), better - worse)]
        covered.append([score.low <= truth <= score.high for score, truth in truths])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


def test_the_measures_at_the_threshold_are_scikit_learns():
    random = np.random.default_rng(0)
    positive, people = random.random(120) < 0.3, cohort(20)[1]
    margins = random.normal(positive * 1.0)
    risks, equally = expit(margins), np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
    found = measure(Predictions(margins[None], risks[None]), Truth(positive, people, positive * 0))
    assert {name: each.estimate.value for name, each in found.items()} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(positive, margins),
            "sensitivity": metrics.recall_score(positive, margins > 0),
            "specificity": metrics.recall_score(~positive, margins <= 0),
            "balanced_accuracy": metrics.balanced_accuracy_score(positive, margins > 0),
            "calibration": np.average(risks, weights=equally) - 0.5,
            "brier": metrics.brier_score_loss(positive, risks, sample_weight=equally),
        }
    )


def test_the_luck_of_seeds_adds_to_that_of_the_test_people():
    positive, people = cohort(20)
    margins = np.random.default_rng(0).normal(np.outer([0.2, 1, 2], positive))
    auc = measure(Predictions(margins, margins, 3), Truth(positive, people, positive * 0))["auc"]
    between = sem([peer(row, positive) for row in margins])
    assert auc.estimate.standard_error == pytest.approx(
        np.hypot(auc.tested.standard_error, between)
    )
    assert 2 <= auc.estimate.freedom < 3


def test_the_operating_point_is_the_binormal_one_however_rare_a_class_is():
    positive = np.arange(20_000) % 10 == 0
    scores = np.random.default_rng(0).normal(3 + 2 * positive)
    point = OperatingPoint.of(scores, positive, np.ones(len(scores)))
    assert point.threshold == pytest.approx(4, abs=0.05)
    risks = called([np.array([3.0, 4, 5])], [point]).risks[0]
    assert risks == pytest.approx(expit([-2, 0, 2]), abs=0.02)
