import numpy as np
import pytest
import torch
from tissue import blurred, grainy, shifted, tissue_patches

from mammostyle.evaluation.lesions import plant, retention


@pytest.fixture(scope="module", params=[(32, True), (64, False)], ids=["equalised", "plain"])
def images(request):
    side, equalise = request.param
    return tissue_patches(side, equalise=equalise)


def probe(translator, images):
    planting = plant(images, range(len(images)))
    return retention(planting, images, translator(images), translator(planting.images))


def standardised(images):
    spread, mean = torch.std_mean(images, dim=(2, 3), keepdim=True)
    return 0.5 + 0.02 * (images - mean) / spread


def test_the_identity_keeps_exactly_all(images):
    shares = probe(lambda x: x, images)
    assert shares.dtype == torch.float64
    assert shares.tolist() == [1.0] * len(images)


@pytest.mark.parametrize(
    ("translator", "expected", "tolerance"),
    [
        (lambda x: 1 - x, -1, 1e-4),
        (lambda x: 0.3 + 0.5 * x, 0.5, 1e-4),
        (lambda x: grainy(0.3 + 0.5 * x), 0.5, 1e-4),
        (lambda x: 0.5 * x + 0.4 * x.amax(dim=(2, 3), keepdim=True), 0.5, 1e-4),
        (lambda x: shifted(x, 2, -2), 1, 0.01),
        (lambda x: shifted(x, 1.5, 0.5), 1, 0.08),
    ],
    ids=["inversion", "half slope", "grain", "offset that follows the peak", "shift", "subpixel"],
)
def test_known_translators(images, translator, expected, tolerance):
    assert probe(translator, images).numpy() == pytest.approx(expected, abs=tolerance)


def test_normalisation_counts_by_the_gain_that_the_lesion_gets(images):
    gain = 0.02 / plant(images, range(20)).images.std(dim=(1, 2, 3))
    assert probe(standardised, images).numpy() == pytest.approx(gain.numpy(), rel=1e-3)


def test_an_eraser_keeps_nothing_even_if_its_tone_answers_the_lesion(images):
    planting = plant(images, range(20))
    shares = retention(planting, images, 0.5 * images, 0.1 + 0.8 * images)
    assert shares.numpy() == pytest.approx(0, abs=1e-4)


def test_blur_costs_small_lesions_most(images):
    lesions = plant(images, range(20)).lesions
    round_ones = [lesion.kind != "line" for lesion in lesions]
    sizes = np.array([lesion.size_px for lesion in lesions])[round_ones]
    shares = probe(lambda x: blurred(x, 1.5), images).numpy()[round_ones]
    assert shares[sizes <= 3].max() < shares[sizes >= 6].min()
    # A Gaussian of sigma s keeps 2s² / (2s² + blur²); one 2 px wide has s = 0.85.
    assert np.median(shares[sizes == 2]) == pytest.approx(0.39, abs=0.06)


def test_the_batch_does_not_matter(images):
    def translator(x):
        return shifted(x, 0.5, 1) ** 2

    assert probe(translator, images[:1]).item() == probe(translator, images)[0].item()


def test_no_lesion_gives_nan_and_a_flat_image_is_measured():
    images = torch.tensor([0.0, 0.5]).view(2, 1, 1, 1).expand(2, 1, 32, 32)
    shares = probe(lambda x: x.roll(2, dims=3), images)
    assert shares.tolist() == pytest.approx([np.nan, 1], abs=0.01, nan_ok=True)
