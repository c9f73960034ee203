"""Classical texture features, which need no weights. The conventions are scikit-image's."""

import hashlib
import math
from functools import lru_cache
from pathlib import Path

import torch
from scipy.fft import next_fast_len
from skimage.filters import gabor_kernel
from torch import Tensor, nn

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import Encoder
from mammostyle.threads import chunked, side_by_side

LEVELS = 32
DISTANCES_PX = (1, 2, 4)
CYCLES_PER_PX = (0.05, 0.1, 0.2, 0.4)
ANGLES = tuple(math.radians(degrees) for degrees in (0, 45, 90, 135))


class Texture(Encoder):
    """60 `glcm` features, 32 `gabor` features or, as `texture`, both; nothing is resized."""

    standardise = True

    def __init__(self, name: str, weights: Path | None = None, size: int | None = None) -> None:
        for key, value in {"weights": weights, "size": size}.items():
            if value is not None:
                raise UserError(f"encoder.{name}.{key}={value}: {name} has none. Leave it out.")
        settings = repr((LEVELS, DISTANCES_PX, CYCLES_PER_PX, ANGLES))
        checksum = hashlib.sha256(settings.encode()).hexdigest()
        super().__init__(name, nn.Identity(), size=None, checksum=checksum)
        self.parts = {"texture": (_haralick, _gabor), "glcm": (_haralick,), "gabor": (_gabor,)}[
            name
        ]

    def encode(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        if min(height, width) <= max(DISTANCES_PX):
            raise UserError(
                f"The images are {height} × {width} px, and {self.name} needs at least "
                f"{max(DISTANCES_PX) + 1} px a side."
            )

        def features(chunk: Tensor) -> Tensor:
            return torch.cat([part(chunk[:, 0]) for part in self.parts], dim=1)

        return torch.cat(side_by_side(features, chunked(images), images.device))


def _haralick(images: Tensor) -> Tensor:
    """Five statistics (Haralick et al., 1973) by distance by angle, of images [B, H, W]."""
    # The bins are fixed: stretching each image over them would hide a change of contrast.
    levels = (images * LEVELS).int().clamp(max=LEVELS - 1)
    offsets = [
        (round(distance * math.sin(angle)), round(distance * math.cos(angle)))
        for distance in DISTANCES_PX
        for angle in ANGLES
    ]
    image = torch.arange(len(levels), dtype=levels.dtype, device=levels.device).view(-1, 1, 1)
    rows = (image * LEVELS + levels) * LEVELS
    joint = torch.stack([_cooccurrence(rows, levels, *offset) for offset in offsets], dim=1)

    def expectation(values: Tensor) -> Tensor:
        return (joint * values).sum(dim=(2, 3))

    j = torch.arange(LEVELS, dtype=torch.float32, device=images.device)
    i = j[:, None]
    contrast = expectation((i - j) ** 2)
    dissimilarity = expectation((i - j).abs())
    homogeneity = expectation(1 / (1 + (i - j) ** 2))
    energy = expectation(joint).sqrt()
    # Both marginals are equal, so contrast = 2 σ² (1 − ρ). A flat image has ρ = 1 by convention.
    variance = expectation((i - expectation(i)[..., None, None]) ** 2)
    correlation = 1 - contrast / (2 * variance).clamp(min=torch.finfo(torch.float32).tiny)
    return torch.cat([contrast, dissimilarity, homogeneity, energy, correlation], dim=1)


def _cooccurrence(rows: Tensor, levels: Tensor, down: int, right: int) -> Tensor:
    """The symmetric, normalised co-occurrence matrices [B, LEVELS, LEVELS] at one offset."""
    batch, height, width = levels.shape
    first = rows[:, : height - down, max(0, -right) : width - max(0, right)]
    second = levels[:, down:, max(0, right) : width - max(0, -right)]
    counts = (first + second).flatten().bincount(minlength=batch * LEVELS**2)
    counts = counts.view(batch, LEVELS, LEVELS)
    return (counts + counts.mT).float() / (2 * first[0].numel())


def _gabor(images: Tensor) -> Tensor:
    """Frequency by angle by (mean, deviation) of the response's magnitude, of images [B, H, W]."""
    height, width = images.shape[1:]
    features = []
    for radius, rows, columns, filters in _gabor_bank(height, width, images.device):
        padded = images[:, None].index_select(2, rows).index_select(3, columns)
        response = torch.fft.ifft2(torch.fft.fft2(padded) * filters, norm="forward")
        # The margin and the kernel's own centre each delay the response by one radius.
        parts = torch.view_as_real(response).square_()
        parts = parts.narrow(2, 2 * radius, height).narrow(3, 2 * radius, width)
        magnitude = (parts[..., 0] + parts[..., 1]).sqrt_()
        mean = magnitude.mean(dim=(2, 3))
        deviation = magnitude.sub_(mean[..., None, None]).square_().mean(dim=(2, 3)).sqrt()
        features.append(torch.stack([mean, deviation], dim=2).flatten(1))
    return torch.cat(features, dim=1)


@lru_cache(maxsize=1)
def _gabor_bank(
    height: int, width: int, device: torch.device
) -> list[tuple[int, Tensor, Tensor, Tensor]]:
    """For each frequency: its kernels' radius, the padded rows and columns, and their spectra."""
    bank = []
    for frequency in CYCLES_PER_PX:
        kernels = [torch.from_numpy(gabor_kernel(frequency, angle)) for angle in ANGLES]
        side = max(len(kernel) for kernel in kernels)
        centred = [nn.functional.pad(each, [(side - len(each)) // 2] * 4) for each in kernels]
        rows, columns = (_mirrored(length, side // 2).to(device) for length in (height, width))
        stack = torch.stack(centred).to(device, torch.complex64)
        filters = torch.fft.fft2(stack, s=(len(rows), len(columns)), norm="forward")
        bank.append((side // 2, rows, columns, filters))
    return bank


def _mirrored(length: int, margin: int) -> Tensor:
    """Indices that extend an axis as (c b a | a b c | c b a), to a length that suits the FFT.

    Unlike torch's padding, this allows a margin wider than the image.
    """
    positions = (torch.arange(next_fast_len(length + 2 * margin, real=True)) - margin) % (
        2 * length
    )
    return torch.minimum(positions, 2 * length - 1 - positions)
