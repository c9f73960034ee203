"""The history of generated images that steadies a discriminator (Shrivastava et al. 2017)."""

import torch
from torch import Tensor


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
