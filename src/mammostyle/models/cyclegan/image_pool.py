"""The history of generated images that steadies a discriminator (Shrivastava et al. 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


class ImagePool:
    """Up to `capacity` earlier fakes. It draws on their device, so the host never waits."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.stored = torch.empty(0)

    @property
    def images(self) -> list[Tensor]:
        """Each `[1, H, W]`."""
        return list(self.stored)

    @images.setter
    def images(self, images: list[Tensor]) -> None:
        self.stored = torch.stack(images) if images else torch.empty(0)

    def exchange(self, fakes: Tensor) -> Tensor:
        """Return a batch like `fakes`. Once the pool is full, half are older ones on average."""
        if self.capacity == 0:
            return fakes
        self.stored = self.stored.to(fakes)
        return torch.cat([self._exchange(fake) for fake in fakes.split(1)])

    def _exchange(self, fake: Tensor) -> Tensor:
        if len(self.stored) < self.capacity:
            self.stored = torch.cat([self.stored, fake])
            return fake
        draw = torch.randint(2 * self.capacity, (1,), device=fake.device)
        keep, slot = draw >= self.capacity, draw % self.capacity
        older = self.stored.index_select(0, slot)
        self.stored.index_copy_(0, slot, older.where(keep, fake))
        return fake.where(keep, older)


def gather_pools(pools: Sequence[ImagePool]) -> list[list[list[Tensor]]]:
    """The images of each pool of each rank, since ranks differ. All must call this together."""
    ours = [[image.to("cpu", copy=True) for image in pool.images] for pool in pools]
    if not (distributed.is_available() and distributed.is_initialized()):
        return [ours]
    everyones = [ours] * distributed.get_world_size()
    distributed.all_gather_object(everyones, ours)
    return everyones
