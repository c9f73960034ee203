"""The fast path's logic, on the CPU. tests/test_cuda.py runs the real thing."""

import logging
from copy import deepcopy
from dataclasses import replace
from functools import partial
from statistics import median

import pytest
import torch
from fast import NARROW, STEPS, SaveAt, fit, narrow
from lightning.pytorch import Callback
from shadow import Shadow
from stepping import random_batches, take_steps

from mammostyle.config.request import Request
from mammostyle.models import GeneratorTranslator, build_model
from mammostyle.models.base import ModelSettings, TranslationModel
from mammostyle.settings import parse
from mammostyle.training.compilation import compile_checked
from mammostyle.training.hardware import Hardware
from mammostyle.training.trainer import build_trainer
from mammostyle.workflows.differences import decisive, former_defaults

pytestmark = pytest.mark.slow

PLAIN = Hardware("cpu")
FAST = Hardware("cpu", compile=True, cuda_graph=True)


def compile_with(backend, monkeypatch):
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))


def failing(graph, inputs):
    raise RuntimeError("no C++ compiler")


def wrong_values(graph, inputs):
    return lambda *inputs: [-each for each in graph(*inputs)]


def wrong_gradients(graph, inputs):
    return lambda *inputs: [2 * each.detach() - each for each in graph(*inputs)]


@pytest.mark.parametrize(
    ("backend", "reason"),
    [
        (failing, "BackendCompilerFailed"),
        (wrong_values, "the adversarial loss is"),
        (wrong_gradients, "the gradient of to_target is"),
    ],
)
def test_a_faulty_compiler_leaves_the_eager_run(backend, reason, monkeypatch, tmp_path, caplog):
    eager = fit(narrow("cyclegan"), PLAIN, tmp_path, steps=4)
    compile_with(backend, monkeypatch)
    fallen_back = fit(narrow("cyclegan"), FAST, tmp_path, steps=4)
    assert reason in caplog.text
    torch.testing.assert_close(fallen_back, eager, rtol=0, atol=0)


def test_the_check_sees_into_branches_that_start_out_silent(monkeypatch):
    model = build_model({"name": "syndiff", **NARROW["syndiff"]})
    model.trainer = build_trainer(FAST, 5, [], [], None)
    before = deepcopy(model.state_dict())
    monkeypatch.setattr(model, "compilable", list)  # Which leaves only the modulation.
    compile_with(wrong_values, monkeypatch)
    assert "off the eager one" in compile_checked(model, random_batches(1)[0], FAST)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(("graphs", "mode"), [(True, "reduce-overhead"), (False, None)])
def test_whole_networks_are_graphs_on_request_and_the_modulation_never(graphs, mode, monkeypatch):
    modes = set()
    monkeypatch.setattr(
        torch,
        "compile",
        lambda call, mode=None, **_: modes.add((type(call.__self__).__name__, mode)),
    )
    narrow("syndiff").compile_networks(graphs=graphs)
    assert modes == {("ResnetGenerator", mode), ("PatchGAN", mode), ("Modulation", None)}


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
    name, expected, monkeypatch, tmp_path, caplog
):
    graphs, counts = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    class Validate(Callback):
        def on_train_batch_end(self, trainer, model, *_):
            model.translator()(torch.rand(trainer.global_step, 1, 8, 8))
            counts.append(len(graphs))

    compile_with(backend, monkeypatch)
    model = narrow(name, epochs=1)
    names, shadow = list(model.state_dict()), Shadow(model, range(3))
    assert list(fit(model, FAST, tmp_path, shadow, Validate(), steps=3)) == names
    assert "failed its check" not in caplog.text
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
    """A method that names no networks to compile."""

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


@pytest.mark.parametrize(
    ("overrides", "precision"),
    [
        ("trainer=a100", "bf16-mixed"),
        ("experiment=paper trainer=a100", "32-true"),
        ("experiment=paper trainer=a100 trainer.precision=bf16-mixed", "bf16-mixed"),
    ],
)
def test_the_paper_is_in_float32_unless_a_precision_is_named(overrides, precision):
    assert Request.parse("train", overrides.split()).config["trainer"]["precision"] == precision


def test_a_run_of_the_paper_that_began_in_bf16_carries_on_in_it():
    begun = {"trainer": {"precision": "bf16-mixed"}}
    paper, usual = (Request.parse("train", each).config for each in (["experiment=paper"], []))
    assert former_defaults(paper, begun, ()) == {"trainer.precision": "bf16-mixed"}
    assert former_defaults(usual, begun, ()) == {}
