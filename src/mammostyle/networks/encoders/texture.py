"""Classical texture features, which need no weights. The conventions are scikit-image's."""

import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
from scipy.fft import next_fast_len
from skimage.filters import gabor_kernel
from torch import Tensor, nn

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import Encoder

LEVELS = 32
DISTANCES_PX = (1, 2, 4)
CYCLES_PER_PX = (0.05, 0.1, 0.2, 0.4)
ANGLES = tuple(math.radians(degrees) for degrees in (0, 45, 90, 135))

# Small chunks bound the memory, and keep the spectra in the processor's cache.
CHUNK_PIXELS = 2**16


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
        self.parts = {"texture": (_glcm, _gabor), "glcm": (_glcm,), "gabor": (_gabor,)}[name]

    def encode(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        if min(height, width) <= max(DISTANCES_PX):
            raise UserError(
                f"The images are {height} × {width} px, and {self.name} needs at least "
                f"{max(DISTANCES_PX) + 1} px a side."
            )
        chunks = images[:, 0].split(max(1, CHUNK_PIXELS // (height * width)))
        return torch.cat([part(chunks) for part in self.parts], dim=1)


def _glcm(chunks: Sequence[Tensor]) -> Tensor:
    return torch.cat([_haralick(chunk) for chunk in chunks])


def _haralick(images: Tensor) -> Tensor:
    """Five statistics (Haralick et al., 1973) by distance by angle, of images [B, H, W]."""
    # The bins are fixed: stretching each image over them would hide a change of contrast.
    levels = (images * LEVELS).long().clamp(max=LEVELS - 1)
    offsets = [
        (round(distance * math.sin(angle)), round(distance * math.cos(angle)))
        for distance in DISTANCES_PX
        for angle in ANGLES
    ]
    joint = torch.stack([_cooccurrence(levels, *offset) for offset in offsets], dim=1)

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


def _cooccurrence(levels: Tensor, down: int, right: int) -> Tensor:
    """The symmetric, normalised co-occurrence matrices [B, LEVELS, LEVELS] at one offset."""
    batch, height, width = levels.shape
    first = levels[:, : height - down, max(0, -right) : width - max(0, right)]
    second = levels[:, down:, max(0, right) : width - max(0, -right)]
    image = torch.arange(batch, device=levels.device).view(-1, 1, 1)
    cells = (image * LEVELS + first) * LEVELS + second
    counts = cells.flatten().bincount(minlength=batch * LEVELS**2).view(batch, LEVELS, LEVELS)
    return (counts + counts.mT).float() / (2 * first[0].numel())


def _gabor(chunks: Sequence[Tensor]) -> Tensor:
    """Frequency by angle by (mean, deviation) of the response's magnitude, of chunks [B, H, W]."""
    return torch.cat([_responses(chunks, frequency) for frequency in CYCLES_PER_PX], dim=1)


def _responses(chunks: Sequence[Tensor], frequency: float) -> Tensor:
    (height, width), device = chunks[0].shape[1:], chunks[0].device
    kernels = _gabor_kernels(frequency).to(device)
    radius = kernels.shape[-1] // 2
    rows, columns = (_mirrored(side, radius).to(device) for side in (height, width))
    filters = torch.fft.fft2(kernels, s=(len(rows), len(columns)))
    features = []
    for images in chunks:
        padded = images[:, None].index_select(2, rows).index_select(3, columns)
        response = torch.fft.ifft2(torch.fft.fft2(padded) * filters)
        # The margin and the kernel's own centre each delay the response by one radius.
        response = response.narrow(2, 2 * radius, height).narrow(3, 2 * radius, width)
        magnitude = (response.real**2 + response.imag**2).sqrt()
        mean = magnitude.mean(dim=(2, 3))
        deviation = (magnitude - mean[..., None, None]).square().mean(dim=(2, 3)).sqrt()
        features.append(torch.stack([mean, deviation], dim=2).flatten(1))
    return torch.cat(features)


@lru_cache
def _gabor_kernels(frequency: float) -> Tensor:
    """One complex kernel per angle, centred in a common square."""
    kernels = [torch.from_numpy(gabor_kernel(frequency, angle)) for angle in ANGLES]
    side = max(len(kernel) for kernel in kernels)
    centred = [nn.functional.pad(kernel, [(side - len(kernel)) // 2] * 4) for kernel in kernels]
    return torch.stack(centred).to(torch.complex64)


def _mirrored(length: int, margin: int) -> Tensor:
    """Indices that extend an axis as (c b a | a b c | c b a), to a length that suits the FFT.

    Unlike torch's padding, this allows a margin wider than the image.
    """
    positions = (torch.arange(next_fast_len(length + 2 * margin)) - margin) % (2 * length)
    return torch.minimum(positions, 2 * length - 1 - positions)
