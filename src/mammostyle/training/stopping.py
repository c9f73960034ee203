"""Keeping `last.ckpt` recent, and stopping cleanly on a signal."""

import logging
import signal
import threading
import time
from types import FrameType
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from mammostyle.models.base import Model
from mammostyle.training.divergence import DivergenceGuard
from mammostyle.training.launcher import STOP_SIGNALS, Stopped

log = logging.getLogger(__name__)

# Seconds between the ranks' conferences. Each makes a GPU's host wait, and costs a CPU nothing.
_CONFER_EVERY_S = {"cuda": 2.0, "cpu": 0.0}
_MOST_STEPS_UNASKED = 20


class LastCheckpoint(Callback):
    """Saves after each validation, after `minutes` without one, and before stopping.

    It must be the last callback, so that a checkpoint follows all the work of its step.
    """

    state_key = "LastCheckpoint"  # As checkpoints have it.

    def __init__(self, interval: int, minutes: float, guard: DivergenceGuard, samples: str) -> None:
        self.interval = interval
        self.seconds = 60 * minutes
        self.guard = guard
        self.samples = samples
        self.received = 0
        self.saved_at = self.conferred_at = time.monotonic()
        self.stride = self.steps_left = 1

    def state_dict(self) -> dict[str, Any]:
        """Identifies the patches, so that a run is never resumed on others."""
        return {"samples": self.samples}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's own handler broadcasts, which deadlocks against another rank's backward pass.
        # Lightning puts the former handlers back when it ends.
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.received = number

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        assert isinstance(pl_module, Model)
        step = trainer.global_step
        is_due = step % self.interval == 0 or step == trainer.max_steps
        received, overdue = self.received, time.monotonic() - self.saved_at > self.seconds
        if trainer.world_size > 1:
            self.steps_left -= 1
            if self.steps_left and not is_due:
                return
            received, overdue = self._confer(trainer, pl_module.device, overdue)
        if received or overdue or is_due:
            self.guard.run(trainer, pl_module)
            trainer.save_checkpoint(self.guard.last_checkpoint, weights_only=False)
            self.saved_at = time.monotonic()
        if received:
            log.info("Stopped and saved at step %d.", step)
            raise Stopped(received)

    def _confer(self, trainer: Trainer, device: torch.device, overdue: bool) -> tuple[int, bool]:
        """Agree on any rank's signal and wish to save, and on the steps until the next time."""
        now = time.monotonic()
        pace = (now - self.conferred_at) / (self.stride - self.steps_left)
        ours = torch.tensor([self.received, overdue, pace], device=device)
        received, overdue, slowest = trainer.strategy.reduce(ours, reduce_op="max").tolist()
        steps = int(_CONFER_EVERY_S[device.type] / (slowest + 1e-6))
        self.stride = self.steps_left = min(max(steps, 1), _MOST_STEPS_UNASKED)
        self.conferred_at = now
        return int(received), bool(overdue)
