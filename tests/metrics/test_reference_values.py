"""Values recorded with scikit-image 0.26, piq 0.8, pyrtools 1.1, pyssim 0.7, torchmetrics 1.9
and scikit-learn 1.9."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage import data

from mammostyle.metrics import (
    cw_ssim,
    cw_ssim_1d,
    frechet_distance,
    fsim,
    kernel_distance,
    ms_ssim,
    mse,
    mutual_information,
    psnr,
    ssim,
)

REFERENCE = json.loads(Path(__file__).with_name("reference_values.json").read_text())


@pytest.fixture(scope="module")
def pairs():
    camera, gravel, moon, grass, brick = (
        getattr(data, name)().astype(np.int64)
        for name in ("camera", "gravel", "moon", "grass", "brick")
    )
    camera, moon = camera[128:384, 128:384], moon[128:384, 128:384]
    darker = (camera**2 + 127) // 255
    i, j = np.indices(moon.shape)
    noise = (7919 * i + 104729 * j + 31 * i * j) % 21 - 10
    box = sum(grass[u : u + 256, v : v + 256] for u in (99, 100, 101) for v in (99, 100, 101))
    return {
        "camera_gamma": (camera, darker),
        "gravel_shift": (gravel[100:356, 100:356], gravel[102:358, 101:357]),
        "moon_noise": (moon, np.clip(moon + noise, 0, 255)),
        "grass_blur": (grass[100:356, 100:356], (box + 4) // 9),
        "unrelated": (grass[:256, :256], gravel[:256, :256]),
        "camera_inverted": (camera, 255 - camera),
        "brick_nonsquare": (brick[:192, :320], 3 * brick[:192, 1:321] // 4 + 20),
        "camera_246": (camera[5:-5, 5:-5], darker[5:-5, 5:-5]),
    }


def blocks(image):
    """The first 1000 blocks of 4 × 4 pixels, as features."""
    return torch.nn.functional.unfold(image, 4, stride=4)[0].T[:1000]


def block_information(x, y):
    """Between the mean of a 16 × 16 block and its image. The sine breaks ties."""
    means = torch.nn.functional.avg_pool2d(torch.cat([x, y]), 16).flatten().numpy()
    return mutual_information(*np.split(means + 1e-3 * np.sin(np.arange(len(means)) ** 2), 2))


SCORES = {
    "mse": mse,
    "psnr": psnr,
    "ssim_uniform7": ssim,
    "ssim_gaussian11": partial(ssim, window="gaussian"),
    "fsim": fsim,
    "cw_ssim_l4_o8": cw_ssim,
    "cw_ssim_l2_o16": partial(cw_ssim, level=2, orientations=16),
    "cw_ssim_pyssim": cw_ssim_1d,
    "ms_ssim": ms_ssim,
    "mutual_information": block_information,
    "frechet": lambda x, y: frechet_distance(blocks(x), blocks(y)),
    "poly_mmd2": lambda x, y: kernel_distance(blocks(x), blocks(y), subsets=1).all_pairs,
}


@pytest.mark.parametrize("pair", REFERENCE["pairs"])
@pytest.mark.parametrize("score", SCORES)
def test_score_equals_its_reference(pairs, pair, score):
    x, y = (torch.from_numpy(levels / 255)[None, None] for levels in pairs[pair])
    expected = REFERENCE["pairs"][pair][score]
    tolerance = REFERENCE["tolerances"][score]
    assert float(SCORES[score](x, y)) == pytest.approx(expected, rel=0, abs=tolerance)
