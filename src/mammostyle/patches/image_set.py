"""What evaluation needs of a set of images, be they stored patches or somebody's files."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mammostyle.datasets.record import Record


class ImageSet(Protocol):
    """Images that can be read by index. Every sequence has an entry for each image."""

    @property
    def key(self) -> str:
        """Changes whenever the pixels might."""

    @property
    def records(self) -> Sequence[Record]:
        """The file that each image comes from."""

    @property
    def origins(self) -> Sequence[tuple[int, int]]:
        """Each image's first row and column in its prepared mammogram."""

    @property
    def people(self) -> Sequence[str]:
        """Each image's patient, by which intervals group the images."""

    @property
    def shapes(self) -> Sequence[tuple[int, int]]:
        """Each image's rows and columns."""

    def __len__(self) -> int: ...

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        """Images of one shape, as `[N, 1, H, W]` in [0, 1]."""
