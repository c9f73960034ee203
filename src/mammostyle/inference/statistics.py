"""One set of normalisation statistics for all the tiles of an image.

Instance and group normalisation measure whatever they are shown, so tiles that overlap would
disagree about the pixels they share.
"""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from mammostyle.translator import Translator

_PerChannel = (
    nn.InstanceNorm1d | nn.InstanceNorm2d | nn.BatchNorm1d | nn.BatchNorm2d | nn.SyncBatchNorm
)


class _SharedNorm(nn.Module):
    """Stands in for a norm: measures a whole batch while `gathering`, then repeats that."""

    def __init__(self, norm: nn.GroupNorm | _PerChannel) -> None:
        super().__init__()
        self.norm = norm
        self.gathering = True
        # A diffusion model runs each layer once a step, and each step has its own statistics.
        self.calls: deque[tuple[Tensor, Tensor]] = deque()

    def forward(self, features: Tensor) -> Tensor:
        gain, offset = self._measure(features) if self.gathering else self.calls.popleft()
        self.calls.append((gain, offset))
        return offset.addcmul(gain, features)

    def _measure(self, features: Tensor) -> tuple[Tensor, Tensor]:
        groups = features.unflatten(1, (getattr(self.norm, "num_groups", features.shape[1]), -1))
        variance, mean = torch.var_mean(groups, dim=(0, *range(2, groups.ndim)), correction=0)
        gain = (variance + self.norm.eps).rsqrt().repeat_interleave(groups.shape[2])
        offset = -mean.repeat_interleave(groups.shape[2]) * gain
        if self.norm.weight is not None:
            gain, offset = gain * self.norm.weight, offset * self.norm.weight
        if self.norm.bias is not None:
            offset = offset + self.norm.bias
        shape = (-1, *[1] * (features.ndim - 2))
        return gain.view(shape), offset.view(shape)


def freeze_statistics(
    translator: Translator, patches: Tensor, origins: Sequence[tuple[int, int]], seed: int
) -> Translator:
    """A translator that normalises everything as `patches`, `[N, 1, P, P]`, are when pooled.

    The patches pass as one batch, so that each layer is measured behind layers that already use
    the pooled statistics. The weights are shared with `translator`, which is left as it was.
    """
    if not isinstance(translator, nn.Module):
        return translator
    norms = [
        _SharedNorm(each)
        for each in translator.modules()
        # A layer with running statistics already treats all tiles alike.
        if isinstance(each, nn.GroupNorm | _PerChannel)
        and not getattr(each, "track_running_stats", False)
    ]
    if not norms:
        return translator
    # deepcopy takes what its memo holds in place of a copy.
    memo: dict[int, Any] = {id(t): t for t in (*translator.parameters(), *translator.buffers())}
    frozen = deepcopy(translator, memo | {id(each.norm): each for each in norms})
    frozen(patches, seeds=[seed] * len(patches), origins=origins)
    for each in norms:
        each.gathering = False
    return frozen
