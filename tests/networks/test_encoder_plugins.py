import importlib

import pytest
import torch
from pages import examples
from torch import nn

from mammostyle import UserError, metrics
from mammostyle.networks.encoders import load_encoder
from mammostyle.registry import ENCODERS, METRICS, register_encoder

IMAGES = torch.linspace(0, 1, 128).view(2, 1, 8, 8)


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    monkeypatch.setattr(ENCODERS, "_entries", dict(ENCODERS._entries))


def test_the_manuals_encoder_gives_block_means():
    exec(examples("how-to/plugins.md")[1], names := {})
    expected = IMAGES.view(2, 4, 2, 4, 2).mean(dim=(2, 4)).flatten(1)
    torch.testing.assert_close(names["encoder"](IMAGES), expected)
    assert names["encoder"].weights_file is None


def test_a_registered_factory_takes_weights_and_a_size(tmp_path):
    register_encoder("sum", lambda: nn.Sequential(nn.Flatten(), nn.Linear(4, 1, bias=False)))
    torch.save({"1.weight": torch.ones(1, 4)}, tmp_path / "w.pth")
    encoder = load_encoder("sum", weights=tmp_path / "w.pth", size=2)
    assert float(encoder(torch.full((1, 1, 8, 8), 0.5))) == pytest.approx(2)
    assert encoder.weights_file == tmp_path / "w.pth"


def test_editing_a_notebooks_encoder_changes_its_checksum():
    def checksum(power):
        cell = f"class E(nn.Module):\n def forward(self, x): return x.flatten(1) ** {power}"
        exec(cell, names := {"nn": nn, "__name__": "notebook"})
        register_encoder("mine", names["E"])
        return load_encoder("mine").checksum

    assert checksum(2) == checksum(2) != checksum(3)


def test_ours_cannot_be_replaced():
    with pytest.raises(UserError, match="Choose another name"):
        register_encoder("resnet18", nn.Flatten)


@pytest.mark.parametrize(
    "name", ["cw_ssim", "cw_ssim_1d", "fsim", "ms_ssim", "mse", "psnr", "ssim"]
)
def test_a_score_is_registered_and_its_module_does_not_hide_it(name):
    module = importlib.import_module(f"mammostyle.metrics.{name}")
    assert getattr(metrics, name) is getattr(module, name) is METRICS[name]
