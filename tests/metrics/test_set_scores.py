import math
from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy import stats

from mammostyle.errors import UserError
from mammostyle.metrics import (
    MomentInformation,
    MSSSIMDiversity,
    TooSmall,
    image_moments,
    inception_score,
    ms_ssim,
    mutual_information,
    support_overlap,
)
from mammostyle.metrics.ms_ssim import draw_pairs


def noise(seed, count, shape=(24, 20)):
    return torch.rand(count, 1, *shape, generator=torch.Generator().manual_seed(seed))


def test_the_inception_score_counts_the_classes_that_are_told_apart():
    certain = 1000 * torch.eye(5)
    assert inception_score(certain.repeat(4, 1), splits=1).mean == pytest.approx(5)
    assert inception_score(certain[[0] * 20]) == pytest.approx((1, 0))
    assert inception_score(torch.zeros(20, 5)) == pytest.approx((1, 0))


def test_a_split_of_one_image_is_refused_rather_than_scored_as_one():
    with pytest.raises(UserError, match="splits=10, but there are 10"):
        inception_score(torch.eye(10))


@pytest.mark.parametrize(
    ("side", "share"), [(11, 1), (21, 1), (22, 0.2856 / 0.3304), (176, 0.1333)]
)
def test_ms_ssim_of_two_greys_is_the_luminance_term_of_the_coarsest_scale(side, share):
    x, y = (torch.full((1, 1, side, 200), grey, dtype=torch.float64) for grey in (0.2, 0.6))
    luminance = (2 * 0.2 * 0.6 + 1e-4) / (0.2**2 + 0.6**2 + 1e-4)
    assert ms_ssim(x, y).item() == pytest.approx(luminance**share, rel=1e-3)


def test_ms_ssim_takes_every_size_from_its_window_up():
    for side in (11, 21, 22, 43, 44, 87, 88, 98, 99, 175, 176):
        image = noise(0, 1, (side, side))
        assert ms_ssim(image, image).item() == pytest.approx(1, abs=1e-4)
    with pytest.raises(TooSmall):
        ms_ssim(*noise(0, 2, (10, 40)).split(1))


def test_pairs_are_distinct_and_never_show_one_person_twice():
    assert sorted(draw_pairs("aabc", None, 99, 0)) == [(0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    assert sorted(draw_pairs("ab", "bc", 99, 0)) == [(0, 0), (0, 1), (1, 1)]
    assert len(set(draw_pairs(range(1000), None, 30, 0))) == 30


def test_diversity_is_the_mean_over_all_pairs_when_there_are_few():
    ours, theirs = (noise(0, 1) + noise(1, 3) / 9) * 0.9, (noise(0, 1) + noise(2, 4)) / 2
    metric = MSSSIMDiversity()
    metric.update(ours, real=False)
    metric.update(theirs, real=True)
    pairs = {
        "within": combinations(ours, 2),
        "within_target": combinations(theirs, 2),
        "between": product(ours, theirs),
    }
    for name, each in pairs.items():
        expected = np.mean([ms_ssim(x[None], y[None]).item() for x, y in each])
        assert metric.compute()[name].item() == pytest.approx(expected, rel=1e-5)
    assert metric.compute()["within"] > 0.9 > metric.compute()["within_target"]
    with pytest.raises(UserError, match="one size"):
        metric.update(noise(0, 1, (20, 24)), real=True)


def test_moments_agree_with_scipy():
    images = noise(0, 3).double() ** 3
    x = images.flatten(1).numpy()
    fifth = stats.moment(x, 5, axis=1) / x.std(axis=1) ** 5
    expected = [x.mean(1), x.var(1), stats.skew(x, 1), stats.kurtosis(x, 1, fisher=False), fifth]
    assert image_moments(images).numpy() == pytest.approx(np.transpose(expected), rel=1e-9)
    assert image_moments(torch.full((1, 1, 9, 7), 0.3))[0, 1:].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("shift", [0, 0.5, 2])
def test_information_and_overlap_of_shifted_uniform_values(shift):
    rng = np.random.default_rng(0)
    values, target = rng.random(3000) + shift, rng.random(3000)
    # Outside the common range a value tells its set, and inside it tells nothing.
    assert mutual_information(values, target) == pytest.approx(
        min(shift, 1) * math.log(2), abs=0.02
    )
    overlap = max(0, (0.95 - shift) / (0.95 + shift))
    assert support_overlap(values, target) == pytest.approx(overlap, abs=0.02)


def test_values_that_both_sets_hold_tell_nothing():
    assert mutual_information([0.5] * 500, [0.5] * 500) < 0.03
    assert support_overlap([0.5] * 5, [0.5] * 5) == 1
    with pytest.raises(UserError, match="at least 4 images"):
        mutual_information([1, 2, 3], [1, 2, 3, 4])


def test_the_metric_tells_which_moment_differs():
    metric = MomentInformation()
    metric.update(noise(0, 200) / 2, real=True)
    metric.update(noise(1, 200) / 2 + 0.25, real=False)
    found = {name: value.item() for name, value in metric.compute().items()}
    assert (found["mi_mean"], found["overlap_mean"]) == pytest.approx((math.log(2), 0), abs=0.01)
    assert found["mi_variance"] < 0.08
    assert found["overlap_variance"] > 0.7
