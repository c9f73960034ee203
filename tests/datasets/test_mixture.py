from pathlib import Path

import numpy as np
import pytest
from runs import settings_of
from scipy.ndimage import gaussian_filter
from sklearn.mixture import GaussianMixture

from mammostyle.datasets.mixture import fit_clusters, header_mixtures, look_mixture, two_looks
from mammostyle.datasets.record import Record
from mammostyle.datasets.special import without_special_images
from mammostyle.datasets.where import select
from mammostyle.imaging.texture import texture
from mammostyle.report.inventory import filters

PEOPLE = [str(number) for number in range(40)]
SECOND = np.arange(40) >= 30


def traits(gap, seed=0):
    """The looks differ along a diagonal in which the patients vary little, and hardly otherwise."""
    random = np.random.default_rng(seed)
    points = random.normal(0, 0.02, (40, 4)) + random.normal(0, 0.3, (40, 1)) * [1, 1, 0, 0]
    return points + SECOND[:, None] * [gap, 0, gap, 0]


def records(**cells):
    return [
        Record(Path(), f"{n}.png", n, person=n, **{key: each[i] for key, each in cells.items()})
        for i, n in enumerate(PEOPLE)
    ]


def test_the_fit_is_scikit_learns():
    points = traits(0.3)
    ours = fit_clusters(points, SECOND)
    starts = [points[~SECOND].mean(axis=0), points[SECOND].mean(axis=0)]
    theirs = GaussianMixture(2, covariance_type="tied", reg_covar=1e-3, means_init=starts, tol=1e-9)
    assert ours.likelihood == pytest.approx(
        theirs.set_params(random_state=0).fit(points).score(points)
    )


def test_two_looks_are_found_and_one_is_not_split():
    assert list(two_looks(traits(0.3), PEOPLE)) == list(1 + SECOND)
    assert not any(two_looks(traits(0, seed), PEOPLE).any() for seed in range(20))
    assert not two_looks(np.ones((40, 4)), PEOPLE).any()


def test_a_known_group_is_found_among_fewer_patients_but_only_if_it_differs():
    few, hint = traits(0.1)[24:36], SECOND[24:36]
    assert not two_looks(few, PEOPLE[:12]).any()
    assert len(set(zip(two_looks(few, PEOPLE[:12], [hint]), hint, strict=True))) == 2
    assert two_looks(few, PEOPLE[:12], [hint]).all()
    assert not any(two_looks(traits(0, seed), PEOPLE, [SECOND]).any() for seed in range(20))


def test_many_images_of_one_unusual_patient_are_no_look():
    assert not two_looks(traits(0.3), [*PEOPLE[:30], *["30"] * 10]).any()


def test_the_where_selects_each_look_whatever_its_values_hold():
    names = ["HOLOGIC, Inc.", None] * 15 + ["GE (2021)"] * 10
    folder = records(extra=[{"room": name or ""} for name in names])
    _, mixture = look_mixture(folder, traits(0.3))
    for where, expected in zip(filters(mixture), (folder[:30], folder[30:]), strict=True):
        assert select(folder, settings_of("inspect", where).source.where, "source")[0] == expected
    _, unexplained = look_mixture(records(scanner=["A", "B"] * 20), traits(0.3))
    assert filters(unexplained) == ["source.where.look=1", "source.where.look=2"]


@pytest.mark.parametrize("kept", [False, True])
def test_synthetic_views_are_named_whether_or_not_they_are_used(kept):
    folder = records(acquisition=np.where(SECOND, "synthetic_2d", "standard").tolist())
    (mixture,) = header_mixtures(
        *((folder, []) if kept else without_special_images(folder, [], ""))
    )
    assert filters(mixture)[1] == "source.where.acquisition=synthetic_2d"
    assert ([part.images for part in mixture.parts], mixture.is_used) == ([30, 10], kept)


def test_texture_follows_the_grain_but_not_the_bit_depth():
    noise = np.random.default_rng(0).normal(0.5, 0.05, (256, 256)).astype(np.float32)
    tissue = np.ones(noise.shape, bool)
    found = texture(noise, tissue)
    # White noise has power in proportion to a band's area.
    assert found[0] == pytest.approx(np.log((0.5**2 - 0.25**2) / (0.25**2 - 0.1**2)) / 2, abs=0.05)
    assert texture(noise / 16, tissue) == pytest.approx(found)
    assert texture(gaussian_filter(noise, 1), tissue)[0] < found[0] - 1
    assert np.isnan(texture(noise, ~tissue)).all()
