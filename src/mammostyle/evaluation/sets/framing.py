"""Bringing sets to the one size that comparing them needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from mammostyle.datasets.record import Record
from mammostyle.digest import digest
from mammostyle.imaging.geometry import Shape
from mammostyle.patches.image_set import ImageSet


def common_shape(*sets: ImageSet) -> Shape:
    """The smallest of the sets' commonest shapes, since enlarging would look like blur."""
    return min((Counter(each.shapes).most_common(1)[0][0] for each in sets), key=prod)


def resized(images: Tensor, shape: Sequence[int]) -> Tensor:
    """`[B, 1, H, W]` in [0, 1], stretched to `shape` with antialiasing."""
    if images.shape[2:] == tuple(shape):
        return images
    result: Tensor = interpolate(images, tuple(shape), mode="bilinear", antialias=True)
    return result.clamp(0, 1)


def shrunk(images: Tensor, long_side: int) -> Tensor:
    """`[B, 1, H, W]`, shrunk in proportion to a longest side, and never enlarged."""
    scale = min(1, long_side / max(images.shape[2:]))
    return resized(images, [max(1, round(scale * side)) for side in images.shape[2:]])


@dataclass(frozen=True)
class Framed:
    """An ImageSet: `images`, each stretched to `shape` unless it has that already."""

    images: ImageSet
    shape: Shape

    def __len__(self) -> int:
        return len(self.images)

    @property
    def resized_count(self) -> int:
        """How many of the images had another shape."""
        return sum(tuple(shape) != self.shape for shape in self.images.shapes)

    @property
    def key(self) -> str:
        return digest(self.images.key, self.shape) if self.resized_count else self.images.key

    @property
    def records(self) -> Sequence[Record]:
        return self.images.records

    @property
    def origins(self) -> Sequence[tuple[int, int]]:
        return self.images.origins

    @property
    def people(self) -> Sequence[str]:
        return self.images.people

    @property
    def shapes(self) -> list[Shape]:
        return [self.shape] * len(self)

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        each = (torch.from_numpy(self.images.read([index])) for index in indices)
        return torch.cat([resized(image, self.shape) for image in each]).numpy()
