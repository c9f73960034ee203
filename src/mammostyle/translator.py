"""The one thing that evaluation and inference know about a model."""

from collections.abc import Sequence
from typing import Literal, Protocol

from torch import Tensor

Direction = Literal["forward", "backward"]
"""`forward` turns source images into the target's style, and `backward` the reverse."""

Seeds = Sequence[int] | None
Origins = Sequence[tuple[int, int]] | None


class Translator(Protocol):
    """Any function from source images to images in the target's style."""

    def __call__(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        """Map `[B, 1, H, W]` floats in [0, 1] to the same, on the device they came from.

        An image's noise depends only on its entry in `seeds` (0 by default) and, where tiles must
        join exactly, on its entry in `origins`: the row and column of its first pixel.
        """


def identity(images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
    """The translator that does nothing."""
    return images
