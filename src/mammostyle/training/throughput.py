"""The speed of training, for the dashboards."""

import time
from typing import Any

from lightning.pytorch import LightningModule, Trainer

from mammostyle.training.loggers import Logs
from mammostyle.training.periodic import Periodic


class Throughput(Periodic):
    """Logs steps and images per second of the clock, validations included.

    They stay out of `metrics.csv`, which is the same however fast a run goes.
    """

    def __init__(self, interval: int, logs: Logs) -> None:
        super().__init__(interval)
        self.logs = logs

    def on_train_start(self, *_: Any) -> None:
        self.since, self.steps, self.images = time.perf_counter(), 0, 0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.steps += 1
        self.images += len(batch[0]) * trainer.world_size
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)

    def run(self, trainer: Trainer, model: Any) -> None:
        seconds = time.perf_counter() - self.since
        counts = {"speed/steps_per_second": self.steps, "speed/images_per_second": self.images}
        for logger in self.logs.loggers:
            logger.log_metrics({k: n / seconds for k, n in counts.items()}, trainer.global_step)
        self.on_train_start()
