"""Gradient magnitude similarity deviation (Xue et al. 2014, arXiv 1308.3052)."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d

_C = 170 / 255**2  # The authors' constant is for grey levels up to 255.


def gmsd(source: Tensor, translated: Tensor) -> Tensor:
    """The float64 GMSD `[B]` of images `[B, 1, H, W]` in [0, 1]. It is 0 if they are identical."""
    x, y = _gradient_magnitude(source), _gradient_magnitude(translated)
    similarity: Tensor = (2 * x * y + _C) / (x**2 + y**2 + _C)
    return similarity.std(dim=(1, 2, 3))


def _gradient_magnitude(images: Tensor) -> Tensor:
    """By Prewitt's filters at half size, with zeros beyond the border as in the authors' code."""
    halved = avg_pool2d(images.double(), 2, ceil_mode=True, divisor_override=4)
    across = halved.new_tensor([1, 0, -1]).expand(3, 3) / 3
    gradients = conv2d(halved, torch.stack([across, across.T])[:, None], padding=1)
    return gradients.square().sum(dim=1, keepdim=True).sqrt()
