"""The first steps of a run, taken only to see that they work and what they cost."""

import sys
import time
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import distributed

from mammostyle.errors import UserError
from mammostyle.training.forecast import Forecast

_LINK_BYTES = 2**26


class Rehearsal(Forecast):
    """Tries the link between the ranks, and ends the fit once every rank knows its pace."""

    link = ""
    """How the ranks are joined, if there are several."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (ranks := trainer.world_size) == 1:
            return
        backend = distributed.get_backend()
        for _ in range(2):  # The first makes the connections.
            sent = torch.full(
                [_LINK_BYTES // 4], trainer.global_rank + 1.0, device=pl_module.device
            )
            start = time.perf_counter()
            distributed.all_reduce(sent)
            if not (sent == ranks * (ranks + 1) / 2).all():
                raise UserError(f"A sum over the ranks by {backend} came out wrong.")
        speed = _LINK_BYTES / (time.perf_counter() - start) / 1e9
        self.link = f"{ranks} ranks sum rightly by {backend}, at {speed:.2g} GB/s"

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)
        trainer.should_stop = trainer.strategy.reduce_boolean_decision(self.is_known, all=True)

    def announce(self, trainer: Trainer, model: LightningModule) -> None:
        """The caller asks for `describe` instead."""


def peak_memory(device: torch.device) -> list[str]:
    """The most that this process has held, on its GPU and on the host."""
    peaks = []
    if device.type == "cuda":
        peaks.append(f"{torch.cuda.max_memory_reserved(device) / 1e9:.1f} GB on the GPU")
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        peaks.append(f"{resident / 1e9:.1f} GB of RAM")
    return peaks
