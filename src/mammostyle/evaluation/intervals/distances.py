"""Distances between two samples of features, each of which adds its own error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import torch
from torch import Tensor
from torchmetrics.image.kid import poly_kernel

from mammostyle.errors import UserError
from mammostyle.evaluation.intervals.estimate import Estimate, combine, enough, jackknife, numbered
from mammostyle.evaluation.intervals.frechet_updates import frechet_without_each
from mammostyle.metrics.clip_mmd import clip_kernel
from mammostyle.metrics.features import checked_sets
from mammostyle.metrics.fid import Precision, frechet_distance
from mammostyle.metrics.kid import BLOCK_ROWS

Kernel = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Sample:
    """Features [N, D], and the patient whom each row shows."""

    features: Tensor
    people: Sequence[str]

    def __post_init__(self) -> None:
        if len(self.features) != len(self.people):
            raise UserError(
                f"There are {len(self.features)} rows of features and {len(self.people)} names of "
                "people. Give one name for each row."
            )


def frechet_estimate(
    sample: Sample, target: Sample, *, precision: Precision = "float64"
) -> Estimate:
    """`frechet_distance`, as an estimate of its mean over samples of this size."""
    value = frechet_distance(sample.features, target.features, precision=precision)
    if not enough(sample.people, target.people):
        return Estimate(value)
    without = frechet_without_each(
        *checked_sets(sample.features, target.features), _numbers(sample), _numbers(target)
    )
    return replace(_from_both(value, sample, target, without), least=0.0)


def kernel_estimate(sample: Sample, target: Sample) -> Estimate:
    """KID's squared MMD over all pairs of images of different patients.

    Two patches of one patient are alike, and counting such pairs would inflate the distance. The
    value is undefined if a sample shows only one patient.
    """
    return _squared_mmd(poly_kernel, sample, target, same_person=False)


def clip_mmd_estimate(sample: Sample, target: Sample) -> Estimate:
    """`clip_mmd`, as an estimate of its mean over samples of this size."""
    estimate = _squared_mmd(clip_kernel, sample, target, same_person=True)
    return replace(estimate, value=max(0.0, estimate.value), least=0.0)


def _squared_mmd(kernel: Kernel, sample: Sample, target: Sample, *, same_person: bool) -> Estimate:
    x, y = checked_sets(sample.features, target.features)
    everyone = torch.tensor(numbered([*sample.people, *target.people]))
    who_x, who_y = everyone.split([len(x), len(y)])

    def totals(a: Tensor, who_a: Tensor, b: Tensor, who_b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(Kernel sum, pair count) by row, by column, and by row over its own patient's pairs."""
        rows, columns, own = (a.new_zeros(2, len(each)) for each in (a, b, a))
        for i, j in product(_blocks(len(a)), _blocks(len(b))):
            same = who_a[i, None] == who_b[j]
            counted = ~same | same_person
            pairs = torch.stack([kernel(a[i], b[j]) * counted, counted])
            rows[:, i] += pairs.sum(dim=2)
            columns[:, j] += pairs.sum(dim=1)
            if same_person:
                own[:, i] += (pairs * same).sum(dim=2)
        return rows, columns, own

    value, without = 0.0, []
    across_x, across_y, _ = totals(x, who_x, y, who_y)
    for side, rows, who, across in [(sample, x, who_x, across_x), (target, y, who_y, across_y)]:
        within, _, own = totals(rows, who, rows, who)
        value += float(_mean(within.sum(dim=1)) - _mean(across.sum(dim=1)))
        # A patient takes away their rows and their columns, which overlap in their own pairs.
        without.append(
            _mean(_remainder(within, 2 * within - own, _numbers(side)))
            - 2 * _mean(_remainder(across, across, _numbers(side)))
        )
    if not enough(sample.people, target.people):
        return Estimate(value)
    return _from_both(value, sample, target, without)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, count, BLOCK_ROWS)]


def _mean(totals: Tensor) -> Tensor:
    return totals[0] / totals[1]


def _remainder(totals: Tensor, losses: Tensor, person: Tensor) -> Tensor:
    """[2, patients]: the sum of `totals` [2, N], less each patient's `losses` [2, N]."""
    lost = torch.stack([person.bincount(weights=loss) for loss in losses])
    return totals.sum(dim=1, keepdim=True) - lost


def _numbers(sample: Sample) -> Tensor:
    return torch.tensor(numbered(sample.people))


def _from_both(value: float, sample: Sample, target: Sample, without: Sequence[Tensor]) -> Estimate:
    sides = zip([sample, target], without, strict=True)
    return combine(value, [(1, jackknife(value, s.people, rest.numpy())) for s, rest in sides])
