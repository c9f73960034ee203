"""What every content score promises, beyond its reference values."""

from functools import partial

import pytest
import torch

from mammostyle.errors import UserError
from mammostyle.metrics import (
    CWSSIM,
    CWSSIM1D,
    FSIM,
    SSIM,
    Polarity,
    Shift,
    TooSmall,
    cw_ssim,
    cw_ssim_1d,
    estimate_shift,
    fsim,
    polarity,
    ssim,
)

# Five of these fill more than one chunk.
SOURCE, NOISE = torch.rand(2, 5, 1, 101, 150, generator=torch.Generator().manual_seed(0))
TRANSLATED = (SOURCE.roll(1, dims=3) + NOISE) / 2
FINE = {"level": 2, "orientations": 16}
SIMILARITIES = [fsim, cw_ssim, partial(cw_ssim, **FINE), cw_ssim_1d]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize(
    ("metric_class", "function"),
    [
        (SSIM, ssim),
        (FSIM, fsim),
        (CWSSIM, cw_ssim),
        (partial(CWSSIM, **FINE), partial(cw_ssim, **FINE)),
        (CWSSIM1D, cw_ssim_1d),
        (Polarity, polarity),
        (Shift, lambda x, y: estimate_shift(x, y).norm(dim=1)),
    ],
)
def test_batch_size_device_and_autocast_change_nothing(metric_class, function, device):
    expected = function(SOURCE, TRANSLATED)
    assert (expected.dtype, expected.shape) == (torch.float64, (5,))
    metric = metric_class().to(device)
    with torch.autocast(device, torch.bfloat16):
        for source, translated in zip(SOURCE.split(1), TRANSLATED.split(1), strict=True):
            metric.update(source.to(device), translated.to(device))
    torch.testing.assert_close(metric.per_image().cpu(), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("function", SIMILARITIES)
def test_identical_images_score_one_even_if_constant(function):
    images = torch.cat([SOURCE[:1], *(torch.full_like(SOURCE[:1], grey) for grey in (0, 0.3, 1))])
    assert function(images, images).tolist() == pytest.approx([1] * 4, abs=1e-7)


def test_a_blank_translation_has_no_structure_whatever_its_grey():
    blank = torch.linspace(0, 1, 5).view(5, 1, 1, 1).expand_as(SOURCE)
    assert cw_ssim(SOURCE, blank).tolist() == pytest.approx([0] * 5, abs=1e-12)
    assert cw_ssim(blank, blank.flip(0)).tolist() == pytest.approx([1] * 5, abs=1e-12)


def test_fsim_of_constant_images_compares_only_their_borders():
    def similarity(gain):  # Scharr's gain is 1 along an edge and 13 √2 / 16 at a corner.
        a, b = gain * 0.2 * 255, gain * 255
        return (2 * a * b + 160) / (a**2 + b**2 + 160)

    white = torch.ones(1, 1, 11, 11, dtype=torch.float64)
    expected = (81 + 36 * similarity(1) + 4 * similarity(13 * 2**0.5 / 16)) / 121
    assert fsim(0.2 * white, white).item() == pytest.approx(expected, abs=1e-12)


def test_cw_ssim_of_a_change_of_contrast_has_a_closed_form():
    # 2 a / (1 + a²), with a = 1/2
    assert cw_ssim(SOURCE, SOURCE / 2).tolist() == pytest.approx([0.8] * 5)


def test_fsim_averages_large_images_down():
    large = [x[:1].repeat(1, 1, 2, 2) for x in (SOURCE, TRANSLATED)]
    doubled = [x.repeat_interleave(2, dim=2).repeat_interleave(2, dim=3) for x in large]
    assert fsim(*doubled) == pytest.approx(fsim(*large), abs=1e-7)


@pytest.mark.parametrize(
    ("function", "least"),
    [(ssim, 7), (fsim, 8), (cw_ssim, 64), (partial(cw_ssim, **FINE), 16), (estimate_shift, 16)],
)
def test_the_least_side_works_and_one_less_is_too_small(function, least):
    assert function(SOURCE[..., :least], TRANSLATED[..., :least]).isfinite().all()
    with pytest.raises(TooSmall, match=f"101 × {least - 1} px.*at least {least} px"):
        function(SOURCE[..., : least - 1], TRANSLATED[..., : least - 1])


@pytest.mark.parametrize("function", [*SIMILARITIES, estimate_shift, polarity])
def test_images_are_checked(function):
    with pytest.raises(UserError, match="Scale or clamp"):
        function(SOURCE, 255 * TRANSLATED)


def test_cw_ssim_names_a_bad_setting():
    with pytest.raises(UserError, match=r"level=0.*from 1 to 8"):
        CWSSIM(level=0)
    with pytest.raises(UserError, match=r"orientations=1.*from 2 to 16"):
        cw_ssim(SOURCE, SOURCE, orientations=1)
