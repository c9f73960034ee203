"""The Fréchet distance without each patient in turn, from one singular value decomposition.

With covariances AᵀA and BᵀB, the distance needs the sum of the singular values s of ABᵀ. Removing
a patient's m rows changes diag(s²) to diag(s²) − WᵀW, where W has m rows. Since
∫₀^∞ log((a² + t²) / (b² + t²)) dt = π (a − b), the sum then changes by

    1/π ∫₀^∞ log det(I − W diag(1 / (s² + t²)) Wᵀ) dt,

which takes only m × m determinants. Unlike a derivative, it holds for singular covariances too.
"""

import math

import torch
from torch import Tensor

from mammostyle.metrics.fid import covariance_root

# The trapezoidal rule in log(t / s₁). Its relative error is about exp(−π² / STEP).
STEP = 0.7
NODES = torch.exp(STEP * torch.arange(-19, 7, dtype=torch.float64))
# Beyond the last node the integrand is −|W|² / t², so the rest of the rule is a geometric series.
BEYOND = 1 / (float(NODES[-1]) * math.expm1(STEP))


def frechet_without_each(
    x: Tensor, y: Tensor, people_x: Tensor, people_y: Tensor
) -> tuple[Tensor, Tensor]:
    """The distances without each patient of `x` [N, D], and without each of `y` [M, D].

    The features are float64, and the patients of each set are numbered from 0.
    """
    a, b = covariance_root(x), covariance_root(y)
    left, singular, right = torch.linalg.svd(a @ b.T, full_matrices=False)
    return (
        _without_each(x, people_x, y, right @ b, singular),
        _without_each(y, people_y, x, left.T @ a, singular),
    )


def _without_each(
    rows: Tensor, people: Tensor, other: Tensor, basis: Tensor, singular: Tensor
) -> Tensor:
    """`basis` is the other set's covariance root, turned to the singular vectors."""
    count, mean = len(rows), rows.mean(dim=0)
    centred, offset = rows - mean, mean - other.mean(dim=0)
    projected = centred @ basis.T / math.sqrt(count - 1)
    scatter, other_trace = centred.square().sum(), other.var(dim=0).sum()
    distances = []
    for own in people.argsort(stable=True).split(people.bincount().tolist()):
        kept = count - len(own)
        # The others' mean moves too, which costs the scatter as much as this shift of the rows.
        shift = math.sqrt(count / kept) - 1
        removed, w = (part + shift * part.mean(dim=0) for part in (centred[own], projected[own]))
        distances.append(
            (offset - centred[own].sum(dim=0) / kept).square().sum()
            + (scatter - removed.square().sum()) / (kept - 1)
            + other_trace
            - 2 * _remaining_sum(singular, w) * math.sqrt((count - 1) / (kept - 1))
        )
    return torch.stack(distances)


def _remaining_sum(singular: Tensor, w: Tensor) -> Tensor:
    """tr √(diag(s²) − WᵀW)."""
    largest = singular[0]
    if largest == 0:
        return largest
    if len(w) > len(singular) / 5:  # So many rows that starting afresh is quicker.
        squares: Tensor = torch.linalg.eigvalsh(singular.square().diag() - w.T @ w)
        return squares.clamp(min=0).sqrt().sum()
    w = w / largest
    weights = 1 / ((singular / largest).square() + NODES[:, None].square())
    matrices = torch.eye(len(w), dtype=w.dtype) - (w * weights[:, None]) @ w.T
    integral: Tensor = NODES @ torch.linalg.slogdet(matrices).logabsdet - BEYOND * w.square().sum()
    return singular.sum() + largest * integral * STEP / math.pi
