import math
from functools import partial

import numpy as np
import pytest
import torch
from torchmetrics import MetricCollection

from mammostyle.errors import UserError
from mammostyle.metrics import MSE, PSNR, SSIM, mse, psnr, ssim

SOURCE, TRANSLATED = torch.rand(2, 7, 1, 12, 16, generator=torch.Generator().manual_seed(0))
METRICS = [
    (MSE, mse),
    (PSNR, psnr),
    (SSIM, ssim),
    (partial(SSIM, window="gaussian"), partial(ssim, window="gaussian")),
]


def flat(*levels):
    return torch.tensor(levels, dtype=torch.float64).view(-1, 1, 1, 1).expand(-1, 1, 8, 8)


@pytest.mark.parametrize(("metric_class", "function"), METRICS)
@pytest.mark.parametrize("batch_size", [1, 3, 7])
def test_batch_size_and_autocast_change_nothing(metric_class, function, batch_size):
    expected = function(SOURCE, TRANSLATED)
    assert (expected.dtype, expected.shape) == (torch.float64, (7,))
    metric = metric_class()
    with torch.autocast("cpu", torch.bfloat16):
        for batch in zip(SOURCE.split(batch_size), TRANSLATED.split(batch_size), strict=True):
            metric.update(*batch)
    torch.testing.assert_close(metric.per_image(), expected, rtol=0, atol=1e-13)
    torch.testing.assert_close(metric.compute(), expected.mean(), rtol=0, atol=1e-13)


def test_psnr_averages_decibels_and_counts_identical_images_apart():
    metric = PSNR()
    metric.update(flat(0, 0, 0), flat(0.1, 0, 0.01))
    assert metric.per_image().tolist() == pytest.approx([20, math.inf, 40])
    assert metric.compute() == pytest.approx(30)
    assert metric.identical() == 1


def test_identical_images_get_the_best_scores():
    metrics = MetricCollection([MSE(), PSNR(), SSIM()])
    metrics.update(flat(0, 0.5, 1), flat(0, 0.5, 1))
    assert metrics.compute() == {"MSE": 0, "PSNR": math.inf, "SSIM": 1}


def test_calling_scores_the_batch_accumulates_and_keeps_no_graph():
    metric = MSE()
    assert metric(flat(0), flat(0.5)) == 0.25
    assert metric(flat(0), flat(1).requires_grad_()) == 1
    assert metric.compute() == 0.625
    assert not metric.per_image().requires_grad
    metric.reset()
    with pytest.raises(UserError, match="seen no images"):
        metric.per_image()


@pytest.mark.parametrize("function", [mse, psnr, ssim])
@pytest.mark.parametrize(
    ("images", "message"),
    [
        (flat(1.01), "range from 1.01 to 1.01"),
        (flat(-1), "range from -1"),
        (flat(math.nan), "NaN"),
        (flat(math.inf), "infinity"),
        (flat(1).to(torch.uint8), "uint8"),
        (torch.zeros(1, 3, 8, 8), r"\[1, 3, 8, 8\]"),
        (torch.zeros(8, 8), r"\[8, 8\]"),
        (torch.zeros(0, 1, 8, 8), "one or more"),
        (np.zeros((1, 1, 8, 8)), "ndarray"),
        (flat(0, 0), "must match"),
    ],
)
def test_other_input_is_refused_on_either_side(function, images, message):
    for pair in [(flat(0), images), (images, flat(0))]:
        with pytest.raises(UserError, match=message):
            function(*pair)


def test_ssim_names_a_window_that_is_unknown_or_too_large():
    with pytest.raises(UserError, match="uniform or gaussian"):
        SSIM(window="box")
    with pytest.raises(UserError, match=r"8 × 8 px.*at least 11"):
        ssim(flat(0), flat(0), window="gaussian")
