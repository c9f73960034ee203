import math

import pytest
import torch
from torch import nn
from torchmetrics.image.kid import poly_mmd

from mammostyle.errors import UserError
from mammostyle.metrics import (
    FrechetDistance,
    KernelDistance,
    frechet_distance,
    kernel_distance,
    standardise,
)
from mammostyle.networks.encoders import Encoder, load_encoder


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


class Doubling(Encoder):
    """A user's own encoder: twice each pixel."""

    def __init__(self):
        convolution = nn.Conv2d(1, 1, 1, bias=False)
        nn.init.constant_(convolution.weight, 2)
        super().__init__("doubling", convolution, size=None, checksum="2")

    def encode(self, images):
        return self.network(images).flatten(1)


@pytest.mark.parametrize(("samples", "width"), [(200, 8), (8, 8), (5, 300)])
def test_frechet_distance_of_an_affine_copy_has_a_closed_form(samples, width):
    # For y = 3x + 1, Σ2 = 9 Σ1, and the traces add up to (1 + 9 − 2·3) tr Σ1.
    x = normal(samples, width)
    expected = (2 * x.mean(dim=0) + 1).square().sum() + 4 * x.var(dim=0).sum()
    assert frechet_distance(x, 3 * x + 1) == pytest.approx(expected.item(), rel=1e-12)
    assert 0 <= frechet_distance(x, x) < 1e-10


def test_frechet_distance_with_unequal_sets_and_a_singular_covariance():
    # Means (1, 0) and (0, 0); covariances diag(2, 0) and diag(0, 1).
    x = torch.tensor([[0.0, 0], [2, 0]])
    y = torch.tensor([[0.0, -1], [0, 0], [0, 1]])
    assert frechet_distance(x, y) == pytest.approx(1 + 2 + 1)


def test_kernel_distance_of_unequal_sets_by_hand():
    # Within x: (1·2 + 1)³ = 27. Within y and across: (0 + 1)³ = 1.
    estimate = kernel_distance(torch.tensor([[1.0], [2]]), torch.zeros(3, 1), subset_size=2)
    assert estimate == (26, 0, 26)


def test_all_pairs_estimate_spans_several_blocks():
    x, y = normal(1100, 4), normal(1100, 4, seed=1) + 0.2
    assert kernel_distance(x, y).all_pairs == pytest.approx(poly_mmd(x, y).item(), abs=1e-12)


def test_subsets_follow_their_own_seed_and_spare_the_global_generator():
    x, y = normal(150, 4), normal(150, 4, seed=1)
    before = torch.get_rng_state()
    first, again, other = (kernel_distance(x, y, seed=seed) for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), before)
    assert first == again
    assert first.mean != other.mean
    assert first.all_pairs == other.all_pairs


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, r"metrics.kid.subset_size=100.* 30 to score and 40 of the target.*to 30 or less"),
        ({"subset_size": 1}, "metrics.kid.subset_size=1"),
        ({"subsets": 0}, "metrics.kid.subsets=0"),
    ],
)
def test_impossible_subsets_name_their_key(settings, message):
    with pytest.raises(UserError, match=message):
        kernel_distance(normal(30, 4), normal(40, 4), **settings)


@pytest.mark.parametrize("function", [frechet_distance, kernel_distance, standardise])
@pytest.mark.parametrize(
    ("features", "message"),
    [
        (normal(1, 4), "at least 2"),
        (normal(9, 5), "same encoder"),
        (normal(9), "same encoder"),
        (normal(9, 4) * math.nan, "NaN"),
    ],
)
def test_unusable_features_are_refused(function, features, message):
    with pytest.raises(UserError, match=message):
        function(features, normal(9, 4))


def test_standardise_uses_the_target_and_drops_what_varies_only_by_rounding():
    target = torch.tensor([[1.0, 0, 1], [3, 0, 1 + 2**-23], [5, 0, 1]])
    features, target = standardise(torch.tensor([[7.0, 9, 9], [3, 9, 9]]), target)
    assert features.tolist() == [[2], [0]]
    assert target.tolist() == [[-1], [0], [1]]
    with pytest.raises(UserError, match="same features"):
        standardise(normal(3, 2), torch.ones(3, 2))


@pytest.mark.parametrize("batch_size", [1, 5, 12])
def test_metrics_standardise_texture_at_any_batch_size(batch_size):
    encoder = load_encoder("texture")
    target, translated = normal(2, 12, 1, 16, 16).sigmoid()
    translated = translated**2
    frechet, kernel = FrechetDistance(encoder), KernelDistance(encoder, subset_size=6)
    for images, real in [(target, True), (translated, False)]:
        for batch in images.split(batch_size):
            frechet.update(batch, real=real)
            kernel(batch, real=real)
    sets = standardise(encoder(translated), encoder(target))
    assert frechet.compute().item() == pytest.approx(frechet_distance(*sets), rel=1e-5)
    assert kernel.compute() == pytest.approx(kernel_distance(*sets, subset_size=6), rel=1e-5)


def test_a_parent_neither_saves_nor_initialises_the_encoder():
    metric = FrechetDistance(Doubling())
    parent = nn.Sequential(nn.Conv2d(1, 1, 1), metric)
    parent.apply(lambda module: isinstance(module, nn.Conv2d) and nn.init.zeros_(module.weight))
    assert list(parent.state_dict()) == ["0.weight", "0.bias"]
    parent.load_state_dict(parent.state_dict())
    metric.update(torch.zeros(2, 1, 1, 1), real=True)
    metric.update(torch.ones(2, 1, 1, 1), real=False)
    assert metric.compute() == 2**2


def test_a_missing_set_is_reported_with_the_counts():
    metric = FrechetDistance(Doubling())
    metric.update(torch.zeros(3, 1, 2, 2), real=True)
    with pytest.raises(UserError, match="0 to score and 3 of the target"):
        metric.compute()


@pytest.mark.parametrize("width", [1, 8])
def test_float32_algebra_is_close_at_full_rank(width):
    x = normal(200, width)
    expected = (2 * x.mean(dim=0) + 1).square().sum() + 4 * x.var(dim=0).sum()
    value = frechet_distance(x, 3 * x + 1, precision="float32")
    assert value == pytest.approx(expected.item(), rel=1e-5)


def test_float32_algebra_shows_its_error_when_the_covariance_is_singular():
    x = normal(5, 100)
    assert frechet_distance(x, x) < 1e-10
    assert frechet_distance(x, x, precision="float32") < -1e-3


@pytest.mark.parametrize(("precision", "message"), [("half", "'half'"), ("float32", "overflow")])
def test_an_unusable_precision_is_named(precision, message):
    with pytest.raises(UserError, match=message):
        frechet_distance(1e12 * normal(5, 2), 1e12 * normal(5, 2), precision=precision)
