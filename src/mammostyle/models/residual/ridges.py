"""Bright lines against dark ones, which no linear filter tells apart.

With λ₁ and λ₂ the eigenvalues of the Hessian, a place's elongation is |λ₁ - λ₂|. It is high along
lines of either sign, and 0 on the peak of a round speck. So adding it raises ridges, such as
vessels and ligaments, and fills the valleys that sharpening digs beside them.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from mammostyle.models.residual.bands import SPACINGS, blur

SCALES = 2
_CLEAR_OF_AIR = 0.95, 0.99  # The share of tissue nearby at which the term begins, and is whole.


def elongations(images: Tensor) -> Tensor:
    """`[B, SCALES, H, W]` of images in [-1, 1], at σ = 1.6 and 3.2 px, less their local means."""
    # The skin is an edge too, and would get a bright line.
    (begins, whole), nearby = _CLEAR_OF_AIR, blur((images > -1).to(images), *SPACINGS)
    inside = ((nearby - begins) / (whole - begins)).clamp(0, 1)
    images, found = blur(images, SPACINGS[0]), []
    for spacing in SPACINGS[1 : 1 + SCALES]:
        images = blur(images, spacing)
        here = inside * _elongation(images, spacing)
        # Or busy tissue would get brighter.
        found.append(inside * (here - blur(here, spacing // 2, spacing, 2 * spacing)))
    return torch.cat(found, dim=1)


def _elongation(images: Tensor, spacing: int) -> Tensor:
    """√((xx - yy)² + (2 xy)²), by central differences over `spacing` pixels."""
    (height, width), padded = images.shape[2:], pad(images, (spacing,) * 4, mode="reflect")

    def at(down: int, right: int) -> Tensor:
        rows = padded.narrow(2, (1 + down) * spacing, height)
        return rows.narrow(3, (1 + right) * spacing, width)

    straight = at(0, 1) + at(0, -1) - at(1, 0) - at(-1, 0)
    slanted = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 2
    # Unlike hypot, the norm has a gradient where the image is flat.
    norm: Tensor = torch.linalg.vector_norm(torch.stack([straight, slanted], dim=-1), dim=-1)
    return norm
