"""The base class and input checks of the scores that compare an image with its translation."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import check_images

# A processor is quickest on what fits its cache, and a GPU on few large calls.
CPU_CHUNK_PIXELS = 2**16
GPU_CHUNK_PIXELS = 2**20


class TooSmall(UserError):
    """The images are sound, but too small for this one score."""


def checked_pair(source: Tensor, translated: Tensor) -> tuple[Tensor, Tensor]:
    """Both batches in float64, which autocast leaves alone."""
    check_images(source, "The source images")
    check_images(translated, "The translated images")
    if source.shape != translated.shape:
        raise UserError(
            f"The source images have shape {list(source.shape)} and the translated ones "
            f"{list(translated.shape)}. They are compared pixel by pixel, so the two must match."
        )
    if source.is_mps:  # Apple's GPUs have no float64.
        source, translated = source.cpu(), translated.cpu()
    return source.double(), translated.double()


def require_side(images: Tensor, least: int, score: str) -> None:
    """Raise TooSmall unless images `[B, 1, H, W]` have `least` px a side."""
    height, width = images.shape[2:]
    if min(height, width) < least:
        raise TooSmall(
            f"The images are {height} × {width} px, and {score} needs at least {least} px a side."
        )


def in_chunks(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """Apply `function` to a few pairs at a time, so that its memory does not grow with a batch."""
    pixels = CPU_CHUNK_PIXELS if x.is_cpu else GPU_CHUNK_PIXELS
    size = max(1, pixels // x[0].numel())
    return torch.cat([function(*pair) for pair in zip(x.split(size), y.split(size), strict=True)])


def window_mean(images: Tensor, taps: tuple[float, ...]) -> Tensor:
    """The mean under a separable window, wherever that lies wholly inside axes 2 and 3."""
    # Adding shifted views is far quicker and smaller than a float64 convolution.
    for axis in (2, 3):
        length = images.shape[axis] - len(taps) + 1
        total = images.new_zeros(images.narrow(axis, 0, length).shape)
        for offset, tap in enumerate(taps):
            total.add_(images.narrow(axis, offset, length), alpha=tap / sum(taps))
        images = total
    return images


class PairedMetric(Metric):
    """The mean of a per-image score. Every image's value is kept, so batching cannot change it."""

    is_differentiable = False
    full_state_update = False
    scores: list[Tensor]

    def __init__(self, *, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        self.add_state("scores", default=[], dist_reduce_fx="cat")

    @property
    def dtype(self) -> torch.dtype:
        # A rank that saw no image sends an empty tensor of this type, which must match the rest.
        return torch.float64

    @abstractmethod
    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        """The float64 scores [B] of one batch."""

    def update(self, source: Tensor, translated: Tensor) -> None:
        """Add pairs of images, each `[B, 1, H, W]` in [0, 1]."""
        with torch.no_grad():
            scores = self.score(source, translated)
        # One tensor, not one a batch: each would pin megabytes of the heap between freed images.
        self.scores = [torch.cat([*(seen.to(scores.device) for seen in self.scores), scores])]

    def compute(self) -> Tensor:
        return self._scores().mean()

    def per_image(self) -> Tensor:
        """Every score [N] in the order seen, rank after rank. All ranks must call this together."""
        with self.sync_context(self.dist_sync_fn, should_sync=self.sync_on_compute):
            return self._scores()

    def _scores(self) -> Tensor:
        if len(self.scores) == 0:
            raise UserError(f"{type(self).__name__} has seen no images. Call update() first.")
        return dim_zero_cat(self.scores)
