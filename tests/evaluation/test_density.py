import math

import numpy as np
import pytest
import torch
from scipy import ndimage
from tissue import blurred, distance, each, grainy, tissue_patches

from mammostyle.evaluation.density import _median_of_nine, dense_fraction


def gland(radius):
    """A dense disc in fat, in a patch of 64 px."""
    return grainy(blurred(0.3 + 0.4 * (distance(64, 32, 32) < radius), 0.7), 0.01)


@pytest.mark.parametrize("radius", [10, 16, 22])
@pytest.mark.parametrize("gamma", [0.5, 1, 2])
def test_a_growing_or_shrinking_disc_shows_under_any_tone(radius, gamma):
    before, after = dense_fraction(gland(16), gland(radius) ** gamma)
    assert before.item() == pytest.approx(math.pi * 16**2 / 64**2, abs=0.01)
    # The disc's soft margin, 2 px wide, can be read as either class.
    assert 64 * math.sqrt(after.item() / math.pi) == pytest.approx(radius, abs=2)


@pytest.mark.parametrize("equalise", [False, True])
def test_tone_and_shift_change_nothing(equalise):
    images = tissue_patches(32, equalise=equalise)
    before, after = dense_fraction(images, 0.1 + 0.8 * images.roll(2, dims=3) ** 2)
    assert before.dtype == torch.float64
    assert torch.equal(before, after)


@pytest.mark.parametrize("equalise", [False, True])
def test_growth_in_phantom_tissue_exceeds_a_change_of_scanner(equalise):
    images = tissue_patches(64, equalise=equalise)

    def change(translated):
        before, after = dense_fraction(images, translated)
        return (after - before).mean()

    assert change(each(ndimage.grey_dilation, images, 5)) > 0.05
    assert change(each(ndimage.grey_erosion, images, 5)) < -0.05
    assert change(tissue_patches(64, "cbis", equalise)).abs() < 0.03


def test_air_is_not_counted():
    image = gland(16) * (torch.arange(64) < 32)
    before, _ = dense_fraction(image, image)
    assert before.item() == pytest.approx(math.pi * 16**2 / 64**2, abs=0.02)


@pytest.mark.parametrize("level", [0.0, 0.5])
def test_a_flat_patch_has_no_fraction(level):
    flat = torch.full((1, 1, 64, 64), level)
    assert torch.cat(dense_fraction(flat, gland(16))).isnan().all()


def test_a_tripled_region_reads_as_growth():
    before, after = dense_fraction(gland(16), gland(28))
    assert after > 1.8 * before


@pytest.mark.parametrize("slope", [0, -0.5])
def test_a_flat_or_inverted_translation_has_no_fraction(slope):
    before, after = dense_fraction(gland(16), 0.5 + slope * gland(16))
    assert before.isfinite().all()
    assert after.isnan().all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (33, 40)])
@pytest.mark.parametrize("levels", [3, 1000])
def test_the_median_of_nine_is_scipys(shape, levels):
    image = np.random.default_rng(0).integers(levels, size=shape).astype(np.float32)
    np.testing.assert_array_equal(_median_of_nine(image), ndimage.median_filter(image, 3))
