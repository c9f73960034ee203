import numpy as np
import torch
from skimage.exposure import match_histograms
from trials import Images, patches

from mammostyle.models.histogram import HistogramMatching


def matched(source, target, images=None):
    return HistogramMatching.fit(Images(source), Images(target))(
        source if images is None else images
    )


def test_it_agrees_with_scikit_image_on_the_pooled_pixels():
    source, target = patches(0), patches(1) ** 2
    error = np.abs(
        matched(source, target).numpy() - match_histograms(source.numpy(), target.numpy())
    )
    assert np.quantile(error, 0.99) < 1e-3


def test_it_recovers_a_tone_curve_and_ignores_air():
    source = torch.linspace(0.1, 0.9, 4096).view(1, 1, 64, 64)
    target = torch.cat([source**2, 0 * source])
    tones = torch.tensor([0, 0.2, 0.5, 0.8]).view(1, 1, 2, 2)
    torch.testing.assert_close(matched(source, target, tones), tones**2, atol=1e-4, rtol=0)


def test_tones_brighter_than_any_seen_stay_distinct():
    tones = torch.tensor([0.8, 0.9, 0.95, 1.0]).view(1, 1, 1, 4)
    brightest = matched(patches(0), patches(1), tones).flatten()
    assert (brightest.diff() > 0).all()
    assert brightest[-1] == 1


def test_constant_and_black_sets_give_finite_images():
    grey = torch.full((2, 1, 8, 8), 0.5)
    torch.testing.assert_close(matched(grey, grey / 2), grey / 2)
    assert matched(0 * grey, grey).eq(0).all()
