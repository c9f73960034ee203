"""Stops a run whose numbers are no longer finite, before they reach a checkpoint."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch.nn.utils import get_total_norm

from mammostyle.errors import UserError
from mammostyle.models.base import Model
from mammostyle.training.periodic import Periodic


class Diverged(UserError):
    """Training produced NaN or infinity."""


class DivergenceGuard(Periodic):
    """Sums the losses on the device, and looks only every `interval` batches and before a save."""

    def __init__(self, interval: int, last_checkpoint: Path) -> None:
        super().__init__(interval)
        self.last_checkpoint = last_checkpoint
        self.sums: dict[str, torch.Tensor] = {}

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.sums |= {name: self.sums.get(name, 0) + loss for name, loss in outputs.items()}
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)

    def run(self, trainer: Trainer, model: Model[Any]) -> None:
        faults = [f"the {name} loss" for name, total in self.sums.items() if not total.isfinite()]
        self.sums = {}
        # A finite loss can still have had an infinite gradient.
        if not get_total_norm(model.parameters()).isfinite():
            faults.append("the weights")
        if trainer.strategy.reduce_boolean_decision(bool(faults), all=False):
            kept = self.last_checkpoint.exists()
            raise Diverged(
                f"Training diverged by step {trainer.global_step}: NaN or infinity in "
                f"{', '.join(faults) or 'the losses of another rank'}.\n"
                + (f"The last good checkpoint is {self.last_checkpoint}." if kept else "")
                + ("" if kept else "No checkpoint had been written yet.")
                + " Try a lower model.lr, or trainer.precision=32-true."
            )
