import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm

from mammostyle.evaluation.downstream.auc import auc_estimate, auc_interval
from mammostyle.evaluation.downstream.results import ArmResult
from mammostyle.evaluation.scorecard import Score


def cohort(people, each=6):
    return np.arange(people * each) % 2 == 0, np.repeat(np.arange(people), each).astype(str)


def peer(scores, positive):
    pairs = positive.sum() * (~positive).sum()
    return mannwhitneyu(scores[positive], scores[~positive]).statistic / pairs


def test_a_tie_counts_half_and_few_people_get_no_interval():
    scores, positive = np.array([1.0, 2, 2, 3]), np.array([False, False, True, True])
    assert auc_interval(auc_estimate(scores, positive, "abcd")) == Score(3.5 / 4)


@pytest.mark.parametrize(("positives", "has_interval"), [(9, False), (10, True)])
def test_each_class_needs_ten_people(positives, has_interval):
    scores = np.random.default_rng(0).random(50)
    auc = auc_estimate(scores, np.arange(50) < positives, list(map(str, range(50))))
    assert (auc_interval(auc).low is not None) == has_interval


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
    assert auc_interval(auc_estimate(positive * 1.0, positive, people)) == Score(1.0)


def test_intervals_cover_the_binormal_truth():
    random, (positive, people) = np.random.default_rng(0), cohort(20)
    # Three unit variances: the person and class, the case, and the arm. AUC = Φ(d / √6).
    worse, better = norm.cdf(np.array([1.5, 2.5]) / np.sqrt(6))
    covered = []
    for _ in range(200):
        shared = random.normal(size=(20, 2))[people.astype(int), positive * 1]
        shared += random.normal(size=120)
        baseline, arm = (
            [auc_estimate(random.normal(shared + d * positive), positive, people)]
            for d in (1.5, 2.5)
        )
        result = ArmResult.of(arm, baseline)
        truths = [(result.auc, better), (result.gain, better - worse)]
        covered.append([score.low <= truth <= score.high for score, truth in truths])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)
