"""An image as a sum of frequency bands, each at full size (the à trous wavelet transform).

Nothing is subsampled, so a band's value at a pixel does not depend on where a tile starts.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

SPACINGS = (1, 2, 4, 8)
BANDS = len(SPACINGS)
RADIUS = sum(SPACINGS)
"""No band looks further than this many pixels."""


def split_bands(images: Tensor) -> tuple[Tensor, Tensor]:
    """`[B, 1, H, W]` as details `[B, BANDS, H, W]`, finest first, and the shading that is left.

    The details lie between blurs of σ = 0, 0.7, 1.6, 3.2 and 6.5 px.
    """
    details = []
    for spacing in SPACINGS:
        blurred = blur(images, spacing)
        details.append(images - blurred)
        images = blurred
    return torch.cat(details, dim=1), images


def blur(images: Tensor, *spacings: int) -> Tensor:
    """The binomial filter [1, 2, 1] / 4 along both axes, with its taps each of `spacings` apart."""
    for spacing in spacings:
        images = pad(images, (spacing,) * 4, mode="reflect")
        for axis in (2, 3):
            length = images.shape[axis] - 2 * spacing
            before, here, after = (images.narrow(axis, tap * spacing, length) for tap in range(3))
            images = (before + after).add(here, alpha=2)
        images = images / 16
    return images


def band_amplitudes(images: Tensor) -> Tensor:
    """Each band's typical size `[BANDS, 1, 1]` in the tissue of images in [-1, 1].

    It is a median, scaled to equal the deviation of normal noise: the skin line would swamp a mean.
    """
    details, _ = split_bands(images)
    in_tissue = details.abs().where(images > -1, torch.nan).transpose(0, 1).flatten(1)
    medians = in_tissue.nanmedian(dim=1).values.nan_to_num()
    return (1.4826 * medians).clamp(min=1e-3)[:, None, None]


def describe(details: Tensor, shading: Tensor, amplitudes: Tensor) -> Tensor:
    """Channels `[B, BANDS + 1, H, W]` of about unit size, whatever the scanner's contrast."""
    # x / ⁴√(1 + x²/4) grows like a square root, which keeps edges within reach of the grain.
    relative = details / amplitudes
    softened = relative * (1 + relative.square() / 4).rsqrt().sqrt()
    return torch.cat([softened, 2 * shading], dim=1).contiguous(memory_format=torch.channels_last)
