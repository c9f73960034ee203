import math
import runpy
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from mammostyle.errors import UserError
from mammostyle.evaluation.intervals import (
    Sample,
    clip_mmd_estimate,
    distances,
    frechet_estimate,
    gap_closed,
    interval,
    kernel_estimate,
    mean_estimate,
    quantile_estimate,
    share_estimate,
)
from mammostyle.evaluation.scorecard import Score
from mammostyle.metrics.clip_mmd import clip_mmd
from mammostyle.metrics.fid import frechet_distance
from mammostyle.metrics.kid import kernel_distance

pytestmark = pytest.mark.slow

STUDY = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py")
PEOPLE = list("abcdefghijkl")
A, B = np.random.default_rng(0).normal(size=(2, 12))
DISTANCES = [frechet_estimate, kernel_estimate, clip_mmd_estimate]


def sample(names, width, seed):
    """People of unequal size, whose rows are shuffled."""
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.repeat(list(names), [20, *rng.integers(1, 5, len(names) - 1)]))
    return Sample(torch.from_numpy(rng.normal(seed, size=(len(people), width))), people.tolist())


def without(sample, person):
    kept = [row for row, name in enumerate(sample.people) if name != person]
    return Sample(sample.features[kept], [sample.people[row] for row in kept])


def limits(estimate):
    return astuple(interval(estimate))[1:]


def test_a_mean_has_students_interval_however_often_a_person_is_repeated():
    expected = pytest.approx(tuple(stats.ttest_1samp(A, 0).confidence_interval()))
    assert limits(mean_estimate(A, PEOPLE)) == expected
    assert limits(mean_estimate(torch.tensor(A).repeat(5), PEOPLE * 5)) == expected


def test_differences_are_paired_only_where_the_people_are_the_same():
    first = mean_estimate(A, PEOPLE)
    paired = first - mean_estimate(B[::-1], PEOPLE[::-1])
    assert limits(paired) == pytest.approx(tuple(stats.ttest_rel(A, B).confidence_interval()))
    unpaired = first - mean_estimate(B, list("ABCDEFGHIJKL"))
    assert unpaired.standard_error == pytest.approx(math.hypot(stats.sem(A), stats.sem(B)))


def test_values_that_are_not_finite_count_neither_as_images_nor_as_people():
    assert interval(mean_estimate([*range(9), math.inf, math.nan], PEOPLE[:11])) == Score(4)
    assert interval(quantile_estimate([*range(9), math.inf], PEOPLE[:10], 0.5)) == Score(4)
    assert interval(mean_estimate([math.inf] * 12, PEOPLE)) == Score(None)
    assert interval(quantile_estimate([], [], 0.5)) == Score(None)


def test_a_constant_has_no_error():
    assert interval(mean_estimate(np.ones(12), PEOPLE)) == Score(1, 1, 1)
    assert interval(quantile_estimate(np.ones(12), PEOPLE, 0.05)) == Score(1, 1, 1)


def test_the_median_of_independent_images_has_the_binomial_interval():
    values = np.linspace(0, 1, 400)
    estimate = quantile_estimate(values, list(map(str, values)), 0.5)
    assert limits(estimate) == pytest.approx(stats.binomtest(200, 400).proportion_ci(), abs=1e-3)


def test_a_low_quantile_of_few_people_may_lie_below_all_of_them():
    low, high = limits(quantile_estimate(A, PEOPLE, 0.05))
    assert low < A.min() < np.quantile(A, 0.05) < high < np.median(A)


def test_the_gap_closed_by_hand():
    def arm(values):
        return mean_estimate(values, PEOPLE)

    untranslated, real, noise = arm(np.full(12, 10)), arm(np.full(12, 2)), A - A.mean()
    share = gap_closed(arm(4 + noise), untranslated, real)
    assert (share.value, share.standard_error) == pytest.approx((0.75, stats.sem(A) / 8))
    # Every person has a gap of their own, and exactly a quarter of it is left.
    share = gap_closed(arm(4 + noise / 4), arm(10 + noise), real)
    assert astuple(interval(share)) == pytest.approx((0.75, 0.75, 0.75))
    assert interval(gap_closed(real, real, untranslated)) == Score(None)
    assert interval(gap_closed(untranslated, real, real)) == Score(None)


