"""Going through a set of images batch by batch, alone or shared among ranks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from mammostyle.patches.image_set import ImageSet
from mammostyle.progress import progress

S = TypeVar("S")
T = TypeVar("T")

_PATCH_PIXELS = 256**2


@dataclass(frozen=True)
class Batches:
    """The batch size and the device with which sets of images are scored."""

    size: int
    """For images up to 256 px. Larger ones go in batches of as many pixels."""
    device: torch.device

    def map(
        self, work: Callable[[range, Tensor], T], images: ImageSet, description: str
    ) -> list[T]:
        """`work(indices, pixels)` for every batch, in order. All ranks must call this.

        Whole batches are dealt out: no image is repeated, and no result depends on the ranks.
        """
        batches = list(self._indices(images))
        return shared(lambda each: work(each, self.read(images, each)), batches, description)

    def read(self, images: ImageSet, indices: range) -> Tensor:
        """`[B, 1, H, W]` in [0, 1], on the device."""
        return torch.from_numpy(images.read(indices)).to(self.device)

    def _indices(self, images: ImageSet) -> Iterator[range]:
        start = 0
        for (rows, columns), run in groupby(images.shapes):
            end = start + len(list(run))
            size = max(1, min(self.size, self.size * _PATCH_PIXELS // (rows * columns)))
            yield from (range(first, min(first + size, end)) for first in range(start, end, size))
            start = end


def shared(work: Callable[[S], T], jobs: Sequence[S], description: str) -> list[T]:
    """`work` for every job, in order. Each rank does its share and gets everything."""
    grouped = distributed.is_available() and distributed.is_initialized()
    rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if grouped else (0, 1)
    mine = jobs[rank * len(jobs) // ranks : (rank + 1) * len(jobs) // ranks]
    with torch.no_grad():
        done = [work(job) for job in (mine if rank else progress(mine, description))]
    if not grouped:
        return done
    shares: list[Any] = [None] * ranks
    distributed.all_gather_object(shares, done)
    return list(chain.from_iterable(shares))
