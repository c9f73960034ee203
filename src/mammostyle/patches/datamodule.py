"""Serves the patch store to Lightning."""

import math
import signal
from dataclasses import dataclass, field

from lightning.pytorch import LightningDataModule
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch.utils.data import DataLoader

from mammostyle.patches.store import Patches
from mammostyle.patches.stream import Augmentation, Pairing, PairStream, StepSampler


@dataclass(frozen=True)
class Loading:
    batch_size: PositiveInt = 1
    """On each device."""
    num_workers: NonNegativeInt = 0
    augmentation: Augmentation = field(default_factory=Augmentation)
    pairing: Pairing = "random"


class PatchDataModule(LightningDataModule):
    """Endless training batches. It shards them itself: set `use_distributed_sampler=False`."""

    def __init__(self, source: Patches, target: Patches, loading: Loading, seed: int) -> None:
        super().__init__()
        self.stream = PairStream(source, target, loading.augmentation, seed, loading.pairing)
        self.loading = loading

    def steps(self, epochs: int, ranks: int = 1) -> int:
        """How many batches make `epochs`; an epoch is as many images on any number of ranks."""
        return math.ceil(epochs * self.stream.epoch_size / (self.loading.batch_size * ranks))

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        trainer = self.trainer
        assert trainer is not None, "Lightning attaches the trainer before it asks for batches"
        sampler = StepSampler(
            lambda: trainer.global_step,
            self.loading.batch_size,
            trainer.global_rank,
            trainer.world_size,
        )
        return DataLoader(
            self.stream,
            batch_sampler=sampler,
            num_workers=self.loading.num_workers,
            worker_init_fn=ignore_stop_signals,
            pin_memory=trainer.strategy.root_device.type == "cuda",
        )


def ignore_stop_signals(worker: int) -> None:
    """A signal to the whole process group must not kill the loader before the run has saved."""
    for name in ("SIGTERM", "SIGUSR1"):
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.SIG_IGN)
