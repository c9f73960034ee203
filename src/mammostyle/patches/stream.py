"""The endless stream of training pairs, in which a sample depends only on its position.

A run can therefore start at any step, on any number of ranks, without any stored state.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, islice
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn.functional import interpolate
from torch.utils.data import Dataset, DistributedSampler, TensorDataset

from mammostyle.digest import derive_seed
from mammostyle.patches.store import Patches

Pairing = Literal["random", "fixed"]


@dataclass(frozen=True)
class Augmentation:
    """The `data.augmentation` keys, applied by calling it."""

    flip: bool = True
    """Mirror half of the patches."""
    zoom: Annotated[float, Field(ge=1, le=4)] = 1.0
    """Enlarge by this factor, then crop to the former size at a random place."""

    def __call__(self, patch: Tensor, random: np.random.Generator) -> Tensor:
        """`[1, P, P]` in [0, 1] to the same."""
        side = patch.shape[-1]
        enlarged = round(side * self.zoom)
        if enlarged > side:
            # `antialias` selects Pillow's bicubic kernel, which the official CycleGAN uses.
            patch = interpolate(patch[None], enlarged, mode="bicubic", antialias=True)[0]
            top, left = random.integers(enlarged - side + 1, size=2)
            patch = patch[:, top : top + side, left : left + side].clamp(0, 1)
        return patch.flip(-1) if self.flip and random.random() < 0.5 else patch


@dataclass(frozen=True)
class PairStream(Dataset[tuple[Tensor, Tensor]]):
    """Training pairs: sources shuffled each epoch; targets drawn with replacement, or in step."""

    source: Patches
    target: Patches
    augmentation: Augmentation
    seed: int
    pairing: Pairing = "random"

    @property
    def epoch_size(self) -> int:
        """The number of patches in the larger domain."""
        return max(len(self.source), len(self.target))

    def __getitem__(self, position: int) -> tuple[Tensor, Tensor]:
        epoch, offset = divmod(position, self.epoch_size)
        random = np.random.default_rng(derive_seed(self.seed, "sample", position))
        index = int(shuffle(self.epoch_size, self.seed, epoch)[offset])
        partner = index if self.pairing == "fixed" else int(random.integers(len(self.target)))
        source = torch.from_numpy(self.source.read([index % len(self.source)])[0])
        target = torch.from_numpy(self.target.read([partner % len(self.target)])[0])
        return self.augmentation(source, random), self.augmentation(target, random)


@lru_cache(maxsize=2)
def shuffle(size: int, seed: int, epoch: int) -> NDArray[np.int64]:
    """The order of `size` samples in one epoch."""
    return np.random.default_rng(derive_seed(seed, "epoch", epoch)).permutation(size)


class StepSampler(DistributedSampler[int]):
    """This rank's positions in the stream, for `steps` batches or without end.

    It is a DistributedSampler so that Lightning does not shard it a second time. `first_step` is
    asked when iteration begins, which is after a checkpoint has been restored.
    """

    def __init__(
        self,
        first_step: Callable[[], int],
        batch_size: int,
        rank: int,
        ranks: int,
        steps: int | None = None,
    ) -> None:
        super().__init__(TensorDataset(torch.empty(0)), ranks, rank)
        self.first_step = first_step
        self.batch_size = batch_size
        self.steps = steps

    def __iter__(self) -> Iterator[int]:
        for step in islice(count(self.first_step()), self.steps):
            start = (step * self.num_replicas + self.rank) * self.batch_size
            yield from range(start, start + self.batch_size)

    def __len__(self) -> int:
        if self.steps is None:
            raise TypeError("An endless stream has no length.")
        return self.steps * self.batch_size