@pytest.mark.parametrize("width", [1, 30, 200])
@pytest.mark.parametrize("distance", DISTANCES)
def test_contributions_are_those_of_really_leaving_people_out(distance, width, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ROWS", 16)
    x, y = sample("abcdefghij", width, 0), sample("ijklmnopqrs", width, 1)
    expected = dict.fromkeys(x.people + y.people, 0)
    for values in (
        {person: distance(without(x, person), y).value for person in set(x.people)},
        {person: distance(x, without(y, person)).value for person in set(y.people)},
    ):
        for person, value in values.items():
            expected[person] += (np.mean([*values.values()]) - value) * (1 - 1 / len(values)) ** 0.5
    estimate = distance(x, y)
    assert estimate.contributions == pytest.approx(expected, abs=1e-4 * estimate.standard_error)


def test_the_values_are_those_of_the_metrics():
    x, y = sample("abcdefghij", 6, 0), sample("klmnopqrst", 6, 1)
    sets = x.features, y.features
    for precision in ("float64", "float32"):
        expected = frechet_distance(*sets, precision=precision)
        assert frechet_estimate(x, y, precision=precision).value == expected
    assert clip_mmd_estimate(x, y).value == pytest.approx(clip_mmd(*sets))
    strangers = (Sample(rows, [str(row) for row in rows]) for rows in sets)
    expected = kernel_distance(*sets, subset_size=2).all_pairs
    assert kernel_estimate(*strangers).value == pytest.approx(expected)


def test_the_kernel_estimate_skips_pairs_of_one_person():
    # Within x: (1·2 + 1)³ = 27. Within y: 1. Across: b–c is 1, a–c is 1 twice, a–b is 8 twice.
    x = Sample(torch.tensor([[1.0], [1], [2]]), ["a", "a", "b"])
    y = Sample(torch.tensor([[1.0], [0]]), ["b", "c"])
    assert kernel_estimate(x, y).value == pytest.approx(27 + 1 - 2 * 19 / 5)
    assert interval(kernel_estimate(Sample(x.features, ["a"] * 3), y)) == Score(None)


@pytest.mark.parametrize("distance", DISTANCES)
def test_nine_people_anywhere_give_a_value_but_no_interval(distance):
    ten, target, nine = (
        sample("abcdefghij", 3, 3),
        sample("ABCDEFGHIJ", 3, 0),
        sample("123456789", 3, 0),
    )
    enough, few = distance(ten, target), distance(nine, target)
    assert None not in limits(enough)
    for estimate in (few, distance(ten, nine), enough - few, gap_closed(enough, enough, few)):
        assert math.isfinite(estimate.value)
        assert limits(estimate) == (None, None)


def test_identical_and_constant_samples_give_no_negative_frechet_distance():
    x = sample("abcdefghij", 100, 0)
    assert limits(frechet_estimate(x, x))[0] == 0
    blank = Sample(torch.zeros(12, 3), PEOPLE)
    assert interval(frechet_estimate(blank, Sample(blank.features + 1, PEOPLE))) == Score(3, 3, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sample(torch.ones(3, 2), PEOPLE), "3 rows of features and 12 names"),
        (lambda: mean_estimate(A[:3], PEOPLE), r"shape \[3\], for 12 names"),
        (lambda: quantile_estimate(A, PEOPLE, 5), "q=5"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(UserError, match=message):
        call()


# Few trials catch only gross faults, such as taking patches for people. The benchmark runs more.
@pytest.mark.parametrize("design", ["10", "40"])
def test_coverage_of_means_and_quantiles(design):
    coverage = STUDY["summary_coverage"](STUDY["DESIGNS"][design], trials=200)
    assert min(coverage.values()) > 0.85
    assert 0.92 < np.mean([*coverage.values()]) < 0.97


@pytest.mark.parametrize(("design", "trials"), [("10", 30), ("12, wide", 20), ("40", 20)])
def test_coverage_of_distances(design, trials):
    coverage = STUDY["distance_coverage"](STUDY["DESIGNS"][design], trials)
    assert min(coverage.values()) >= 0.8
    assert np.mean([*coverage.values()]) > 0.92


def test_a_share_of_none_is_bounded_by_its_patients_and_not_its_patches():
    people = [f"p{index // 60}" for index in range(600)]
    score = interval(share_estimate(np.zeros(600), people))
    assert (score.value, score.low) == (0, 0)
    assert score.high == pytest.approx(1 - 0.025 ** (1 / 10))
    assert interval(share_estimate(np.arange(600) == 0, people)).high > score.high


def test_a_share_is_covered_when_a_fault_strikes_whole_patients():
    random, people = np.random.default_rng(0), np.repeat(np.arange(12), 50)
    scores = [
        interval(share_estimate((random.random(12) < 0.1)[people], people.astype(str).tolist()))
        for _ in range(300)
    ]
    assert np.mean([score.low <= 0.1 <= score.high for score in scores]) >= 0.95


def test_the_fifth_percentile_is_covered_when_a_patients_images_are_alike():
    coverage = STUDY["summary_coverage"](STUDY["DESIGNS"]["12, alike"], trials=300)
    assert coverage["5th percentile"] > 0.93


def test_shares_are_covered_when_people_differ():
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(12), 50)
    covered = 0
    for _ in range(300):
        hits = random.random(600) < random.beta(2, 18, 12)[people]
        score = interval(share_estimate(hits, people.astype(str).tolist()))
        covered += score.low <= 0.1 <= score.high
    assert covered / 300 > 0.9
