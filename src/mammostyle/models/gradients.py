"""Averaging gradients over ranks."""

from collections.abc import Iterable

import torch
from torch import Tensor, distributed


def average_gradients(weights: Iterable[Tensor]) -> None:
    """Give each trainable weight the mean of the ranks' gradients. All must call this together.

    A weight that took no part counts as zero, so the ranks need not first agree on which did.
    """
    trainable = [each for each in weights if each.requires_grad]
    sizes = [each.numel() for each in trainable]
    flat = trainable[0].new_zeros(sum(sizes))
    # Fused optimisers need each gradient laid out as its weight is.
    slots = [
        part.as_strided(weight.shape, weight.stride())
        for weight, part in zip(trainable, flat.split(sizes), strict=True)
    ]
    pairs = [*zip(slots, trainable, strict=True)]
    if found := [(slot, weight.grad) for slot, weight in pairs if weight.grad is not None]:
        torch._foreach_copy_(*zip(*found, strict=True))
    distributed.all_reduce(flat.div_(distributed.get_world_size()))
    for slot, weight in pairs:
        weight.grad = slot
