"""The models and the DataModule under a user's own Trainer."""

import math
import os
from copy import deepcopy
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from fast import SaveAt, narrow, noise_data
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger
from outside import Outside, OutsideSettings
from pages import examples
from stepping import Recorder

from mammostyle import load_translator
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.imaging.write import write_png
from mammostyle.models import ProGAN, ProGANSettings, Residual, ResidualSettings
from mammostyle.models.progan.datamodule import GrowingDataModule, GrowingStream
from mammostyle.patches.datamodule import Loading, PatchDataModule
from mammostyle.training.seeding import StepSeeding

pytestmark = pytest.mark.slow

QUIET = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "accelerator": "cpu",
}
# The rate of each step. The first two models have a schedule of six epochs.
RATES = {
    "cyclegan": [2e-4, 2e-4, 2e-4, 1.5e-4, 1e-4, 0.5e-4],
    "syndiff": [1e-5 + 15e-5 * (1 + math.cos(math.pi * step / 6)) / 2 for step in range(6)],
    "residual": [4e-3 * min((step + 1) / 20, 2 * (1 - step / 24)) for step in range(24)],
}


def two_step_epochs(folder, endless=False):
    patches = noise_data(folder, 32, Loading(), count=3).stream.source
    return PatchDataModule(patches, patches, Loading(batch_size=2), seed=0, endless=endless)


@pytest.mark.parametrize("name", RATES)
def test_under_max_epochs_the_rate_follows_the_models_schedule(name, tmp_path):
    residual = Residual(ResidualSettings(encoder=None, width=2))
    model, recorder = residual if name == "residual" else narrow(name, epochs=6), Recorder()
    trainer = Trainer(max_epochs=len(RATES[name]) // 2, callbacks=[recorder], **QUIET)
    trainer.fit(model, two_step_epochs(tmp_path))
    assert [rates[-1] for rates in recorder.rates] == pytest.approx(RATES[name])


def test_epochs_steps_and_resuming_all_give_the_weights_of_the_endless_stream(tmp_path):
    start = Outside(OutsideSettings())

    def weights(*callbacks, endless=False, resume=None, **length):
        model = deepcopy(start)
        trainer = Trainer(callbacks=[StepSeeding(0), *callbacks], **length, **QUIET)
        trainer.fit(model, two_step_epochs(tmp_path, endless), ckpt_path=resume)
        assert trainer.global_step == model.total_steps == 6
        return model.state_dict()

    expected = weights(endless=True, max_steps=6)
    saves = [SaveAt(step, tmp_path / f"{step}.ckpt") for step in (3, 4)]
    torch.testing.assert_close(weights(*saves, max_epochs=3), expected, rtol=0, atol=0)
    torch.testing.assert_close(weights(max_steps=6), expected, rtol=0, atol=0)
    for save in saves:
        resumed = weights(max_epochs=3, resume=save.path)
        torch.testing.assert_close(resumed, expected, rtol=0, atol=0)


class Blank(list):
    def read(self, indices, stage):
        return np.zeros((len(indices), 1, 2 << stage, 2 << stage), np.float32)


def test_a_progressive_gans_epoch_is_its_images_at_full_size():
    settings = ProGANSettings((2, 2), (2, 2), latent_size=2, phase_images=4, max_critic_updates=1)
    growth, trainer = settings.growth(batch_size=2, ranks=1), Trainer(max_epochs=2, **QUIET)
    model, stream = (
        ProGAN(settings, growth),
        GrowingStream(Blank(range(6)), torch.zeros(6, 3), growth, 0),
    )
    trainer.fit(model, GrowingDataModule(stream, 0))
    assert trainer.global_step == 6
    assert model.synthesiser.is_grown


class Dump(Callback):
    def on_train_batch_end(self, trainer, model, outputs, batch, _):
        file = f"{trainer.default_root_dir}/{trainer.global_rank}_{trainer.global_step}.pt"
        torch.save((batch[0], model.state_dict()), file)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a process that uses CUDA cannot fork")
@patch.dict(os.environ)  # Lightning leaves its port there.
def test_ranks_share_out_the_stream_and_hold_the_same_buffers(tmp_path):
    data = two_step_epochs(tmp_path)
    trainer = Trainer(
        max_epochs=2,
        devices=2,
        strategy="ddp_fork",
        callbacks=[Dump()],
        default_root_dir=tmp_path,
        **QUIET,
    )
    trainer.fit(Outside(OutsideSettings()), data)
    dumps = [torch.load(tmp_path / f"{rank}_{step}.pt") for step in (1, 2) for rank in (0, 1)]
    seen = torch.cat([batch for batch, _ in dumps])
    assert torch.equal(seen, torch.stack([data.stream[position][0] for position in range(8)]))
    torch.testing.assert_close(dumps[2][1], dumps[3][1], rtol=0, atol=0)


def test_the_manuals_example_exports_the_epoch_that_scored_best(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(8):
        pixels = render(grow_anatomy(seed, long_side=128), SCANNERS["cmmd"], seed)
        write_png(tmp_path / "AB"[seed % 2] / f"{seed}.png", pixels ** (1 + seed % 2))
    (code,) = examples("how-to/lightning.md")
    code = code.replace("1024, patch_size=64, stride=16", "128, patch_size=32, stride=2")
    code = code.replace("max_epochs=2", "max_epochs=2, logger=table")
    exec(code.replace("(1500, 300)", "(16, 100), workers=1"), names := {"table": CSVLogger(".")})

    log = pd.read_csv("lightning_logs/version_0/metrics.csv").dropna(subset="validation/objective")
    assert list(log.epoch) == [0, 1]
    assert float(names["best"].best_model_score) == pytest.approx(log["validation/objective"].min())
    best = torch.load(names["best"].best_model_path)
    exported = read_checkpoint(tmp_path / "translator.pt")
    assert exported.step == best["global_step"] == 2 + 2 * np.argmin(log["validation/objective"])
    translator, weights = exported.translator, best["state_dict"]
    assert torch.equal(translator.generator.global_gains, weights["average.global_gains"])
    assert torch.equal(translator.physical.tones, weights["physical.tones"])
    # The curve starts straight, so `fit` has matched the darker target's tones.
    middle = float(translator.physical.white) / 2
    assert translator.physical.tones[64] < 0.8 * middle
    assert load_translator("translator.pt").preprocessing == names["preprocessing"]
