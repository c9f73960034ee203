import ast
import math
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import mammostyle_cut
import numpy as np
import pytest
import torch
from mammostyle_cut.gmsd import gmsd
from mammostyle_cut.module import CUT, CUTSettings
from mammostyle_cut.patchnce import PatchNCE, patch_nce
from scipy.signal import convolve2d
from stepping import random_batches, take_steps

from mammostyle.settings import parse

PACKAGE = Path(mammostyle_cut.__file__).parent


def test_patch_nce_has_its_closed_form():
    keys = torch.eye(5).repeat(2, 1, 1).requires_grad_()
    # Each query is at right angles to the 4 other keys of its image. Other images do not count.
    assert float(patch_nce(keys, keys, 0.5)) == pytest.approx(math.log(1 + 4 * math.exp(-2)))
    assert float(patch_nce(keys.roll(1, 1), keys, 0.5)) == pytest.approx(math.log(math.exp(2) + 4))
    assert not patch_nce(keys.detach(), keys, 0.5).requires_grad


def test_input_and_output_are_sampled_at_the_same_places():
    nce = PatchNCE([16], width=16, places=6, temperature=0.5)
    nce.heads[0] = torch.nn.Identity()
    features = [3 * torch.eye(16).view(1, 16, 4, 4)]
    assert float(nce(features, features)) == pytest.approx(math.log(1 + 5 * math.exp(-2)))


@pytest.mark.parametrize("shape", [(16, 20), (17, 21)])
def test_gmsd_is_the_papers(shape):
    pair = np.random.default_rng(0).random((2, *shape))
    prewitt = np.array([[1, 0, -1]] * 3) / 3
    halved = [convolve2d(255 * x, np.full((2, 2), 0.25))[1::2, 1::2] for x in pair]
    x, y = (np.hypot(*(convolve2d(h, k, "same") for k in (prewitt, prewitt.T))) for h in halved)
    expected = ((2 * x * y + 170) / (x**2 + y**2 + 170)).std(ddof=1)
    assert float(gmsd(*torch.from_numpy(pair)[:, None, None])) == pytest.approx(expected)


@pytest.mark.parametrize("experiment", ["demo", "small"])
def test_a_step_of_each_preset_reaches_every_weight(experiment):
    model = CUT(parse(CUTSettings, CUT.presets[experiment]["model"]))
    model.check_patch_size(32)
    (gradients,) = take_steps(model, random_batches(1)).gradients
    assert gradients.keys() == dict(model.named_parameters()).keys()


def test_the_entry_points_resolve_and_only_public_names_are_imported():
    groups = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"][
        "entry-points"
    ]
    assert resolve_name(groups["mammostyle.models"]["cut"]) is CUT
    assert resolve_name(groups["mammostyle.metrics"]["gmsd"]) is gmsd
    for file in PACKAGE.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "mammostyle":
                assert node.module in ("mammostyle", "mammostyle.models")
                assert {each.name for each in node.names} <= set(resolve_name(node.module).__all__)
