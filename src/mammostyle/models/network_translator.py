"""Translators made of networks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import check_images
from mammostyle.translator import Origins, Seeds

_LEAST_SIDE = 8


class NetworkTranslator(nn.Module, ABC):
    """Adapts a network to the Translator protocol: its range, its device and the sides it needs."""

    side_multiple: int
    is_random = False
    """Whether another seed gives another result."""
    reach_px: int | None = None
    """How far a pixel's influence goes, if it is bounded."""

    @abstractmethod
    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        """Map images in [-1, 1], whose sides are multiples of `side_multiple`, to the same."""

    @torch.no_grad()
    def forward(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        _check(images, seeds, origins)
        height, width = images.shape[2:]
        signed = 2 * images.to(next(self.parameters())) - 1
        margins = (0, -width % self.side_multiple, 0, -height % self.side_multiple)
        seeds = [0] * len(images) if seeds is None else seeds
        translated = self.translate(pad(signed, margins, mode="replicate"), seeds, origins)
        return ((translated[..., :height, :width] + 1) / 2).clamp(0, 1).to(images)


class GeneratorTranslator(NetworkTranslator):
    """One pass through a CycleGAN generator. One for colour images has its channels averaged."""

    side_multiple = 4

    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        translated: Tensor = self.generator(images.expand(-1, self.generator.channels, -1, -1))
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
