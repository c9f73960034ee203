"""The fast path's logic, on the CPU. tests/test_cuda.py runs the real thing."""

import logging
from dataclasses import replace
from functools import partial
from statistics import median

import pytest
import torch
from fast import NARROW, STEPS, SaveAt, fit, narrow
from lightning.pytorch import Callback
from shadow import Shadow
from stepping import random_batches, take_steps
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mammostyle.config.request import Request
from mammostyle.models import GeneratorTranslator
from mammostyle.models.base import ModelSettings, TranslationModel
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware
from mammostyle.training.replay import StepReplay
from mammostyle.workflows.differences import decisive

pytestmark = pytest.mark.slow

PLAIN = Hardware("cpu")
FAST = Hardware("cpu", compile=True, cuda_graph=True)
CHANGING = {"cyclegan": {}, "syndiff": {"remedy": True, "remedy_fade": 1}}


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it repeats the operators on the same memory, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator is not torch.ops.aten._local_scalar_dense.default, "the host waits"
        results = operator(*args, **kwargs or {})
        if operator.namespace == "aten" and not operator.is_view:
            self.calls.append((operator, args, kwargs or {}, results))
        return results

    @torch.no_grad()
    def play(self):
        for operator, args, kwargs, results in self.calls:
            fresh = tree_leaves(operator(*args, **kwargs))
            for old, new in zip(tree_leaves(results), fresh, strict=True):
                if old is not None:
                    old.copy_(new)


class Taped(Callback):
    def __init__(self):
        self.plays = 0

    def on_train_start(self, trainer, model):
        model.replay = StepReplay(model, self)

    def rehearse(self, step):
        return step()

    def record(self, step):
        # A graph would freeze a tensor made on the host. Here such a tensor has no values.
        with Tape() as tape, torch.device("meta"):
            # Taping does the work as well, so the first replay has none left.
            losses, done = step(), [True]

        def replay():
            if not (done and done.pop()):
                tape.play()
                self.plays += 1
            return losses

        return replay


class History(Callback):
    def __init__(self):
        self.losses = []

    def on_train_batch_end(self, trainer, model, losses, *_):
        self.losses.append(losses)


@pytest.mark.parametrize("name", NARROW)
def test_replayed_steps_are_the_plain_ones_and_resume_exactly(name, tmp_path):
    def run(*callbacks, resume=None):
        return fit(narrow(name, **CHANGING[name]), PLAIN, tmp_path, *callbacks, resume=resume)

    saved, taped, plain, fast = tmp_path / "half.ckpt", Taped(), History(), History()
    run(plain)
    undisturbed = run(taped, fast, SaveAt(7, saved))
    assert taped.plays >= STEPS // 2
    # A replay reads its rates as float32.
    torch.testing.assert_close(fast.losses, plain.losses, rtol=1e-3, atol=1e-5)
    torch.testing.assert_close(run(Taped(), resume=saved), undisturbed, rtol=0, atol=0)


# SynDiff's diffusion coefficients are rounded to float32.
@pytest.mark.parametrize(
    ("name", "steps", "tolerance"), [("cyclegan", STEPS, 1e-10), ("syndiff", 2, 1e-4)]
)
def test_the_literal_step_agrees_unless_a_loss_has_another_weight(name, steps, tolerance):
    def build(weight):
        return narrow(name, epochs=1, cycle_weight=weight).double()

    # In float32, rounding now and then tips a ReLU over, which moves a gradient by 1%.
    right, wrong = Shadow(build(10), range(steps)), Shadow(build(11), [1])
    batches = random_batches(steps, dtype=torch.float64)
    take_steps(build(10), batches, precision="64-true", callbacks=[right, wrong])
    assert max(right.loss_errors + right.gradient_errors) < tolerance
    assert max(map(max, right.size_errors.values())) < 1e-3
    assert min(max(wrong.loss_errors), max(wrong.gradient_errors)) > 0.02


# A generator on real images and on fakes, and a PatchGAN frozen and learning. SynDiff adds four
# sizes of group, with gradients and without.
@pytest.mark.parametrize(("name", "expected"), [("cyclegan", 4), ("syndiff", 12)])
def test_only_the_first_step_compiles_and_checkpoints_keep_their_names(
    name, expected, monkeypatch, tmp_path
):
    graphs, counts = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    class Validate(Callback):
        def on_train_batch_end(self, trainer, model, *_):
            model.translator()(torch.rand(trainer.global_step, 1, 8, 8))
            counts.append(len(graphs))

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    torch.compiler.reset()
    model = narrow(name, epochs=1)
    names, shadow = list(model.state_dict()), Shadow(model, range(3))
    assert list(fit(model, FAST, tmp_path, shadow, Validate(), steps=3)) == names
    assert counts == [expected] * 3
    assert median(shadow.gradient_errors) < 1e-3


def test_a_run_resumes_in_another_layout(tmp_path):
    saved = tmp_path / "late.ckpt"
    undisturbed = fit(narrow("cyclegan", epochs=1), PLAIN, tmp_path, SaveAt(STEPS - 1, saved))
    contiguous = replace(PLAIN, memory_format="contiguous")
    resumed = fit(narrow("cyclegan", epochs=1), contiguous, tmp_path, resume=saved)
    # A bias before a norm has only rounding for a gradient, which Adam scales up.
    for name in (name for name in resumed if name.endswith("weight")):
        torch.testing.assert_close(resumed[name], undisturbed[name], rtol=0, atol=1e-5)


class Brightness(TranslationModel):
    """A method that promises nothing about its step."""

    def __init__(self):
        super().__init__(ModelSettings(epochs=1))
        self.offset = torch.nn.Parameter(torch.ones(()))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

    def learn(self, source, target):
        loss = (source.mean().item() + self.offset - target.mean()) ** 2
        self.descend(0, loss, 0.01)
        return {"brightness": loss}

    def translator(self, direction="forward"):
        return GeneratorTranslator(torch.nn.Identity())


def test_a_model_that_does_not_opt_in_trains_as_usual(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "mammostyle"):
        fast = fit(Brightness(), FAST, tmp_path)
    assert "runs eagerly" in caplog.text
    assert fast["offset"] == fit(Brightness(), PLAIN, tmp_path)["offset"] < 0.9


def test_a100_turns_on_the_fast_path_and_a_run_may_carry_on_without_it():
    on = Request.parse("train", ["trainer=a100"]).config
    hardware = parse(Hardware, on["trainer"], "trainer")
    assert (hardware.compile, hardware.cuda_graph) == (True, True)
    off = on | {"trainer": on["trainer"] | {"compile": False, "cuda_graph": False}}
    assert decisive(off) == decisive(on)
