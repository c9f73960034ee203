"""How long a run will take, from its first steps."""

import logging
import time
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from mammostyle.models.progan import ProGAN
from mammostyle.models.residual import Residual

log = logging.getLogger(__name__)

EXPECTED = "Expected time"
"""Begins the forecast's line, by which a sweep finds it in a job's log."""
_ENOUGH_S, _ENOUGH_STEPS = 5.0, 2
_SLOW_S = 20.0  # Beside a CPU's step of this length, warming up is nothing.
_DAY_S = 86_400


class Forecast(Callback):
    """Times the first steps, and logs once what the rest will take.

    It must come before the callbacks that validate or save, whose time is no step's.
    """

    def __init__(self) -> None:
        self.begun_at = self.seconds = 0.0
        self.seen = self.timed = 0

    @property
    def is_known(self) -> bool:
        """Whether enough steps have been timed."""
        return self.seconds >= (_ENOUGH_S if self.timed >= _ENOUGH_STEPS else _SLOW_S)

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self.begun_at = time.monotonic()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self.is_known:
            return
        if pl_module.on_gpu:
            torch.cuda.synchronize()
        self.seen, seconds = self.seen + 1, time.monotonic() - self.begun_at
        # A GPU's first steps choose kernels and record graphs.
        if self.seen <= (12 if pl_module.on_gpu else seconds < _SLOW_S):
            return
        self.timed += 1
        self.seconds += seconds
        if self.is_known:
            self.announce(trainer, pl_module)

    def announce(self, trainer: Trainer, model: LightningModule) -> None:
        """Called once, when the pace is known."""
        log.info("%s: %s", EXPECTED, self.describe(trainer.max_steps - trainer.global_step, model))

    def describe(self, steps: int, model: LightningModule, *, grown: bool = False) -> str:
        """What `steps` more will take, and the quicker way if that is days on a CPU.

        `grown` says that a progressive GAN was timed at full size.
        """
        pace = self.seconds / self.timed
        bound, caveat = "about", "without validations and scoring"
        if isinstance(model, ProGAN) and grown:
            bound = "at most"
        elif isinstance(model, ProGAN):
            bound, caveat = "at least", "and far longer as its images grow"
        text = (
            f"{bound} {spell_duration(steps * pace)} for {steps:,} steps of {pace:.2g} s, {caveat}."
        )
        if model.on_gpu or steps * pace < _DAY_S:
            return text
        if isinstance(model, ProGAN):
            quicker = "experiment=small draws smaller images"
        elif isinstance(model, Residual):
            quicker = "experiment=quick takes minutes"
        else:
            quicker = "experiment=small trains a narrow model, and experiment=quick takes minutes"
        return f"{text} This is a CPU, on which {quicker}. Full size needs a GPU: trainer=a100."


def spell_duration(seconds: float) -> str:
    """In the largest unit of which it is at least two, such as "3.5 hours"."""
    for unit, length in (("days", _DAY_S), ("hours", 3600), ("minutes", 60)):
        if (count := seconds / length) >= 2:
            return f"{count:,.{int(count < 10)}f} {unit}"
    return f"{seconds:.0f} seconds"
