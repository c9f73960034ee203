import math

import pytest
import torch
from scipy import ndimage
from shifted import CHANGES, shifted_pairs

from mammostyle.errors import UserError
from mammostyle.metrics import Polarity, Shift, TooSmall, estimate_shift, polarity, register

NOISE = torch.rand(1, 1, 80, 96, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
GREY = torch.full_like(NOISE, 0.3)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("side", [32, 64])
def test_known_shifts_are_found_with_no_pull_towards_zero(side, change):
    source, translated, truth = shifted_pairs(side, change)
    found = estimate_shift(source, translated)
    assert (found - truth).norm(dim=1).median() < 0.05
    assert (found.norm(dim=1) / truth.norm(dim=1)).median() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("shift", [(2, -1), (-20, 0), (9, 25)])
def test_down_and_right_are_positive(shift):
    found = estimate_shift(NOISE, NOISE.roll(shift, dims=(2, 3)))
    assert found[0].tolist() == pytest.approx(shift, abs=0.002)


def test_stripes_move_across_themselves_only():
    stripes = NOISE[:, :, :1].expand_as(NOISE)
    found = estimate_shift(stripes, stripes.roll(3, dims=3))
    assert found[0].tolist() == pytest.approx([0, 3], abs=0.002)


def test_identical_images_are_left_exactly_as_they_are():
    ramp = torch.linspace(0, 1, 96).expand_as(NOISE)
    images = torch.cat([NOISE, ramp, ramp == 1])
    result = register(images, images)
    assert result.shift.tolist() == [[0, 0]] * 3
    assert torch.equal(result.after, images[..., 5:-5, 5:-5])
    assert result.sharpness_kept[0] == 1


def test_a_constant_image_has_no_shift_or_polarity_and_spoils_no_other():
    source = torch.cat([GREY, NOISE, 0 * GREY, NOISE])
    translated = torch.cat([NOISE, GREY, 0 * GREY, 1 - NOISE.roll((3, 4), dims=(2, 3))])
    result = register(source, translated)
    assert result.shift[:3].isnan().all()
    assert torch.equal(result.after[:3], result.before[:3])
    assert result.sharpness_kept.isnan().tolist() == [False, True, True, False]
    assert Shift()(source, translated) == pytest.approx(5, abs=0.002)
    assert polarity(source, translated).isnan().tolist() == [True, True, True, False]
    assert Polarity()(torch.cat([GREY, NOISE]), torch.cat([NOISE, 1 - NOISE])) == pytest.approx(-1)


def test_polarity_is_pearsons_correlation():
    expected = torch.corrcoef(torch.cat([NOISE, 1 - NOISE**4]).flatten(1))[0, 1].item()
    assert polarity(NOISE, 1 - NOISE**4).item() == pytest.approx(expected, abs=1e-12)


def test_fourier_resampling_restores_the_source_and_linear_blurs_it():
    source, translated, _ = shifted_pairs(64, "none", count=6)
    fourier, linear = (register(source, translated, resampling=r) for r in ("fourier", "linear"))
    assert torch.equal(fourier.before, translated[..., 5:-5, 5:-5])
    error = (fourier.after - fourier.source).square().mean()
    assert error < 0.02 * (fourier.before - fourier.source).square().mean()
    assert fourier.sharpness_kept.median() == pytest.approx(1, abs=0.05)
    assert linear.sharpness_kept.median() < 0.7


def test_linear_resampling_and_sharpness_equal_scipys():
    source, translated, _ = shifted_pairs(32, "none", count=1)
    result = register(source, translated, resampling="linear", crop=0)
    before = translated[0, 0].numpy()
    after = ndimage.shift(before, -result.shift[0].numpy(), order=1, mode="reflect")
    assert result.after[0, 0].numpy() == pytest.approx(after, abs=1e-12)
    sharpness = [ndimage.laplace(image)[1:-1, 1:-1].var() for image in (before, after)]
    assert result.sharpness_kept.item() == pytest.approx(sharpness[1] / sharpness[0])


def test_bad_settings_are_named():
    with pytest.raises(UserError, match="fourier or linear"):
        register(NOISE, NOISE, resampling="cubic")
    with pytest.raises(UserError, match="crop=-1"):
        register(NOISE, NOISE, crop=-1)
    with pytest.raises(TooSmall, match="40 px crop needs at least 84 px"):
        register(NOISE, NOISE, crop=40)
    with pytest.raises(UserError, match="NaN"):
        register(NOISE, NOISE * math.nan)
