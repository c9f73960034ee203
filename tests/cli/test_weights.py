from urllib.error import URLError

import huggingface_hub
import pytest
import torch
from runs import refusal

from mammostyle.cli.main import main
from mammostyle.networks.encoders import weights

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Empty caches and no network. Returns the addresses that were asked for."""
    asked = []

    def refuse(url, timeout):
        asked.append(url)
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(weights, "urlopen", refuse)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse)
    return asked


def test_basic_metrics_need_nothing(offline, capsys, tmp_path):
    main(["weights", "metrics=basic"])
    printed = capsys.readouterr().out
    assert "texture       needs no weights" in printed
    assert f"TORCH_HOME={tmp_path} HF_HOME=" in printed
    assert "HF_HUB_OFFLINE=1" in printed
    assert not offline


def test_the_encoder_that_a_model_trains_against_is_fetched_too():
    assert "missing: resnet18" in refusal("weights", "metrics=basic", "model=residual")


def test_it_goes_on_past_a_failure_and_then_fails(monkeypatch, capsys, tmp_path):
    import timm

    file = tmp_path / "resnet18.pth"
    torch.save(timm.create_model("resnet18").state_dict(), file)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: str(file))
    message = refusal("weights", "encoders=[inception,resnet18]")
    assert "2 of 3 are missing: inception, dists." in message
    assert "no route" in message
    assert f"resnet18      {file}" in message


def test_a_damaged_file_in_the_cache_counts_as_missing(tmp_path):
    file = tmp_path / "hub/checkpoints/vgg16-397923af.pth"
    file.parent.mkdir(parents=True)
    file.write_text("cut short")
    assert f"{file} is damaged" in refusal("weights", "encoders=[]")
