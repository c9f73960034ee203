"""The history of generated images that steadies a discriminator (Shrivastava et al. 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


class ImagePool:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.images: list[Tensor] = []

    def exchange(self, fakes: Tensor) -> Tensor:
        """Return a batch like `fakes`. Once the pool is full, half are older ones on average."""
        if self.capacity == 0:
            return fakes
        return torch.stack([self._exchange(fake) for fake in fakes])

    def _exchange(self, fake: Tensor) -> Tensor:
        if len(self.images) < self.capacity:
            self.images.append(fake.clone())
            return fake
        if torch.rand(()) < 0.5:
            return fake
        slot = int(torch.randint(self.capacity, ()))
        older, self.images[slot] = self.images[slot], fake.clone()
        return older.to(fake)


def gather_pools(pools: Sequence[ImagePool]) -> list[list[list[Tensor]]]:
    """The images of each pool of each rank, since ranks differ. All must call this together."""
    ours = [[image.cpu() for image in pool.images] for pool in pools]
    if not (distributed.is_available() and distributed.is_initialized()):
        return [ours]
    everyones = [ours] * distributed.get_world_size()
    distributed.all_gather_object(everyones, ours)
    return everyones
