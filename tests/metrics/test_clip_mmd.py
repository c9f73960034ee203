import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from mammostyle.metrics.clip_mmd import clip_mmd


def test_two_perpendicular_directions_by_hand():
    x, y = torch.tensor([[1.0, 0]] * 2), torch.tensor([[0, 5.0]] * 3)
    assert clip_mmd(x, y) == pytest.approx(1000 * (2 - 2 * math.exp(-2 / 200)))
    assert clip_mmd(x, x) == 0


def test_several_blocks_agree_with_scipys_distances():
    rows = np.random.default_rng(0).normal(size=(1150, 5)) + np.linspace(0, 1, 1150)[:, None]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    signs = np.r_[np.full(1100, 1 / 1100), np.full(50, -1 / 50)]
    expected = 1000 * signs @ np.exp(-cdist(rows, rows, "sqeuclidean") / 200) @ signs
    assert clip_mmd(*torch.from_numpy(rows).split(1100)) == pytest.approx(expected, abs=1e-9)
