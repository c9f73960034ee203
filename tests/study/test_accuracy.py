import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from mammostyle.study.accuracy import exact, holm, pooled


@pytest.mark.parametrize("answers", [1, 2, 10, 37])
def test_the_exact_interval_and_test_are_scipys(answers):
    for correct in range(answers + 1):
        ours, theirs = exact(correct, answers), stats.binomtest(correct, answers)
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs.proportion_ci()), abs=1e-9)
        assert ours.p == pytest.approx(theirs.pvalue)


def test_holms_adjustment_is_statsmodels():
    p = [0.04, 0.001, 0.6, 0.012, 0.012, 0.9, 0.013]
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])
    assert holm([]) == []


def test_pooling_over_readers_is_korn_and_graubards_interval_on_statsmodels_variance():
    right = np.concatenate([np.arange(10) < score for score in (10, 9, 3, 5, 8, 10, 4, 7)])
    reader = np.repeat(np.arange(8), 10)
    fit = OLS(right.astype(float), np.ones(80)).fit(cov_type="cluster", cov_kwds={"groups": reader})
    n = 0.7 * 0.3 / fit.bse[0] ** 2 * (stats.t.ppf(0.975, 79) / stats.t.ppf(0.975, 7)) ** 2
    ours = pooled(right, [reader])
    assert ours.low == pytest.approx(stats.beta.ppf(0.025, 0.7 * n, 0.3 * n + 1))
    assert ours.high == pytest.approx(stats.beta.ppf(0.975, 0.7 * n + 1, 0.3 * n))


def test_p_is_small_just_when_the_interval_excludes_guessing():
    rng, found = np.random.default_rng(0), set()
    for _ in range(100):
        readers = rng.integers(3, 20)
        right = rng.random(10 * readers) < rng.random()
        ours = pooled(right, [np.repeat(np.arange(readers), 10), rng.integers(0, 12, len(right))])
        assert ours.low <= right.mean() <= ours.high
        assert (ours.p < 0.05) == (not ours.low <= 0.5 <= ours.high)
        found.add(ours.p < 0.05)
    assert found == {True, False}


def test_one_reader_is_not_a_pool():
    assert pooled([1] * 10, [[7] * 10]) is None


def test_the_pooled_interval_covers_where_the_binomial_one_does_not():
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/study_coverage.py")
    (binomial, ours), _ = benchmark["coverage"](20, 12, 0.5, 0.5, 0.5, studies=400, seed=1)
    assert binomial < 0.8
    assert 0.93 < ours < 0.995
