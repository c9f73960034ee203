import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from tissue import blurred, tissue_patches
from torch.utils.flop_counter import FlopCounterMode

from mammostyle.models.cyclegan.networks import ResnetGenerator
from mammostyle.models.noise import noise_at
from mammostyle.models.residual import ResidualSettings
from mammostyle.models.residual.bands import band_amplitudes, split_bands
from mammostyle.models.residual.losses import changed_contrast, style_distance, unexplained
from mammostyle.models.residual.module import ResidualTranslator
from mammostyle.models.residual.networks import RADIUS, TONES, ResidualGenerator, ToneCurve
from mammostyle.models.residual.ridges import elongations
from mammostyle.models.residual.spots import draw_spots


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def busy_generator():
    """One in which every term changes the image."""
    generator = ResidualGenerator(8)
    generator.amplitudes.fill_(0.05)
    torch.nn.init.normal_(generator.local_gains.weight, std=0.1)
    torch.nn.init.constant_(generator.ridge_gains, 0.05)
    return generator


def test_the_bands_are_differences_of_binomial_blurs_and_sum_to_the_image():
    images = torch.rand(1, 1, 21, 40, dtype=torch.float64)
    details, shading = split_bands(images)
    blurred = images[0, 0].numpy()
    for band, spacing in zip(details[0], (1, 2, 4, 8), strict=True):
        taps = np.zeros(2 * spacing + 1)
        taps[::spacing] = 0.25, 0.5, 0.25
        before, blurred = blurred, ndimage.convolve(blurred, np.outer(taps, taps), mode="mirror")
        np.testing.assert_allclose(band, before - blurred, atol=1e-12)
    torch.testing.assert_close(details.sum(1, keepdim=True) + shading, images)


def test_amplitudes_are_those_of_the_tissue_whatever_the_skin_line():
    tissue = 0.05 * torch.randn(4, 1, 64, 512)
    expected = split_bands(tissue)[0].std(dim=(0, 2, 3))
    tissue[..., :100] = -1
    torch.testing.assert_close(band_amplitudes(tissue).flatten(), expected, rtol=0.08, atol=0)


def test_an_untrained_generator_adds_only_a_tenth_of_each_bands_amplitude_as_grain():
    generator, images = ResidualGenerator(4), torch.rand(2, 1, 128, 128) - 0.5
    torch.testing.assert_close(generator(images, torch.zeros_like(images)), images)
    for band in range(4):
        generator.amplitudes = 1e-6 + 0.1 * torch.eye(4)[band, :, None, None]
        grain = generator(images, torch.randn_like(images)) - images
        assert grain[..., 15:-15, 15:-15].std().item() == pytest.approx(0.01, rel=0.1)


def test_the_tone_curve_interpolates_its_tones():
    curve, grid = ToneCurve(), torch.linspace(-1, 1, TONES)
    tones = grid + 0.3 * (1 - grid**2)
    curve.follow(tones)
    images = torch.cat([2 * torch.rand(500) - 1, torch.tensor([-1.0, 1.0])])
    np.testing.assert_allclose(curve(images), np.interp(images, grid, tones), atol=1e-5)


@given(st.lists(st.floats(-1, 1, width=32), min_size=TONES, max_size=TONES))
@settings(max_examples=25, derandomize=True, deadline=None)
def test_whatever_it_follows_the_tone_curve_rises_from_black_and_stays_in_range(tones):
    curve = ToneCurve()
    curve.follow(torch.tensor(tones))
    assert curve.tones[0] == -1
    assert curve.tones.diff().min() > 0
    assert curve.tones[-1] <= 1 + 1e-5


def test_background_stays_black():
    images = torch.rand(1, 1, 40, 40)
    images[..., 25:] = 0
    translated = ResidualTranslator(busy_generator())(images)
    assert (translated[..., 25:] == 0).all()
    assert (translated - images).abs().max() > 0.01


def test_the_change_has_no_step_where_the_skin_fades_into_black():
    images = torch.zeros(1, 1, 40, 40)
    images[..., :20] = 0.002 * (torch.rand(40, 20) > 0.5)
    assert ResidualTranslator(busy_generator())(images).max() < 0.01


def test_no_frame_shows_the_network_where_a_patch_ends():
    generator, grey = busy_generator(), torch.full((1, 1, 64, 64), 0.3)
    translated = generator(grey, torch.zeros_like(grey))
    assert translated.max() - translated.min() < 1e-6


