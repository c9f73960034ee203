"""Randomness that follows from the step, so that no generator's state needs saving."""

from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from mammostyle.digest import derive_seed


class StepSeeding(Callback):
    """Seeds torch before each batch from `seed`, the step and the rank."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        seed = derive_seed(self.seed, "step", trainer.global_step, trainer.global_rank)
        # `torch.manual_seed` spends milliseconds on a traceback for each backend not in use.
        torch.default_generator.manual_seed(seed)
        if pl_module.on_gpu:
            torch.cuda.manual_seed(seed)
