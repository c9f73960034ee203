"""What the two ways of making a classifier have in common."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from mammostyle.evaluation.downstream.augmentation import Augmentation
from mammostyle.evaluation.downstream.cases import Cases, Patches, as_images
from mammostyle.evaluation.downstream.predictions import Predictions

BATCH = 64
_ADAPTING_PATCHES = 512


@dataclass(frozen=True, eq=False)
class Training:
    """One arm's training cases, with restyled `copies` of all their patches or an augmentation."""

    cases: Cases
    copies: Sequence[Patches] = ()
    augmentation: Augmentation | None = None


class Trained(Protocol):
    """A classifier with its operating point."""

    def __call__(self, cases: Cases, adapt_to: Patches = ()) -> Predictions:
        """Call `cases`, with the batch-norm statistics of `adapt_to` if any are given."""


class Learner(Protocol):
    """A way of making classifiers."""

    def __call__(self, training: Training) -> Trained:
        """Train, and fix the operating point, on nothing but `training`."""


def adapted(network: nn.Module, patches: Patches) -> nn.Module:
    """A copy with the batch-norm statistics of `patches`: AdaBN (Li et al., 2016)."""
    copy, device = deepcopy(network), next(network.parameters()).device
    torch.optim.swa_utils.update_bn(_sample(patches), copy, device)
    return copy


@torch.no_grad()
def rebased(network: nn.Module, patches: Patches) -> nn.Module:
    """A copy that computes the same, but whose batch-norm statistics are those of `patches`.

    AdaBN exchanges the source's statistics for the target's, and a frozen network holds neither.
    Overwriting its own would spoil its features, so each layer's scale and shift make up for it.
    """
    copy, device = deepcopy(network).eval(), next(network.parameters()).device
    moments: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def note(layer: nn.Module, given: tuple[Tensor, ...]) -> None:
        moments[layer].append(torch.stack(torch.var_mean(given[0], (0, 2, 3))))

    layers = [each for each in copy.modules() if isinstance(each, nn.BatchNorm2d) and each.affine]
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        for images in _sample(patches) if layers else ():
            copy(images.to(device))
    for layer in filter(moments.__contains__, layers):
        variance, mean = torch.stack(moments[layer]).mean(dim=0)
        slope = layer.weight / (layer.get_buffer("running_var") + layer.eps).sqrt()
        layer.bias.add_(slope * (mean - layer.get_buffer("running_mean")))
        layer.weight.copy_(slope * (variance + layer.eps).sqrt())
        layer.running_mean, layer.running_var = mean, variance
    return copy


def _sample(patches: Patches) -> Iterator[Tensor]:
    chosen = np.random.default_rng(0).permutation(len(patches))[:_ADAPTING_PATCHES]
    for batch in np.array_split(chosen, -(-len(chosen) // BATCH)):
        yield as_images([patches[index] for index in batch])


def outputs(network: nn.Module, patches: Patches) -> Iterator[Tensor]:
    """The network's answer to each patch, on the CPU."""
    device = next(network.eval().parameters()).device
    for start in range(0, len(patches), BATCH):
        with torch.no_grad():
            batch = network(as_images(patches[start : start + BATCH]).to(device)).cpu()
        yield from batch
