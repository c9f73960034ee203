"""Frozen feature extractors, in whose spaces sets of images are compared."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import Encoder
from mammostyle.networks.encoders.custom import load_custom_encoder
from mammostyle.networks.encoders.inception import Inception
from mammostyle.networks.encoders.resnet import ResNet
from mammostyle.networks.encoders.texture import Texture
from mammostyle.networks.encoders.vision_transformers import CLIP, DINOv2

__all__ = ["ENCODERS", "Encoder", "load_custom_encoder", "load_encoder"]

# Each builder takes the weights file and the input side; None asks for its default.
ENCODERS: dict[str, Callable[[Path | None, int | None], Encoder]] = {
    "inception": Inception,
    "resnet18": partial(ResNet, "resnet18"),
    "resnet50": partial(ResNet, "resnet50"),
    "dinov2_small": partial(DINOv2, "small"),
    "dinov2_large": partial(DINOv2, "large"),
    "clip": CLIP,
    "texture": partial(Texture, "texture"),
    "glcm": partial(Texture, "glcm"),
    "gabor": partial(Texture, "gabor"),
}


def load_encoder(name: str, *, weights: Path | None = None, size: int | None = None) -> Encoder:
    """Build an encoder on the CPU, with its published weights or those in the file `weights`."""
    if name not in ENCODERS:
        raise UserError(f"Unknown encoder {name!r}. Choose `encoders` from {', '.join(ENCODERS)}.")
    return ENCODERS[name](None if weights is None else Path(weights).expanduser(), size)
