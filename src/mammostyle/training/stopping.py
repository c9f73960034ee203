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
        self.saved_at = time.monotonic()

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
        wishes = [self.received, int(time.monotonic() - self.saved_at > self.seconds)]
        if trainer.world_size > 1:
            ours = torch.tensor(wishes, device=pl_module.device)
            wishes = trainer.strategy.reduce(ours, reduce_op="max").tolist()
        received, overdue = wishes
        step = trainer.global_step
        if received or overdue or step % self.interval == 0 or step == trainer.max_steps:
            self.guard.run(trainer, pl_module)
            trainer.save_checkpoint(self.guard.last_checkpoint, weights_only=False)
            self.saved_at = time.monotonic()
        if received:
            log.info("Stopped and saved at step %d.", step)
            raise Stopped(received)
