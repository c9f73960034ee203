import pandas as pd
import pytest
import torch
from runs import TINY_SYNDIFF, TRANSLATORS, checkpoint, refusal, tiny_arguments, train

from mammostyle import load_translator
from mammostyle.models.base import TranslationModel
from mammostyle.models.cyclegan import CycleGAN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model", TRANSLATORS)
def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(
    model, cache, tmp_path, monkeypatch
):
    descend = TranslationModel.descend

    def poisoned(self, index, loss, rate):
        descend(self, index, loss * (torch.nan if self.global_step >= 4 else 1), rate)

    monkeypatch.setattr(TranslationModel, "descend", poisoned)
    message = refusal(*tiny_arguments(tmp_path, cache, f"model={model}"))
    assert "diverged by step 6" in message
    assert " loss" in message
    assert str(tmp_path / "checkpoints/last.ckpt") in message
    assert checkpoint(tmp_path)["global_step"] == 4
    translator = load_translator(tmp_path / "checkpoints/last.ckpt")
    assert translator(torch.rand(1, 1, 32, 32)).isfinite().all()
    assert not (tmp_path / "scores.json").exists()


def test_a_finite_loss_with_an_infinite_gradient_is_not_saved(cache, tmp_path, monkeypatch):
    learn = CycleGAN.learn

    def spoil(self, source, target):
        losses = learn(self, source, target)
        if self.global_step == 4:
            next(self.source_discriminator.parameters()).data.fill_(torch.inf)
        return losses

    monkeypatch.setattr(CycleGAN, "learn", spoil)
    assert "in the weights" in refusal(*tiny_arguments(tmp_path, cache))
    assert not (tmp_path / "checkpoints").exists()


def test_shift_and_inversion_are_logged_and_named(cache, tmp_path, monkeypatch, capsys):
    changes = {
        "sound": lambda x: x**1.2,
        "moving": lambda x: x.roll(2, 3),
        "negative": lambda x: 1 - x,
    }
    translators = {name: lambda x, seeds, f=change: f(x) for name, change in changes.items()}
    monkeypatch.setattr(CycleGAN, "watched", lambda *_: translators)
    log = pd.read_csv(train(tmp_path, cache) / "metrics.csv").groupby("step").first().loc[[4, 6]]
    assert list(log["alignment/moving/shift_px"]) == pytest.approx([2, 2], abs=0.1)
    assert list(log["alignment/negative/polarity"]) == pytest.approx([-1, -1])
    warnings = capsys.readouterr().err
    assert "the moving translator shifts tissue by" in warnings
    assert "the negative translator inverts the intensities of 100%" in warnings
    assert "sound translator" not in warnings


def test_syndiff_watches_its_guides_and_keeps_only_a_denoiser_for_inference(cache, tmp_path):
    log = pd.read_csv(train(tmp_path, cache, "model=syndiff", *TINY_SYNDIFF) / "metrics.csv")
    for name in ("forward", "backward", "forward_guide", "backward_guide"):
        assert list(log.dropna(subset=f"alignment/{name}/polarity").step) == [4, 6]
    stored = checkpoint(tmp_path)["state_dict"]
    kept = load_translator(
        tmp_path / "checkpoints/last.ckpt", direction="backward"
    ).network.state_dict()
    average = {
        k.replace("source.average", "denoiser"): v for k, v in stored.items() if "source.av" in k
    }
    torch.testing.assert_close(kept, average)
