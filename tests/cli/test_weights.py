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


def test_a_run_that_needs_nothing_fetches_nothing(offline, capsys, tmp_path):
    nothing = ["model=residual", "model.encoder=null", "downstream.pretrained=false"]
    main(["weights", "metrics=basic", *nothing])
    printed = capsys.readouterr().out
    assert "texture       needs no weights" in printed
    assert f"TORCH_HOME={tmp_path} HF_HOME=" in printed
    assert "HF_HUB_OFFLINE=1" in printed
    assert not offline


def test_what_residual_and_downstream_need_is_fetched_too(offline):
    message = refusal("weights", "metrics=basic", "downstream.classifier=resnet34")
    assert "missing: resnet18, downstream." in message
    assert [url.split("/")[4] for url in offline] == ["resnet18.a1_in1k", "resnet34.a1_in1k"]


def test_it_goes_on_past_a_failure_and_then_fails(monkeypatch, capsys, tmp_path):
    import timm

    file = tmp_path / "resnet18.pth"
    torch.save(timm.create_model("resnet18").state_dict(), file)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: str(file))
    message = refusal("weights", "encoders=[inception,resnet18]")
    assert "2 of 4 are missing: inception, dists." in message
    assert "no route" in message
    assert f"resnet18      {file}" in message


def test_a_damaged_file_in_the_cache_counts_as_missing(tmp_path):
    file = tmp_path / "hub/checkpoints/vgg16-397923af.pth"
    file.parent.mkdir(parents=True)
    file.write_text("cut short")
    assert f"{file} is damaged" in refusal("weights", "encoders=[]")
