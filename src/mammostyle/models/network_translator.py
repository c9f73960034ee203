"""Translators made of networks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import check_images
from mammostyle.translator import Origins, Seeds

_LEAST_SIDE = 8


class NetworkTranslator(nn.Module, ABC):
    """Adapts a network to the Translator protocol: its range, its device and the sides it needs."""

    side_multiple: int = 1
    """Images are padded to sides that are multiples of this."""
    is_random = False
    """Whether another seed gives another result."""
    reach_px: int | None = None
    """How far a pixel's influence goes, if it is bounded."""

    @abstractmethod
    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        """Map images in [-1, 1], whose sides are multiples of `side_multiple`, to the same."""

    @torch.no_grad()
    def forward(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        """Map `[B, 1, H, W]` in [0, 1] to the same, with every layer in evaluation mode."""
        _check(images, seeds, origins)
        height, width = images.shape[2:]
        tensors = chain(self.parameters(), self.buffers(), [images])
        signed = 2 * images.to(next(each for each in tensors if each.is_floating_point())) - 1
        margins = (0, -width % self.side_multiple, 0, -height % self.side_multiple)
        padded = pad(signed, margins, mode="replicate")
        # The layers may belong to a model that is training, and is about to carry on.
        training = [layer for layer in self.modules() if layer.training]
        self.eval()
        try:
            output = self.translate(padded, [0] * len(images) if seeds is None else seeds, origins)
        finally:
            for layer in training:
                layer.training = True
        if output.shape != padded.shape:
            raise UserError(
                f"The network turned images {list(padded.shape)} into {list(output.shape)}. Give "
                "its translator the `side_multiple` at which it keeps an image's size."
            )
        return ((output[..., :height, :width] + 1) / 2).clamp(0, 1).to(images)


class GeneratorTranslator(NetworkTranslator):
    """One pass through a network from `[B, channels, H, W]` in [-1, 1] to the same.

    Grey is repeated into the channels, and the output's are averaged.
    """

    def __init__(self, generator: nn.Module, side_multiple: int = 4, channels: int = 1) -> None:
        super().__init__()
        self.generator = generator
        self.side_multiple = side_multiple
        self.channels = channels

    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        translated: Tensor = self.generator(images.expand(-1, self.channels, -1, -1))
        return translated.mean(dim=1, keepdim=True)


def _check(images: Tensor, seeds: Seeds, origins: Origins) -> None:
    check_images(images, "The images to translate")
    if min(images.shape[2:]) < _LEAST_SIDE:
        raise UserError(f"Images need sides of {_LEAST_SIDE} px, not {list(images.shape[2:])}.")
    for name, given in (("seeds", seeds), ("origins", origins)):
        if given is not None and len(given) != len(images):
            raise UserError(
                f"There are {len(given)} {name} for {len(images)} images; give one each."
            )
