"""A real training run, which stops now and then for the literal step to take its turn."""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from timing import Row, agree, seconds, speed_up

from mammostyle.config.request import Request
from mammostyle.console import messages
from mammostyle.models import build_model
from mammostyle.patches.datamodule import Loading
from mammostyle.settings import parse
from mammostyle.training.compilation import wake
from mammostyle.training.divergence import DivergenceGuard
from mammostyle.training.hardware import Hardware
from mammostyle.training.loss_log import LossLog
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.trainer import build_trainer

# The baselines are the tests' yardsticks too.
sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from fast import noise_data
from shadow import Shadow

LOSS_TOLERANCES = {"32-true": 1e-3, "bf16-mixed": 0.05}
SIZE_TOLERANCES = {"32-true": 0.02, "bf16-mixed": 0.2}
GRADIENT_TOLERANCE = 0.02
"""Relative, for each network."""
ROUNDING_ALLOWED = 1.5
"""In bf16, a gradient may also stray this many times as far as the literal step's does in bf16."""
MOST_WAITING = {"cpu": 0.02, "cuda": 0.05}

FLOAT32 = "trainer.accelerator=cpu trainer.precision=32-true"
BF16 = "trainer.accelerator=cpu trainer.precision=bf16-mixed"
A100 = "trainer=a100 trainer.devices=1 trainer.precision=bf16-mixed"


@dataclass(frozen=True)
class Course:
    title: str
    overrides: str
    """As `train.py` would get them."""
    checked: Collection[int]
    """Steps compared with the literal one. Timing starts after the last."""
    turn: int
    """Steps in one turn."""
    turns: int
    target: float | None = None


class Turns(Callback):
    """Times ours from the end of one step to the end of another, so loading and logging count."""

    def __init__(self, literal: Any, course: Course) -> None:
        self.literal, self.turn, self.start = literal, course.turn, max(course.checked) + 1
        # By the losses that a turn had, since a step with R1 costs more.
        self.times: dict[frozenset[str], list[tuple[float, float]]] = defaultdict(list)
        self.names: frozenset[str] = frozenset()

    def on_train_batch_end(
        self, trainer: Trainer, model: Any, losses: Any, batch: Any, _: int
    ) -> None:
        step = trainer.global_step
        self.names |= losses.keys()
        if step < self.start or (step - self.start) % self.turn:
            return
        seconds(lambda: None)
        if step > self.start:
            ours = time.perf_counter() - self.began
            numbers = range(step - self.turn, step)
            literal = seconds(lambda: [self.literal.step(batch, each) for each in numbers])
            self.times[frozenset(self.names)].append((literal, ours))
        self.names, self.began = frozenset(), time.perf_counter()

    def per_step(self) -> list[float]:
        """The baseline's and ours: the median of each kind of turn, weighted by how many ran."""
        steps = self.turn * sum(map(len, self.times.values()))
        totals = [len(each) * np.median(each, axis=0) for each in self.times.values()]
        return list(np.sum(totals, axis=0) / steps)


class Waiting(Callback):
    """How long the device stands between one step and the next, by its own clock.

    It must be the last callback, so that it leaves out the other's turn.
    """

    def __init__(self, start: int) -> None:
        self.start = start
        self.marks: list[Any] = []

    def on_train_batch_start(self, trainer: Trainer, model: Any, *_: Any) -> None:
        if trainer.global_step >= self.start:
            self._mark(model.on_gpu)

    def on_train_batch_end(self, trainer: Trainer, model: Any, *_: Any) -> None:
        if self.start <= trainer.global_step < trainer.max_steps:
            self._mark(model.on_gpu)

    def _mark(self, on_gpu: bool) -> None:
        event = torch.cuda.Event(enable_timing=True) if on_gpu else None
        if event:
            event.record()
        self.marks.append(event or time.perf_counter())

    def mean(self) -> float:
        return statistics.mean(
            end - start if isinstance(end, float) else start.elapsed_time(end) / 1000
            for start, end in zip(self.marks[::2], self.marks[1::2], strict=True)
        )


def has_bf16() -> bool:
    """Elsewhere a CPU emulates it, several times slower than float32."""
    listing = Path("/proc/cpuinfo")
    return listing.exists() and "bf16" in listing.read_text()


def agreement(shadow: Shadow, precision: str) -> str:
    losses = agree("losses", float(np.max(shadow.loss_errors)), LOSS_TOLERANCES[precision])
    # A discriminator's gradient is a difference of near equals, which one tipped ReLU can swamp.
    typical = np.median if precision == "bf16-mixed" else np.max
    for network, errors in shadow.errors.items():
        allowed = GRADIENT_TOLERANCE + ROUNDING_ALLOWED * typical(shadow.rounding.get(network, 0))
        agree(f"The gradients of {network}", float(typical(errors)), float(allowed))
    for what, errors in shadow.size_errors.items():
        agree(f"The lengths of the {what}", float(typical(errors)), SIZE_TOLERANCES[precision])
    note = f"{losses}, gradients within {max(shadow.gradient_errors):.2g}"
    rounding = max(map(max, shadow.rounding.values()), default=None)
    return f"{note} (the literal step's in bf16: {rounding:.2g})" if rounding else note


@messages()
def run_course(course: Course) -> tuple[Row, Row]:
    """The step beside the literal one, and the wait between steps."""

    # One epoch, so that the rate stays the literal step's.
    config = Request.parse("train", [*course.overrides.split(), "model.epochs=1"]).config
    hardware = parse(Hardware, config["trainer"], "trainer")
    loading = parse(Loading, config["data"], "data")
    side = config["data"]["patch_size"]
    torch.compiler.reset()
    torch.manual_seed(0)
    model = hardware.arrange(build_model(config["model"]))
    wake(model)
    shadow = Shadow(model, course.checked)
    turns = Turns(shadow.literal, course)
    waiting = Waiting(turns.start)
    with tempfile.TemporaryDirectory() as folder:
        usual = [StepSeeding(0), LossLog(50), DivergenceGuard(50, Path(folder, "none"))]
        steps = turns.start + course.turn * course.turns
        trainer = build_trainer(hardware, steps, [*usual, shadow, turns, waiting], [], None)
        trainer.fit(model, noise_data(Path(folder), side, loading, count=1500))

    if hardware.compile and not trainer.callbacks[0].compiled:
        raise AssertionError(f"{course.title} fell back to eager steps.")
    baseline, ours = turns.per_step()
    title = f"{course.title}, {side} px, {hardware.lightning_precision}"
    share, most = waiting.mean() / ours, MOST_WAITING[hardware.device.type]
    result, target = f"{share:.2%} of a step", f"under {most:.0%}"
    try:
        note = agreement(shadow, hardware.lightning_precision)
    except AssertionError as error:
        error.add_note(f"{title} took {ours:.3g} s a step, and the literal one {baseline:.3g} s.")
        raise
    return (
        speed_up(f"{title}: step", baseline, ours, course.target, note),
        Row(f"{title}: waiting for data", waiting.mean(), None, result, target, share < most),
    )


def run_strictly(course: Course) -> Row:
    """A GPU course in true float32, whose rounding can hide no mistake."""
    strict = "trainer.precision=32-true data.patch_size=64"
    title, overrides = f"{course.title}, no TF32", f"{course.overrides} {strict}"
    torch.backends.cudnn.allow_tf32 = False
    try:
        step, _ = run_course(
            replace(course, title=title, overrides=overrides, turns=1, target=None)
        )
    finally:
        torch.backends.cudnn.allow_tf32 = True
    return step
