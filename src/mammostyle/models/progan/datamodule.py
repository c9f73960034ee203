"""The endless stream of whole images, in which a batch depends only on its step and rank."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mammostyle.models.progan.growth import Growth
from mammostyle.patches.datamodule import ignore_stop_signals
from mammostyle.patches.stream import shuffle
from mammostyle.patches.whole import WholeImages


@dataclass(frozen=True)
class GrowingStream(Dataset[Sequence[Tensor]]):
    """Images are shuffled each epoch, and never mirrored: every chest wall is on the left."""

    images: WholeImages
    labels: Tensor
    """A row for each image."""
    growth: Growth
    seed: int

    def __getitem__(self, place: tuple[int, int]) -> Sequence[Tensor]:
        """For a step and a rank, the images and labels of all the critic's updates."""
        step, rank = place
        now = self.growth.at(step)
        share = now.batch_size * now.critic_updates
        first, size = now.images_seen + rank * share, len(self.images)
        indices = [
            int(shuffle(size, self.seed, position // size)[position % size])
            for position in range(first, first + share)
        ]
        return torch.from_numpy(self.images.read(indices, now.stage)), self.labels[indices]


@dataclass(frozen=True)
class _Places:
    first_step: Callable[[], int]
    """Asked when iteration begins, which is after a checkpoint has been restored."""
    rank: int

    def __iter__(self) -> Iterator[tuple[int, int]]:
        for step in count(self.first_step()):
            yield step, self.rank


class GrowingDataModule(LightningDataModule):
    def __init__(self, stream: GrowingStream, num_workers: int) -> None:
        super().__init__()
        self.stream = stream
        self.num_workers = num_workers

    def train_dataloader(self) -> DataLoader[Sequence[Tensor]]:
        trainer = self.trainer
        assert trainer is not None, "Lightning attaches the trainer before it asks for batches"
        return DataLoader(
            self.stream,
            batch_size=None,
            sampler=_Places(lambda: trainer.global_step, trainer.global_rank),
            num_workers=self.num_workers,
            worker_init_fn=ignore_stop_signals,
            pin_memory=trainer.strategy.root_device.type == "cuda",
        )
