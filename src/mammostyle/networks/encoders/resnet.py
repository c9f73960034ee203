"""timm's ResNets, trained on ImageNet with the A1 recipe (Wightman et al., 2021)."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import IMAGENET, Encoder, as_photographs, in_colour
from mammostyle.networks.encoders.weights import building, from_hub, read_weights, weights_checksum

DEFAULT_SIZE = 224
SIZES = range(32, 2049)


class ResNet(Encoder):
    """The last stage's pooled features, of the whole image resized to `size` × `size`."""

    def __init__(self, name: str, weights: Path | None = None, size: int | None = None) -> None:
        import timm  # Slow to import, and most runs do without it.

        size = DEFAULT_SIZE if size is None else size
        if not isinstance(size, int) or size not in SIZES:
            raise UserError(
                f"encoder.{name}.size={size}: give a whole number from {SIZES[0]} to {SIZES[-1]}."
            )
        path = weights or from_hub(name, f"timm/{name}.a1_in1k")
        state = read_weights(name, path)
        with building(name, path):
            network = timm.create_model(name, num_classes=0)
            network.load_state_dict({k: v for k, v in state.items() if not k.startswith("fc.")})
        super().__init__(
            name, network, size=size, checksum=weights_checksum(network), weights_file=path
        )

    def encode(self, images: Tensor) -> Tensor:
        features: Tensor = self.network(as_photographs(images, self.size, IMAGENET))
        return features

    def stages(self, images: Tensor) -> list[Tensor]:
        """The feature maps of the first three stages, of images at their own size."""
        network: Any = self.network
        colour = in_colour(images, IMAGENET).contiguous(memory_format=torch.channels_last)
        maps: list[Tensor] = network.forward_intermediates(
            colour, indices=[1, 2, 3], stop_early=True, intermediates_only=True
        )
        return maps
