"""Images for timing scores, whose cost does not depend on what they show."""

import torch
from torch import Tensor

SIDE = 256


def textures(count: int, *, falloff: float, seed: int, device: torch.device) -> Tensor:
    """Noise [count, 1, 256, 256] in [0, 1] whose amplitude falls as frequency^−falloff."""
    generator = torch.Generator(device).manual_seed(seed)
    noise = torch.randn(count, 1, SIDE, SIDE, generator=generator, device=device)
    down, right = torch.fft.fftfreq(SIDE, device=device), torch.fft.rfftfreq(SIDE, device=device)
    radius = torch.hypot(down[:, None], right).clamp(min=1 / SIDE)
    images = torch.fft.irfft2(torch.fft.rfft2(noise) / radius**falloff)
    images -= images.amin(dim=(2, 3), keepdim=True)
    return images / images.amax(dim=(2, 3), keepdim=True)