def test_spots_fall_on_the_edge_as_in_the_middle():
    peaks = draw_spots(torch.zeros(2000, 1, 32, 32)).flatten(1).argmax(dim=1)
    for places in (peaks // 32, peaks % 32):
        assert stats.chisquare(places.bincount(minlength=32)).pvalue > 0.01


def test_a_pixel_reaches_exactly_as_far_as_the_stated_radius():
    generator, images = busy_generator().double(), torch.rand(1, 1, 81, 81).double() - 0.5
    images.requires_grad_()
    generator(images, torch.randn_like(images))[0, 0, 40, 40].backward()
    assert (images.grad[0, 0].nonzero() - 40).abs().max() == RADIUS <= 32


@given(st.integers(0, 200), st.integers(0, 200), st.integers(1, 99), st.integers(1, 99))
@settings(max_examples=25, derandomize=True, deadline=None)
def test_noise_is_a_window_on_one_field(top, left, height, width):
    whole = noise_at(7, (0, 0), (300, 300))
    window = noise_at(7, (top, left), (height, width))
    assert torch.equal(window, whole[:, top : top + height, left : left + width])


def test_noise_is_standard_normal_and_repeats_neither_by_block_nor_by_seed():
    field, other = (noise_at(seed, (0, 0), (256, 256))[0] for seed in (0, 1))
    assert stats.kstest(field.flatten(), "norm").pvalue > 0.01
    for twin in (other, field.roll(64, 0), field.roll(64, 1), field.T.roll(1, 0)):
        assert abs(np.corrcoef(field.flatten(), twin.flatten())[0, 1]) < 0.02


def test_an_image_depends_on_its_seed_and_not_on_its_batch():
    translator, images = ResidualTranslator(busy_generator()), torch.rand(3, 1, 9, 33)
    together = translator(images, seeds=[4, 5, 6])
    torch.testing.assert_close(translator(images[1:2], seeds=[5]), together[1:2])
    assert not torch.allclose(translator(images[1:2], seeds=[6]), together[1:2], atol=1e-3)


def test_it_costs_under_a_fifth_of_cyclegans_arithmetic():
    def flops(network, *inputs):
        with FlopCounterMode(display=False) as counter:
            network(*inputs)
        return counter.get_total_flops()

    with torch.device("meta"):
        patch = torch.empty(1, 1, 256, 256)
        ours = flops(ResidualGenerator(ResidualSettings().width), patch, patch)
        assert ours == 2 * 256**2 * (5 * 32 + 4 * 9 * 32**2 + 32 * 10)
        assert ours < flops(ResnetGenerator(), patch) / 5


def test_spots_brighten_only_tissue_and_never_pass_white():
    images = 2 * torch.rand(64, 1, 32, 48) - 1
    images[..., :20] = -1
    spots = draw_spots(images)
    assert spots.min() == 0 == spots[..., :20].max()
    assert 0.3 < spots.max() <= 0.5
    assert (images + spots).max() <= 1


@pytest.mark.parametrize(("most", "excess"), [(None, 0), (1.2, 0.3)])
def test_changed_contrast_is_the_gain_beyond_its_bounds_whatever_the_offset(most, excess):
    spots = draw_spots(torch.zeros(5, 1, 32, 32))
    spots[4] = 0
    gains = torch.tensor([0.0, 0.5, 1.0, 1.5, 0.0]).view(5, 1, 1, 1)
    changed = changed_contrast(spots, gains * spots + 0.3, least=0.9, most=most)
    assert changed.tolist() == pytest.approx([0.9, 0.4, 0, excess, 0], abs=1e-3)


def test_a_scanners_change_costs_nothing_and_a_hatch_costs_its_size():
    tissue = 2 * tissue_patches(48) - 1
    noise, detail = torch.randn_like(tissue), tissue - blurred((tissue + 1) / 2, 1.5) * 2 + 1
    honest = 0.8 * tissue + 0.1 + 0.5 * detail + 0.01 * split_bands(noise)[0][:, :1]
    assert unexplained(tissue, honest, noise).max() < 0.05
    hatch = 0.02 * torch.sin(torch.arange(48.0)).expand_as(tissue)
    size = 1.4826 * (tissue - split_bands(tissue)[1]).abs().flatten(1).median(dim=1).values
    found = unexplained(tissue, honest + hatch, noise)
    torch.testing.assert_close(found, hatch.std() / size, rtol=0.1, atol=0)


def test_in_one_dimension_the_style_distance_is_wassersteins():
    ours, theirs = torch.rand(2, 1, 8, 8), 3 * torch.randn(2, 1, 8, 8)
    expected = stats.wasserstein_distance(ours.flatten(), theirs.flatten()) / theirs.numpy().std()
    assert style_distance([ours], [theirs]).item() == pytest.approx(expected, rel=1e-4)
    assert style_distance([ours], [ours.flip(0, 2)]) < 1e-5


def test_the_elongation_term_raises_a_ridge_fills_a_valley_and_spares_a_specks_peak():
    rows, columns = torch.meshgrid(*[torch.arange(-32.0, 33)] * 2, indexing="ij")
    line, speck = (0.3 * (-each / 8).exp() for each in (rows**2, rows**2 + columns**2))
    ridge, valley, peak = elongations(torch.stack([line, -line, speck])[:, None])[..., 32, 32]
    assert ridge.min() > 0.02
    torch.testing.assert_close(valley, ridge)
    assert -ridge.min() < peak.min() <= peak.max() < 0


def test_the_elongation_term_draws_no_line_at_the_skin():
    rows, columns = torch.meshgrid(*[torch.arange(96.0)] * 2, indexing="ij")
    flat = torch.where(torch.hypot(rows - 48, columns) < 60, 0.2, -1)[None, None]
    assert elongations(flat).abs().max() < 0.01
