"""The base class of callbacks that run every so many batches."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer


class Periodic(Callback, ABC):
    """Runs after every `interval` batches, and after the last."""

    def __init__(self, interval: int) -> None:
        self.interval = interval

    @abstractmethod
    def run(self, trainer: Trainer, model: Any) -> None:
        """Do the work. Every rank calls this."""

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if trainer.global_step % self.interval == 0 or trainer.global_step == trainer.max_steps:
            self.run(trainer, pl_module)


def log_scalars(trainer: Trainer, values: Mapping[str, float]) -> None:
    """Log against the number of batches done, the one step axis of losses, scores and files."""
    for logger in trainer.loggers:
        logger.log_metrics(dict(values), step=trainer.global_step)
        logger.save()
