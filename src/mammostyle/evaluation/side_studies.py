"""The paper's two side studies: KID against its subset size, and FID against precision."""

from collections.abc import Iterable
from time import perf_counter
from typing import Any, get_args

from torch import Tensor

from mammostyle.metrics.fid import Precision, frechet_distance
from mammostyle.metrics.kid import subset_estimates


def kid_by_subset_size(
    features: Tensor, target: Tensor, sizes: Iterable[int]
) -> list[dict[str, Any]]:
    """`subset_size`, `mean`, `std` and `seconds`, for each size that both sets can fill."""
    rows = []
    for size in sizes:
        if size <= min(len(features), len(target)):
            start = perf_counter()
            mean, std = subset_estimates(features, target, subset_size=size)
            seconds = perf_counter() - start
            rows.append({"subset_size": size, "mean": mean, "std": std, "seconds": seconds})
    return rows


def fid_by_precision(features: Tensor, target: Tensor) -> list[dict[str, Any]]:
    """`precision`, `value` and `seconds` of the algebra, in float64 and in float32."""
    rows = []
    for precision in get_args(Precision):
        start = perf_counter()
        value = frechet_distance(features, target, precision=precision)
        rows.append({"precision": precision, "value": value, "seconds": perf_counter() - start})
    return rows
