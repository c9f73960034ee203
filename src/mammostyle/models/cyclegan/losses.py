"""CycleGAN's adversarial losses."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss


def least_squares(scores: Tensor, label: float) -> Tensor:
    """The adversarial loss of Mao et al. (2017), which replaces eq. 1 (section 4)."""
    return mse_loss(scores, torch.full_like(scores, label))


def discriminator_loss(discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """Half the sum of `least_squares` on two equally large batches of images `[B, 1, H, W]`."""
    real_scores, fake_scores = discriminator(torch.cat([real, fake])).chunk(2)
    return (least_squares(real_scores, 1) + least_squares(fake_scores, 0)) / 2
