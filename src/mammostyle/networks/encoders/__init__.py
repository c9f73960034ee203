"""Frozen feature extractors, in whose spaces sets of images are compared."""

from collections.abc import Callable
from pathlib import Path

from mammostyle.networks.encoders.base import Encoder
from mammostyle.networks.encoders.custom import load_custom_encoder, wrap_network
from mammostyle.networks.encoders.inception import Inception
from mammostyle.networks.encoders.resnet import ResNet
from mammostyle.networks.encoders.texture import Texture
from mammostyle.networks.encoders.vision_transformers import CLIP, DINOv2
from mammostyle.registry import ENCODERS, register_encoder

__all__ = ["Encoder", "load_custom_encoder", "load_encoder"]

register_encoder("inception", Inception)
register_encoder("resnet18", ResNet)
register_encoder("resnet50", ResNet)
register_encoder("dinov2_small", DINOv2)
register_encoder("dinov2_large", DINOv2)
register_encoder("clip", CLIP)
register_encoder("texture", Texture)
register_encoder("glcm", Texture)
register_encoder("gabor", Texture)


def load_encoder(name: str, *, weights: Path | None = None, size: int | None = None) -> Encoder:
    """Build a registered encoder on the CPU, with its own weights or the file `weights`."""
    factory, weights = ENCODERS[name], None if weights is None else Path(weights).expanduser()
    if isinstance(factory, type) and issubclass(factory, Encoder):
        build: Callable[..., Encoder] = factory
        return build(name, weights, size)
    return wrap_network(name, factory, weights=weights, size=size)
