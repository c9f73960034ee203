"""The fast path's logic, on the CPU. tests/test_cuda.py runs the real thing."""

import pytest
import torch
from fast import NARROW, STEPS, SaveAt, fit, narrow
from lightning.pytorch import Callback
from shadow import Shadow
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mammostyle.training.hardware import Hardware
from mammostyle.training.replay import StepReplay

PLAIN = Hardware("cpu")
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
        with Tape() as tape:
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


@pytest.mark.parametrize("name", NARROW)
def test_the_comparison_with_the_literal_step_finds_a_wrong_weight_of_a_loss(name, tmp_path):
    errors = []
    for literal_weight in (10, 11):
        shadow = Shadow(narrow(name, epochs=1, cycle_weight=literal_weight), [0, 12, 13])
        fit(narrow(name, epochs=1, cycle_weight=10), PLAIN, tmp_path, Taped(), shadow)
        errors.append((max(shadow.loss_errors), max(shadow.gradient_errors)))
    print(errors)
    assert max(errors[0]) < 1e-3
    assert min(errors[1]) > 0.02
