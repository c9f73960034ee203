"""The endless stream of whole images, in which a batch depends only on its step and rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mammostyle.errors import UserError
from mammostyle.models.progan.growth import Growth
from mammostyle.patches.datamodule import step_loader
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

    def __getitem__(self, position: int) -> Sequence[Tensor]:
        """At `step * ranks + rank`, the images and labels of all the critic's updates."""
        step, rank = divmod(position, self.growth.ranks)
        now = self.growth.at(step)
        share = now.batch_size * now.critic_updates
        first, size = now.images_seen + rank * share, len(self.images)
        indices = [
            int(shuffle(size, self.seed, place // size)[place % size])
            for place in range(first, first + share)
        ]
        return torch.from_numpy(self.images.read(indices, now.stage)), self.labels[indices]


class GrowingDataModule(LightningDataModule):
    """Serves a GrowingStream. Unless `endless`, an epoch shows every image once at full size."""

    def __init__(self, stream: GrowingStream, num_workers: int, *, endless: bool = False) -> None:
        super().__init__()
        self.stream = stream
        self.num_workers = num_workers
        self.endless = endless

    def train_dataloader(self) -> DataLoader[Sequence[Tensor]]:
        assert self.trainer, "Lightning attaches the trainer before it asks for batches"
        growth = self.stream.growth
        if growth.ranks != self.trainer.world_size:
            raise UserError(
                f"Give the model's Growth ranks={self.trainer.world_size}, as the Trainer has."
            )
        steps = None if self.endless else growth.steps_at(growth.doublings, len(self.stream.images))
        return step_loader(self.trainer, self.stream, None, steps, self.num_workers)
