"""MSE, PSNR, SSIM, FSIM and CW-SSIM of 256 px pairs, against scikit-image, piq and pyrtools."""

from collections.abc import Iterator

import numpy as np
import piq
import torch
from pyrtools.pyramids import SteerablePyramidFreq
from scipy.ndimage import uniform_filter
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio, structural_similarity
from textures import textures
from timing import Row, agree, race, speed_up
from torch import Tensor

from mammostyle import metrics

PAIRS, BATCH = 32, 16
# piq and scikit-image work in the float32 that they are given.
TOLERANCES = {"mse": 1e-7, "psnr": 1e-5, "ssim": 1e-4, "fsim": 1e-4, "cw_ssim": 1e-5}

Scores = dict[str, list[float]]


def run(device: torch.device) -> Iterator[Row]:
    source = textures(PAIRS, falloff=1.5, seed=0, device=device)
    translated = 0.8 * source.roll(1, 3) ** 1.2 + 0.2 * textures(
        PAIRS, falloff=1, seed=1, device=device
    )
    expected, found = stock(source, translated), ours(source, translated)
    errors = {name: np.abs(np.subtract(found[name], expected[name])).max() for name in found}
    for name, error in errors.items():
        agree(f"Values of {name}", error, TOLERANCES[name])
    times = race(lambda: stock(source, translated), lambda: ours(source, translated), rounds=3)
    yield speed_up(
        "MSE, PSNR, SSIM, FSIM and CW-SSIM",
        *times,
        target=20 if device.type == "cuda" else 2,
        note=f"{PAIRS} pairs; scores within {max(errors.values()):.1g}",
    )


def ours(source: Tensor, translated: Tensor) -> Scores:
    scores: Scores = {name: [] for name in TOLERANCES}
    for pair in zip(source.split(BATCH), translated.split(BATCH), strict=True):
        for name, values in scores.items():
            values += getattr(metrics, name)(*pair).tolist()
    return scores


def stock(source: Tensor, translated: Tensor) -> Scores:
    """Only piq can use a GPU. On a CPU it is quickest with two pairs at a time."""
    scores: Scores = {name: [] for name in TOLERANCES}
    batch = 2 if source.is_cpu else BATCH
    for pair in zip(source.split(batch), translated.split(batch), strict=True):
        scores["fsim"] += piq.fsim(*pair, chromatic=False, reduction="none").tolist()
    for x, y in zip(source[:, 0].cpu().numpy(), translated[:, 0].cpu().numpy(), strict=True):
        scores["mse"].append(mean_squared_error(x, y))
        scores["psnr"].append(peak_signal_noise_ratio(x, y, data_range=1))
        scores["ssim"].append(structural_similarity(x, y, data_range=1))
        scores["cw_ssim"].append(cw_ssim(x, y))
    return scores


def cw_ssim(x: np.ndarray, y: np.ndarray) -> float:
    """The coarsest of four levels, in eight orientations."""

    def bands(image: np.ndarray) -> np.ndarray:
        pyramid = SteerablePyramidFreq(image, height=4, order=7, is_complex=True)
        return np.stack([pyramid.pyr_coeffs[3, orientation] for orientation in range(8)])

    def window_mean(values: np.ndarray) -> np.ndarray:
        return uniform_filter(values, (1, 7, 7))[:, 3:-3, 3:-3]

    c, d = bands(x), bands(y)
    similarity = 2 * abs(window_mean(c * d.conj())) / window_mean(abs(c) ** 2 + abs(d) ** 2)
    offsets = np.arange(similarity.shape[1]) - (similarity.shape[1] - 1) / 2
    weights = np.exp(-0.5 * (offsets / (c.shape[1] / 4)) ** 2)
    return float((similarity @ weights @ weights).mean() / weights.sum() ** 2)
