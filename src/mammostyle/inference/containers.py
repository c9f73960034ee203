"""Taking grey images out of what a data pipeline passes around, and putting them back."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors

from mammostyle.errors import UserError

Change = Callable[[Tensor], Tensor]
"""From `[B, 1, H, W]` floats in [0, 1] to the same."""

_IMAGE_KEYS = ("image", "img", "pixel_values")
_MOST_CLASSES, _MOST_COORDINATES = 32, 8
_WHITE = {torch.uint8: 255, torch.uint16: 65535}


def map_images(change: Change, sample: Any) -> Any:
    """`sample` as the same kind of thing, with its image changed and all else left alone.

    The image is a dictionary's `image` and a sequence's first entry, unless some entries are
    torchvision's `tv_tensors.Image`.
    """
    if not isinstance(sample, Mapping | tuple | list):
        return _image(change, sample)
    entries = dict(sample if isinstance(sample, Mapping) else enumerate(sample))
    marked = [key for key, value in entries.items() if isinstance(value, tv_tensors.Image)]
    usual = _IMAGE_KEYS if isinstance(sample, Mapping) else (0,)
    if not (keys := marked or [key for key in usual if key in entries][:1]):
        raise UserError(f"The sample has the keys {list(entries)}. Put its image under 'image'.")
    if isinstance(sample, list) and not marked and any(map(_is_mammogram, sample[1:])):
        raise UserError(
            "A list is taken as an image with its mask or labels, but this one holds several "
            "images. Translate them one by one, or give {'image': [first, second]}."
        )
    for key in keys:
        several = isinstance(images := entries[key], list | tuple)
        entries[key] = (
            type(images)(_image(change, x) for x in images) if several else _image(change, images)
        )
    if isinstance(sample, Mapping):
        result: Any = copy(sample)
        result.update(entries)
        return result
    return getattr(sample, "_make", type(sample))(entries.values())  # A named tuple has `_make`.


def _is_mammogram(entry: Any) -> bool:
    """A mask has few grey levels, and boxes have few columns."""
    if isinstance(entry, tv_tensors.TVTensor) or not isinstance(
        entry, Image.Image | np.ndarray | Tensor
    ):
        return False
    values = np.asarray(entry.detach().cpu() if isinstance(entry, Tensor) else entry)
    return (
        sum(side > _MOST_COORDINATES for side in values.shape) > 1
        and len(np.unique(values)) > _MOST_CLASSES
    )


def _image(change: Change, image: Any) -> Any:
    if isinstance(image, Image.Image):
        if image.mode not in ("L", "I;16", "F", "RGB"):
            raise UserError(f"The PIL image has the mode {image.mode}. Give L, I;16, F or RGB.")
        return Image.fromarray(_image(change, np.asarray(image)))
    if isinstance(image, np.ndarray):
        image = image.astype(image.dtype.newbyteorder("="), copy=False)
        if image.ndim > 2 and image.shape[-1] in (1, 3):  # Channels last.
            first = torch.from_numpy(np.moveaxis(image, -1, -3).copy())
            return np.ascontiguousarray(np.moveaxis(_tensor(change, first).numpy(), -3, -1))
        return _tensor(change, torch.from_numpy(image.copy())).numpy()
    if isinstance(image, tv_tensors.Image):
        return tv_tensors.Image(_tensor(change, image.as_subclass(Tensor)))
    if isinstance(image, Tensor) and not isinstance(image, tv_tensors.TVTensor):
        return _tensor(change, image)
    raise UserError(
        f"A {type(image).__name__} is no image. Give a tensor, a NumPy array or a PIL image, by "
        "itself, first in a pair, or under 'image' in a dictionary."
    )


def _tensor(change: Change, images: Tensor) -> Tensor:
    batch = images[(None,) * max(0, 4 - images.ndim)]
    if batch.ndim != 4 or batch.shape[1] not in (1, 3):
        raise UserError(
            f"The images have the shape {list(images.shape)}. Give [H, W], [C, H, W] or "
            "[B, C, H, W], with 1 or 3 channels."
        )
    white = _WHITE.get(images.dtype)
    levels = batch.float() / white if white else batch
    if batch.shape[1] == 3 and (levels != levels[:, :1]).any():
        raise UserError(
            "The three channels differ, and a mammogram is grey. Translate before any step that "
            "treats channels differently, such as Normalize."
        )
    changed = change(levels[:, :1]).expand_as(batch)
    return (
        ((changed * white).round() if white else changed)
        .to(images.dtype)
        .reshape(images.shape)
        .contiguous()
    )
