"""The progressive GAN's gradient penalty and label loss."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from mammostyle.models.progan.networks import Critic


def gradient_penalty(critic: Critic, real: Tensor, fake: Tensor, depth: float) -> Tensor:
    """(‖∇D(x̂)‖ − 1)² at random points between the two (Gulrajani et al. 2017, eq. 3)."""
    mixed = real.lerp(fake, torch.rand_like(real[:, :, :1, :1])).requires_grad_()
    scores, _ = critic(mixed, depth)
    (slope,) = torch.autograd.grad(scores.sum(), mixed, create_graph=True)
    penalty: Tensor = (slope.flatten(1).norm(dim=1) - 1).square().mean()
    return penalty


def label_loss(guesses: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy of the view, which is 0 where none is known, plus the size's squared error."""
    view = -(labels[:, :-1] * guesses[:, :-1].log_softmax(dim=1)).sum(dim=1).mean()
    return view + mse_loss(guesses[:, -1], labels[:, -1])
