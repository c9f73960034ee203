"""VGG16 as DISTS uses it (Ding et al., 2020), with L2 pooling in place of the maximum."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import vgg

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import IMAGENET, Encoder, in_colour
from mammostyle.networks.encoders.weights import building, from_url, read_weights, weights_checksum

NAME = "vgg16"
URL: str = vgg.VGG16_Weights.IMAGENET1K_V1.url
CHANNELS = (64, 128, 256, 512, 512)


class VGG16(Encoder):
    """Every value of the five stages' last maps, at the image's own resolution."""

    def __init__(self, weights: Path | None = None) -> None:
        try:
            path = weights or from_url(NAME, URL)
            state = read_weights(NAME, path)
            with building(NAME, path):
                network = nn.ModuleDict({"features": vgg.make_layers(vgg.cfgs["D"])})
                network.load_state_dict(
                    {k: v for k, v in state.items() if not k.startswith("classifier.")}
                )
        except UserError as error:
            # No style distance uses this network, so another key than an encoder's names its file.
            message = str(error).replace(f"encoder.{NAME}.weights", "metrics.dists_weights")
            raise UserError(message) from error
        super().__init__(
            NAME, network, size=None, checksum=weights_checksum(network), weights_file=path
        )

    def encode(self, images: Tensor) -> Tensor:
        maps = in_colour(images, IMAGENET).contiguous(memory_format=torch.channels_last)
        stages = []
        for layer in self.network.get_submodule("features").children():
            if isinstance(layer, nn.MaxPool2d):
                stages.append(maps.permute(0, 2, 3, 1).flatten(1))
                maps = _l2_pool(maps)
            else:
                maps = layer(maps)
        return torch.cat(stages, dim=1)

    def stages(self, images: Tensor) -> list[Tensor]:
        """The features of images [B, 1, H, W], parted into five of [B, pixels, channels]."""
        height, width = images.shape[2:]
        shapes = [
            (math.ceil(height / 2**depth) * math.ceil(width / 2**depth), channels)
            for depth, channels in enumerate(CHANNELS)
        ]
        parts = self(images).split([math.prod(shape) for shape in shapes], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]


def _l2_pool(maps: Tensor) -> Tensor:
    """The root mean square under a 3 × 3 Hann window, at every second pixel."""
    taps = maps.new_tensor([0.25, 0.5, 0.25])
    channels = maps.shape[1]
    window = taps.outer(taps).repeat(channels, 1, 1, 1)
    return (functional.conv2d(maps**2, window, stride=2, padding=1, groups=channels) + 1e-12).sqrt()
