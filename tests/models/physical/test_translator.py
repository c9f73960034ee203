"""The closed-form fit, on phantoms whose true translation is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scanners import rescan
from scipy import ndimage
from unpaired import breast, errors, population, profile

from mammostyle.models.physical import PhysicalTranslator
from mammostyle.models.physical.breast import Breast
from mammostyle.models.physical.density import chance_alike
from mammostyle.models.physical.profile import RANKS
from mammostyle.models.physical.sampling import FREQUENCIES, Sample
from mammostyle.models.physical.tone import tone_curve

people = cache(population)


def strangers(change):
    """Two groups of patients, of which the second has the changed scanner."""
    source, others = (people("ABCD", 8, "vdm", first=n, long_side=512) for n in (0, 100))
    return source, [change(each, seed) for seed, each in enumerate(others)]


def fitted(source, target):
    return PhysicalTranslator.between(profile(source), profile(target))


@pytest.mark.parametrize("spacing_mm", [0.1, 0.25])
def test_white_noise_has_its_density_in_every_band_at_any_spacing(spacing_mm):
    pixels = np.random.default_rng(0).normal(0.5, 0.02, (900, 900)).astype(np.float32)
    powers = Sample.of(Breast(pixels, pixels > 0, spacing_mm, whole=False)).powers.mean(axis=0)
    fine = (FREQUENCIES > 0.3) & (0.5 / spacing_mm >= FREQUENCIES)
    np.testing.assert_allclose(powers[fine], (0.02 * spacing_mm) ** 2, rtol=0.15)
    assert np.isnan(powers[-1])


@pytest.mark.parametrize("scanner", ["vdm", "cbis"])
@pytest.mark.parametrize("densities", [("AB", "CD"), ("CD", "AB")])
def test_a_denser_population_is_not_taken_for_a_style(densities, scanner):
    source, target = (people(each, 12, scanner, first=9000) for each in densities)
    physical, matched = errors(source, target, source[:4], source[:4])
    assert matched > 0.04
    assert physical < matched / 2


@pytest.mark.parametrize("name", ["unsharp", "film", "peripheral"])
def test_it_comes_nearer_to_the_true_image_than_histogram_matching(name):
    source, target = strangers(lambda image, seed: rescan(image, name, seed))
    truths = [rescan(each, name, None) for each in source[:3]]
    physical, matched = errors(source, target, source[:3], truths)
    assert physical < matched


def test_added_noise_comes_back_as_grain_of_its_size_and_follows_the_seed():
    def noisy(image, seed):
        noise = np.random.default_rng(seed).normal(0, 0.02, image.shape).astype(np.float32)
        return (image + noise).clip(0.01, 1) * (image > 0)

    source, target = strangers(noisy)
    change, image = fitted(source, target), breast(source[0])
    one, same, other = (change.restyle(image, seed) for seed in (1, 1, 2))
    assert np.array_equal(one, same)
    inside = ndimage.binary_erosion(image.mask, iterations=30)
    assert (one - other)[inside].std() / np.sqrt(2) == pytest.approx(0.02, rel=0.2)
    assert change.gains.max() < 1.25


def test_images_that_differ_in_contrast_are_not_taken_for_want_of_grain():
    source, target = strangers(lambda image, _: image)
    factors = np.geomspace(0.4, 2.5, len(source), dtype=np.float32)
    smooth = [ndimage.gaussian_filter(each, 4) for each in source]
    uneven = [
        (base + factor * (each - base)).clip(0.01, 1) * (each > 0)
        for each, base, factor in zip(source, smooth, factors, strict=True)
    ]
    own = np.exp(profile(target).values.log_powers[6, 3, 2] / 2)
    assert fitted(uneven, target).grain.max() < 0.4 * own


def test_sharpening_draws_nothing_at_the_skin_or_the_chest_wall():
    change, mask = PhysicalTranslator(), people("ABCD", 1, "vdm")[0] > 0
    change.gains.fill_(4)
    flat = np.float32(0.4) * mask
    np.testing.assert_allclose(change.restyle(breast(flat)), flat, atol=1e-4)


def test_the_filter_gives_a_wave_its_bands_gain_at_any_spacing():
    change, band = PhysicalTranslator(), 5
    change.gains[band] = 2
    for spacing_mm in (0.1, 0.3):
        places_mm = spacing_mm * np.arange(600, dtype=np.float32)
        wave = np.tile(0.01 * np.sin(2 * np.pi * FREQUENCIES[band] * places_mm), (64, 1))
        image = Breast((0.5 + wave).astype(np.float32), wave < 1, spacing_mm, whole=False)
        middle = np.s_[:, 200:400]
        np.testing.assert_allclose(change.restyle(image)[middle] - 0.5, 2 * wave[middle], atol=6e-4)


def test_in_a_patch_air_stays_black_and_clipped_tissue_leaves_no_hole():
    change, patch = PhysicalTranslator(), torch.full((1, 1, 32, 32), 0.02)
    change.tones.mul_(0.7).add_(0.3)
    patch[..., 24:] = patch[..., 10:13, 5:9] = 0
    translated = change(patch)
    assert (translated[..., 24:] == 0).all()
    assert translated[..., :24].min() == pytest.approx(0.3, abs=1e-4)


def test_a_doubtful_change_of_tone_is_made_if_contrast_shows_another_scanner():
    source = site()
    tones, levels = source.values.tones, np.linspace(0, 1, 129)
    brighter = tones + 0.3 * (tones - tones[0])

    def share_made(amplitude):
        powers = source.values.log_powers + 2 * np.log(amplitude)
        target = replace(source, values=replace(source.values, tones=brighter, log_powers=powers))
        made = np.interp(tones, levels, tone_curve(levels, source, target)) - tones
        return made[-3] / (brighter - tones)[-3]

    assert share_made(1) < 0.5 < 0.9 < share_made(2)


@cache
def site():
    return profile(people("ABCD", 8, "vdm", first=0, long_side=512))


# Tones of the darkest, middle and brightest tissue, which may be equal, as if flat or clipped.
zones = st.lists(st.integers(0, 20), min_size=3, max_size=3).map(
    lambda tones: np.interp(RANKS, [0.1, 0.5, 0.9], np.sort(tones) / 20)
)


@given(zones, zones, zones, zones)
@settings(max_examples=150, derandomize=True, deadline=None)
@pytest.mark.filterwarnings("error")
def test_whatever_the_tones_the_curve_never_falls_or_passes_white(a, a_rim, b, b_rim):
    source, target = (
        replace(site(), values=replace(site().values, tones=inner, outer_tones=outer))
        for inner, outer in ((a, a_rim), (b, b_rim))
    )
    curve = tone_curve(np.linspace(0, 1, 129), source, target)
    assert np.diff(np.r_[0, curve, 1]).min() > -1e-9


def test_the_curve_still_rises_where_it_would_have_passed_white():
    source, levels = site(), np.linspace(0, 1, 129)
    target = replace(
        source, values=replace(source.values, tones=(1.5 * source.values.tones).clip(0, 1))
    )
    curve = tone_curve(levels, source, target)
    assert curve[-1] <= 1 + 1e-9
    assert np.diff(curve)[levels[1:] > source.values.tones[0]].min() > 0.05 / 128


def test_the_curve_follows_an_s_shaped_change_into_its_toe():
    source = people("ABCD", 8, "vdm", first=0, long_side=512)
    ours, levels = profile(source), np.linspace(0, 1, 129)
    curve = tone_curve(levels, ours, profile([rescan(each, "window") for each in source]))
    tissue = np.concatenate([each[each > 0] for each in source])[None]
    assert np.std(np.interp(tissue, levels, curve) - rescan(tissue, "window")) < 0.02


@pytest.mark.parametrize("backward", [False, True])
def test_one_patients_pacemaker_does_not_bend_the_top_of_the_curve(backward):
    # Both are dim, so that the true curve needs no shoulder.
    bright = [each / 2 for each in people("ABCD", 8, "vdm", first=0, long_side=512)]
    dark = [each / 2 for each in bright]
    dark[0][230:280, 30:70] = 0.45
    source, target, gain = (bright, dark, 0.5) if backward else (dark, bright, 2)
    levels = np.linspace(0, 0.5, 129)
    curve = tone_curve(levels, profile(source), profile(target))
    glands = np.quantile([each.max() for each in source[1:]], 0.5)
    assert np.interp(glands, levels, curve) == pytest.approx(gain * glands, rel=0.05)


def test_sites_are_not_alike_if_texture_differs_in_the_middle_tones_alone():
    def alike(*log_gains):
        powers = site().values.log_powers + 2 * np.array(log_gains)[:, None]
        return chance_alike(
            site(), replace(site(), values=replace(site().values, log_powers=powers))
        )

    assert alike(-0.5, -0.2, 0.2, 0.3, 0.2, -0.2, -0.5) < 0.1 < 0.9 < alike(*[0.1] * 7)


def test_a_rim_that_is_far_brighter_leaves_the_inner_tones_alone():
    source, levels = site(), np.linspace(0, 1, 129)
    brighter = {name: getattr(source.values, name) + 0.3 for name in ("outer_tones", "rim")}
    curve = tone_curve(levels, source, replace(source, values=replace(source.values, **brighter)))
    tones = source.values.tones
    np.testing.assert_allclose(np.interp(tones, levels, curve), tones, atol=0.005)


def test_coarse_power_that_finer_bands_lack_is_not_added_as_grain():
    source, band = profile(people("ABCD", 8, "vdm", long_side=256)), 2
    # Real tissue has quiet and busy windows, by which grain is told from gain.
    powers = source.values.log_powers + np.linspace(-2, 2, 5)
    source = replace(source, values=replace(source.values, log_powers=powers.copy()))
    powers[band] = np.logaddexp(powers[band], powers[band].mean() + 1)
    target = replace(source, values=replace(source.values, log_powers=powers))
    change = PhysicalTranslator.between(source, target)
    assert change.grain.max() < 0.01 * np.exp(powers[band].mean() / 2)
    assert change.gains[band] > 1.5


def test_air_inside_the_mask_is_not_painted_as_tissue():
    target = site()
    tones = np.where(RANKS < 0.02, 0, target.values.tones)
    source = replace(target, values=replace(target.values, tones=tones, outer_share=0))
    darker = replace(source, values=replace(source.values, tones=tones / 2))
    assert tone_curve(np.linspace(0, 1, 129), darker, target)[0] < 0.01


def test_a_faint_edges_noise_is_not_sharpened_into_specks():
    change, noise = PhysicalTranslator(), np.random.default_rng(0).normal(0, 0.002, (200, 400))
    change.gains.fill_(4)
    image = (np.where(np.arange(400) < 200, 0.4, 0.01) + noise).astype(np.float32)
    changed = change.restyle(Breast(image, image < 1, 0.2, whole=False))
    bright, faint = (np.diff(changed[:, at : at + 50], axis=0).std() for at in (20, 330))
    assert bright / 0.002 / np.sqrt(2) == pytest.approx(4, rel=0.1)
    assert faint / 0.002 / np.sqrt(2) < 1.2


def test_chance_gives_no_rim_to_two_sites_with_one_scanner():
    change = fitted(*strangers(lambda image, _: image))
    assert change.lift.max() < 0.002
    assert change.fade.min() > 0.98
