"""The Inception-v3 of 2015 that defines FID and KID; torchvision's gives other scores."""

import io
from pathlib import Path

import torch
from torch import Tensor
from torch_fidelity.feature_extractor_inceptionv3 import (
    URL_INCEPTION_V3,
    FeatureExtractorInceptionV3,
)

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import Encoder
from mammostyle.networks.encoders.weights import building, from_url, read_weights, weights_checksum

SIZE = 299
FEATURES = 2048


class Inception(Encoder):
    """torch-fidelity's 2048 pooled features, of images rounded to 8 bits."""

    def __init__(self, name: str, weights: Path | None = None, size: int | None = None) -> None:
        if size not in (None, SIZE):
            raise UserError(f"encoder.{name}.size={size}: FID is defined at {SIZE}. Leave it out.")
        path = weights or from_url(name, URL_INCEPTION_V3)
        # torch-fidelity unpickles its file without restriction, so it only gets one that we wrote.
        tensors = io.BytesIO()
        torch.save(read_weights(name, path), tensors)
        tensors.seek(0)
        with building(name, path):
            network = FeatureExtractorInceptionV3(name, ["2048"], tensors)
        super().__init__(
            name, network, size=SIZE, checksum=weights_checksum(network), weights_file=path
        )

    def encode(self, images: Tensor) -> Tensor:
        # A plain cast would truncate, and darken every image by half a level.
        levels = (images * 255).round().to(torch.uint8)
        features: Tensor = self.network(levels.expand(-1, 3, -1, -1))[0]
        return features

    def logits(self, features: Tensor) -> Tensor:
        """The 1008 logits of `features` [N, 2048], without the bias, as the Inception Score has."""
        weight = self.network.get_parameter("fc.weight")
        return features.cpu().double() @ weight.cpu().double().T
