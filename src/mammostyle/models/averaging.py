"""Exponential averages of weights."""

from copy import deepcopy
from typing import TypeVar

import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def frozen_copy(network: ModuleT) -> ModuleT:
    """A copy without gradients, to hold an average. As a submodule, it is saved with the model."""
    return deepcopy(network).requires_grad_(False)


@torch.no_grad()
def update_average(average: nn.Module, network: nn.Module, decay: float) -> None:
    """Move the weights of `average` by `1 - decay` towards the network's, and copy its buffers."""
    for ours, theirs in zip(average.buffers(), network.buffers(), strict=True):
        ours.copy_(theirs)
    get_ema_multi_avg_fn(decay)(list(average.parameters()), list(network.parameters()), None)
