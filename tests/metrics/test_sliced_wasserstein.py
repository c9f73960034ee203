import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from mammostyle.errors import UserError
from mammostyle.metrics import SlicedWasserstein, TooSmall
from mammostyle.metrics.sliced_wasserstein import band_patches, laplacian_pyramid, sliced_distance

KERNEL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


def noise(seed, count=6, shape=(80, 64)):
    return torch.rand(count, 1, *shape, generator=torch.Generator().manual_seed(seed))


def filled(images, target, batch=100, **settings):
    metric = SlicedWasserstein(**{"directions": 32} | settings)
    for real, each in enumerate((images, target)):
        for part in each.split(batch):
            metric.update(part, real=bool(real))
    return metric


@pytest.mark.parametrize(("shape", "levels"), [((80, 64), 3), ((67, 45), 2), ((10, 8), 1)])
def test_the_pyramid_agrees_with_scipy(shape, levels):
    images = noise(0, 1, shape).double()
    *bands, rest = laplacian_pyramid(images)
    assert len(bands) + 1 == levels
    image = images[0, 0].numpy()
    for band in bands:
        smaller = ndimage.convolve(image, KERNEL, mode="mirror")[::2, ::2]
        spread = np.zeros_like(image)
        spread[::2, ::2] = smaller
        expected = image - ndimage.convolve(spread, 4 * KERNEL, mode="mirror")
        assert band[0, 0].numpy() == pytest.approx(expected, abs=1e-12)
        image = smaller
    assert rest[0, 0].numpy() == pytest.approx(image, abs=1e-12)


def test_patches_reach_every_corner_of_an_oblong_image():
    images = noise(0, 2, (20, 16))
    patches = band_patches(images, torch.tensor([[[0, 0.999]], [[0.999, 0]]]))
    assert torch.equal(patches[0, 0, 0], images[0, 0, :7, -7:].flatten())
    assert torch.equal(patches[1, 0, 0], images[1, 0, -7:, :7].flatten())


@pytest.mark.parametrize(("n", "m"), [(50, 50), (50, 37), (1, 12), (30, 90)])
def test_each_direction_agrees_with_scipy(n, m):
    rng = np.random.default_rng(n + m)
    points, target = rng.normal(size=(n, 5)), rng.exponential(size=(m, 5))
    directions = rng.normal(size=(20, 5))
    expected = np.mean([stats.wasserstein_distance(points @ d, target @ d) for d in directions])
    found = sliced_distance(*map(torch.from_numpy, (points, target, directions)))
    assert found == pytest.approx(expected, rel=1e-10)


def test_a_blank_set_is_the_mean_of_a_half_normal_from_gaussian_noise():
    gaussian = 0.5 + 0.05 * torch.randn(40, 1, 30, 30, generator=torch.Generator().manual_seed(0))
    distance = filled(torch.full_like(gaussian, 0.3), gaussian).compute()
    assert distance.item() == pytest.approx(1000 * np.sqrt(2 / np.pi), rel=0.02)


def test_brightness_and_contrast_are_hidden_but_blur_shows_in_the_finest_band():
    assert filled(0.2 + noise(0) / 2, noise(0)).compute() < 0.01
    target, other = noise(0, 40), noise(1, 40)
    blurred = torch.from_numpy(ndimage.gaussian_filter(other.numpy(), (0, 0, 1, 1)))
    floor, found = (filled(each, target).per_level() for each in (other, blurred))
    assert found[0] > 2 * floor[0]


def test_only_the_seed_matters_and_the_global_generator_is_left_alone():
    before = torch.get_rng_state()
    metric = filled(noise(1), noise(0))
    whole = metric.compute()
    assert torch.equal(torch.get_rng_state(), before)
    assert whole == metric.per_level().mean()
    assert whole != filled(noise(1), noise(0), seed=1).compute()
    with torch.autocast("cpu", torch.bfloat16):
        assert whole == filled(noise(1), noise(0), batch=4).compute()


def test_it_can_be_reset_for_another_size_but_not_mixed():
    metric = filled(noise(1), noise(0))
    with pytest.raises(UserError, match="40 × 32 px have 2 pyramid levels"):
        metric.update(noise(0, shape=(40, 32)), real=True)
    metric.reset()
    metric.update(noise(0, shape=(40, 32)), real=True)
    with pytest.raises(UserError, match="0 to score and 6 of the target"):
        metric.compute()
    with pytest.raises(TooSmall, match="at least 7 px"):
        metric.update(noise(0, shape=(5, 4)), real=False)
