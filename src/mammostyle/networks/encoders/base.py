"""The base class of encoders, and the check of the images that they accept."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from mammostyle.errors import UserError

# The means and the deviations of red, green and blue in a network's training images.
Colours = tuple[tuple[float, float, float], tuple[float, float, float]]
IMAGENET: Colours = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder(nn.Module, ABC):
    """A frozen map from images [B, 1, H, W] in [0, 1] to float32 features [B, D].

    An image's features depend neither on the rest of its batch nor on the mode or precision of a
    parent module. A subclass hands its network to this constructor and implements `encode`.

    Attributes:
        name: The name under which its scores are reported.
        size: The side to which images are resized, or None if they are taken as they are.
        checksum: SHA-256 of the weights, or of the settings where there are no weights. Together
            with `name` and `size` it identifies the features.
        weights_file: The file from which its weights were read, if any.
        standardise: Whether the features have unlike units, and need scaling before a distance.
    """

    standardise = False

    def __init__(
        self,
        name: str,
        network: nn.Module,
        *,
        size: int | None,
        checksum: str,
        weights_file: Path | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.size = size
        self.checksum = checksum
        self.weights_file = weights_file
        self.network = network.float().requires_grad_(False)
        self.eval()

    @abstractmethod
    def encode(self, images: Tensor) -> Tensor:
        """Features [B, D] of float32 images that have been checked."""

    def forward(self, images: Tensor) -> Tensor:
        check_images(images, f"The images for {self.name}")
        with torch.autocast(images.device.type, enabled=False), _exact_float32():
            return self.encode(images.float())

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        def move(tensor: Tensor) -> Tensor:
            # Follow a parent to another device, but not to another precision.
            return tensor.to(fn(tensor).device)

        return super()._apply(move, recurse)  # type: ignore[no-untyped-call]


def check_images(images: Tensor, subject: str) -> None:
    """Refuse all but finite floats [B, 1, H, W] in [0, 1]: a guessed range changes every score."""
    if not isinstance(images, Tensor):
        raise UserError(f"{subject} must be a torch.Tensor, not {type(images).__name__}.")
    if images.ndim != 4 or images.shape[1] != 1 or images.numel() == 0:
        raise UserError(
            f"{subject} have shape {list(images.shape)}. Give one or more grey images "
            "as [B, 1, H, W]."
        )
    if not images.is_floating_point():
        raise UserError(f"{subject} are {images.dtype}. Convert them to floats in [0, 1].")
    low, high = torch.stack(images.detach().aminmax()).tolist()
    if not (math.isfinite(low) and math.isfinite(high)):
        raise UserError(
            f"{subject} contain NaN or infinity. If a model made them, it may have diverged."
        )
    if low < 0 or high > 1:
        raise UserError(
            f"{subject} range from {low:.9g} to {high:.9g}. Scale or clamp them to [0, 1]."
        )


def as_photographs(images: Tensor, size: int | None, colours: Colours) -> Tensor:
    """Whole grey images as normalised RGB [B, 3, size, size]."""
    resized: Tensor = nn.functional.interpolate(images, size, mode="bicubic", antialias=True)
    return in_colour(resized, colours)


def in_colour(images: Tensor, colours: Colours) -> Tensor:
    """Grey `[B, 1, H, W]` in [0, 1] as normalised RGB `[B, 3, H, W]`."""
    mean, std = images.new_tensor(colours).view(2, 3, 1, 1)
    return images.sub(mean).div(std)


@contextmanager
def _exact_float32() -> Iterator[None]:
    """Switch off TF32, which GPUs use for convolutions by default and which keeps only 10 bits."""
    backends: Any = torch.backends
    operations = [backends.cudnn.conv, backends.cuda.matmul]
    before = [operation.fp32_precision for operation in operations]
    try:
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield
    finally:
        for operation, precision in zip(operations, before, strict=True):
            operation.fp32_precision = precision
