import numpy as np
import pytest
import torch
from breasts import generator
from hypothesis import given, settings
from hypothesis import strategies as st

from mammostyle.errors import UserError
from mammostyle.imaging.geometry import Geometry
from mammostyle.imaging.prepare import Prepared, Preprocessing
from mammostyle.inference.statistics import freeze_statistics
from mammostyle.inference.tiling import Tiling, fitted, tiled_change
from mammostyle.models.network_translator import GeneratorTranslator
from mammostyle.models.syndiff.denoiser import Denoiser
from mammostyle.models.syndiff.diffusion import DiffusionTranslator

GRID = Preprocessing(patch_size=32, stride=32, min_tissue=0.5, equalise=False)


def ramp(shape=(203, 150)):
    """Noise that brightens downwards, so that tiles differ in their statistics."""
    noise = np.random.default_rng(0).random(shape, np.float32)
    pixels = 0.2 * noise + np.linspace(0, 0.8, shape[0], dtype=np.float32)[:, None]
    return Prepared(pixels, np.ones(shape, bool), Geometry(shape, False, shape, shape))


def cyclegan():
    return GeneratorTranslator(generator())


def syndiff():
    torch.manual_seed(0)
    denoiser = Denoiser(8, (1, 1), 1, (), 8)
    # At birth its last layers are silent. Attention stays so: it is global, and cannot be tiled.
    for layer in denoiser.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.normal_(layer.weight, std=0.1)
    torch.nn.init.normal_(denoiser.head[0].weight)
    torch.nn.init.normal_(denoiser.head[0].bias)
    return DiffusionTranslator(denoiser)


def test_one_tile_fades_into_the_next_across_the_middle_of_their_overlap():
    (first, falling), (second, rising) = Tiling(32, 8).spans(50)
    assert (first, second) == (slice(0, 32), slice(24, 50))
    assert falling[24:].tolist() == [1, 1, 0.875, 0.625, 0.375, 0.125, 0, 0]
    assert rising[:8].tolist() == [0, 0, 0.125, 0.375, 0.625, 0.875, 1, 1]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(8, 400), st.integers(8, 30), st.integers(2, 4), st.integers(0, 3))
def test_weights_sum_to_one_and_tiles_start_on_the_stride(length, size, overlap, shift):
    total = np.zeros(length)
    for span, weights in Tiling(4 * size, 4 * overlap, 4 * shift).spans(length):
        assert span.start % 4 == 0
        assert len(weights) >= 8
        total[span] += weights
    assert total == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("build", [cyclegan, syndiff])
def test_frozen_on_one_image_a_network_gives_what_it_gave(build):
    translator, image = build(), torch.from_numpy(ramp((32, 40)).pixels)[None, None]
    frozen = freeze_statistics(translator, image, [(3, 5)], 7)
    expected = translator(image, seeds=[7], origins=[(3, 5)])
    for _ in range(2):
        torch.testing.assert_close(
            frozen(image, seeds=[7], origins=[(3, 5)]), expected, atol=1e-4, rtol=0
        )


@pytest.mark.parametrize(("build", "tolerance"), [(cyclegan, 1e-4), (syndiff, 2e-3)])
def test_tiles_give_what_one_pass_gives_only_with_shared_statistics(build, tolerance):
    translator, image = build(), ramp((403, 34))
    shared = fitted(translator, image, GRID, 1)
    whole = tiled_change(shared, image, Tiling(512, 128), 1)
    # The unused quarter of this overlap, 32 px, is wider than the generator sees.
    for tiling in (Tiling(256, 128), Tiling(256, 128, shift=20)):
        assert np.abs(tiled_change(shared, image, tiling, 1) - whole).max() < tolerance
    own = [tiled_change(translator, image, Tiling(size, 128), 1) for size in (256, 512)]
    assert np.abs(own[0] - own[1]).max() > 20 * tolerance


def test_diffusion_noise_follows_seed_and_position():
    translator = syndiff()
    translator.denoiser.forward = lambda noisy, *_: noisy / 8  # Only noise reaches the result.

    def noise(seed, origin, side):
        return translator(torch.zeros(1, 1, side, side), seeds=[seed], origins=[origin])[0, 0]

    large = noise(1, (0, 0), 128)
    assert torch.equal(noise(1, (50, 61), 20), large[50:70, 61:81])
    assert not torch.equal(noise(2, (50, 61), 20), large[50:70, 61:81])
    assert not torch.equal(large[:64, :64], large[64:, 64:])


def test_no_tile_is_spent_on_the_background():
    image, seen = ramp((96, 96)), []
    image.mask[20:] = image.mask[:, 20:] = False

    def white(images, *, seeds=None, origins=None):
        seen.extend(origins)
        return torch.ones_like(images)

    change = tiled_change(white, image, Tiling(32, 8), 0)
    assert seen == [(0, 0)]
    np.testing.assert_allclose(change, (1 - image.pixels) * image.mask)


@pytest.mark.parametrize("shape", [(20, 24), (70, 70)])
def test_a_breast_smaller_than_a_patch_is_translated(shape):
    image = ramp(shape)
    image.mask[10:] = False
    change = tiled_change(fitted(cyclegan(), image, GRID, 0), image, Tiling(), 0)
    assert np.isfinite(change).all()
    assert change[:10].all()


def test_tiles_off_the_stride_are_refused():
    with pytest.raises(UserError, match=r"tiles\.overlap=48.*multiple of 32"):
        Tiling(256, 48).check_stride(32)
