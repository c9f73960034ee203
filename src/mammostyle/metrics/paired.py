"""The base class of the scores that compare an image with its translation."""

from abc import abstractmethod

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError


def window_mean(images: Tensor, taps: tuple[float, ...]) -> Tensor:
    """The mean under a separable window, wherever that lies wholly inside axes 2 and 3."""
    # Adding shifted views is far quicker and smaller than a float64 convolution.
    for axis in (2, 3):
        length = images.shape[axis] - len(taps) + 1
        total = images.narrow(axis, 0, length) * (taps[0] / sum(taps))
        for offset, tap in enumerate(taps[1:], 1):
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
