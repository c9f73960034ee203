"""Two forked ranks, against torch's own DistributedDataParallel."""

import os
import signal
from dataclasses import replace
from functools import partial
from unittest.mock import Mock, patch

import pytest
import torch
from fast import NoProvenance, narrow, noise_data
from lightning.pytorch import Callback
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed

from mammostyle.patches.datamodule import Loading
from mammostyle.training import stopping
from mammostyle.training.hardware import Hardware
from mammostyle.training.launcher import Stopped
from mammostyle.training.replicas import Replicas
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.trainer import build_trainer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(torch.cuda.is_available(), reason="a process that uses CUDA cannot fork"),
]

TWO = Hardware("cpu", devices=2)


class Witness(Callback):
    """Saves each rank's weights, and the size of each collective that Python began in each step."""

    def __init__(self, folder):
        self.folder, self.sent = folder, [[]]

    def on_train_start(self, *_):
        def noting(send, tensor, *args, **kwargs):
            self.sent[-1].append(tensor.numel())
            return send(tensor, *args, **kwargs)

        for name in ("all_reduce", "broadcast"):
            setattr(distributed, name, partial(noting, getattr(distributed, name)))

    def on_train_batch_end(self, trainer, model, *_):
        seen = {"weights": model.state_dict(), "sent": self.sent}
        seen["compiled"] = trainer.callbacks[0].compiled
        torch.save(seen, self.folder / f"{trainer.global_rank}.pt")
        self.sent.append([])


@patch.dict(os.environ)  # Lightning leaves its port there.
def fit_two(name, folder, *callbacks, hardware=TWO, strategy=Replicas, steps=3):
    callbacks = [StepSeeding(0), *callbacks, Witness(folder)]
    with patch("mammostyle.training.trainer.Replicas", partial(strategy, start_method="fork")):
        trainer = build_trainer(replace(hardware), steps, callbacks, [], NoProvenance())
    trainer.fit(hardware.arrange(narrow(name)), noise_data(folder, 32, Loading(batch_size=1)))
    return [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


@pytest.mark.parametrize("name", ["cyclegan", "syndiff"])
def test_a_step_is_ddps_and_sends_each_gradient_once(name, tmp_path):
    wrapped = partial(DDPStrategy, find_unused_parameters=True)
    (theirs, _), ranks = fit_two(name, tmp_path, strategy=wrapped), fit_two(name, tmp_path)
    trained = sum(each.numel() for each in narrow(name).parameters() if each.requires_grad)
    for ours in ranks:
        torch.testing.assert_close(ours["weights"], theirs["weights"], rtol=0, atol=0)
        assert (len(ours["sent"][-1]), sum(ours["sent"][-1])) == (2, trained)


@pytest.mark.parametrize("broken", [None, "1"])
def test_ranks_compile_together_or_not_at_all(broken, monkeypatch, tmp_path):
    def backend(graph, inputs):
        assert os.environ["LOCAL_RANK"] != broken
        return graph

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    one, other = fit_two("cyclegan", tmp_path, hardware=replace(TWO, compile=True))
    assert one["compiled"] == other["compiled"] == (not broken)
    torch.testing.assert_close(one["weights"], other["weights"], rtol=0, atol=0)


def test_on_a_gpus_timetable_ranks_confer_seldom_and_stop_together(monkeypatch, tmp_path):
    class Signalled(stopping.LastCheckpoint):
        def on_train_batch_end(self, trainer, *others):
            if (trainer.global_rank, trainer.global_step) == (1, 3):
                self.received = signal.SIGTERM
            try:
                super().on_train_batch_end(trainer, *others)
            except Stopped:
                trainer.should_stop = True

    monkeypatch.setitem(stopping._CONFER_EVERY_S, "cpu", 1e6)
    monkeypatch.setattr(stopping, "_MOST_STEPS_UNASKED", 5)
    guard = Mock(last_checkpoint=tmp_path / "last.ckpt")
    for seen in fit_two("cyclegan", tmp_path, Signalled(100, 30, guard, ""), steps=9):
        assert [len(sizes) > 2 for sizes in seen["sent"]] == [True, *[False] * 4, True]
    assert torch.load(guard.last_checkpoint)["global_step"] == 6
