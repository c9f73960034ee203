from pathlib import Path

import numpy as np
import pytest
import torch

from mammostyle.datasets.record import Record
from mammostyle.evaluation.curves import radial_power, tone_curve
from mammostyle.evaluation.views import Framing, View, arranged

RECORD = Record(Path("a.png"), "a.png", "", shape=(1024, 768))


def test_crops_lie_in_dense_tissue_in_fat_and_across_the_skin_and_keep_their_pixels():
    y, x = np.mgrid[:1024, :768]
    tissue = np.hypot(y - 512, x) < 480
    image = np.where(np.hypot(y - 512, x - 280) < 90, 0.8, 0.4) + 0.1 * (x % 2)
    image = np.where(np.hypot(y - 250, x - 150) < 90, 0.2, image) * tissue
    # Twelve bits in a file of sixteen, facing right. The translation is half as bright as the real.
    source, mask = torch.tensor(image[:, ::-1].copy()), torch.tensor(tissue[:, ::-1].copy())
    views = [torch.stack([source / 16, source / 2]), source[None]]
    framing = Framing(64, by_spacing=False, is_whole=True)
    shown = arranged([framing.pictures(View(RECORD, each, mask)) for each in views], stretch=True)
    ours, real = ({e.gallery: p for e, p in shown if e.is_real == side} for side in (False, True))

    assert ours["dense"][0].min() > 0.85
    assert np.abs(np.diff(ours["dense"][0])) == pytest.approx(0.1 / 0.9, abs=0.01)
    assert ours["fat"][0].max() < 0.25
    assert (ours["skin"][0] > 0).mean() == pytest.approx(0.7, abs=0.07)
    assert ours["whole"][0, 360, 0] > 0
    assert ours["whole"][1] == pytest.approx(real["whole"][0] / 2, abs=1e-3)


def test_the_tone_curve_of_a_gamma_ignores_the_air():
    source = np.random.default_rng(0).random((64, 64), np.float32)
    inside = np.where(np.arange(64) < 32, source, -1)
    curve = tone_curve([np.stack([source, np.where(inside < 0, 1, source**2), inside])])
    assert curve["median"] == pytest.approx(np.square(curve["source"]), abs=1e-3)


def test_white_noise_has_its_variance_at_every_frequency_and_a_wave_one_peak():
    noise = 0.1 * torch.randn(400, 32, 32, generator=torch.Generator().manual_seed(0))
    assert radial_power(noise)[1:] == pytest.approx([0.01] * 15, rel=0.1)
    wave = torch.sin(2 * torch.pi * 5 * torch.arange(32) / 32)
    assert np.argmax(radial_power(noise + wave)) + 1 == 5
