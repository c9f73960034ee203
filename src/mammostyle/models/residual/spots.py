"""The lesions that are planted in training.

They are Gaussian spots of any size. The evaluation's probe plants flat-topped masses and clusters
of specks, and shares no code with this, so that it remains a test.
"""

import math

import torch
from torch import Tensor

_FINEST_SIGMA_PX = 0.7
_CONTRASTS = (0.15, 0.5)  # Where black to white is 2.


def draw_spots(images: Tensor) -> Tensor:
    """What to add to `[B, 1, H, W]` in [-1, 1] to give the tissue of each one bright spot."""
    count, _, height, width = images.shape

    def uniform(low: float, high: float) -> Tensor:
        return images.new_empty(count, 1, 1, 1).uniform_(low, high)

    rows = torch.arange(height, device=images.device)[:, None] - uniform(-0.5, height - 0.5)
    columns = torch.arange(width, device=images.device) - uniform(-0.5, width - 0.5)
    sigma = uniform(math.log(_FINEST_SIGMA_PX), math.log(min(height, width) / 6)).exp()
    spots = uniform(*_CONTRASTS) * torch.exp(-(rows**2 + columns**2) / (2 * sigma**2))
    return spots.minimum(1 - images) * (images > -1)
