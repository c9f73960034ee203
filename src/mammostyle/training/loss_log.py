"""The progress bar and the logged losses and learning rates."""

from collections import defaultdict
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer

from mammostyle.models.base import Model
from mammostyle.progress import Progress
from mammostyle.training.periodic import Periodic, log_scalars


class LossLog(Periodic):
    """Logs each loss's mean since it was last logged; until then nothing waits for the device."""

    def __init__(self, interval: int) -> None:
        super().__init__(interval)
        self.recent: dict[str, list[torch.Tensor]] = defaultdict(list)

    def state_dict(self) -> dict[str, Any]:
        """The losses that are not yet logged, so that a resumed run logs the same means."""
        return dict(self.recent)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.recent.update(state_dict)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress = Progress("Training", trainer.max_steps, trainer.global_step)
        for losses in self.recent.values():
            losses[:] = [loss.to(pl_module.device) for loss in losses]

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.progress.advance()
        for name, loss in outputs.items():
            self.recent[name].append(loss)
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)

    def run(self, trainer: Trainer, model: Model[Any]) -> None:
        means = {name: float(torch.stack(losses).mean()) for name, losses in self.recent.items()}
        self.recent.clear()
        self.progress.bar.set_postfix(means, refresh=False)
        rates = {
            f"lr/optimiser_{index}": float(each.param_groups[0]["lr"])
            for index, each in enumerate(trainer.optimizers)
        }
        log_scalars(trainer, {f"loss/{name}": mean for name, mean in means.items()} | rates)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress.bar.close()
