"""Telling early that a study's trial is hopeless, by the median of the finished ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from mammostyle.training.metrics_table import read_rows

Curve = Sequence[tuple[int, float]]
"""The step and the objective of each validation."""

_FEWEST_PEERS = 4
_WARM_UP = 0.25  # Of a trial's validations.


@dataclass(frozen=True)
class Lag:
    """By `step`, a trial's `best` objective was worse than the `median` of its peers' best."""

    step: int
    best: float
    median: float

    def __str__(self) -> str:
        return (
            f"by step {self.step} its best objective was {self.best:.4g}, and the median of the "
            f"finished trials' was {self.median:.4g}"
        )


def read_curve(folder: Path) -> Curve:
    """Of the run in `folder`, which may still be training."""
    key, rows = "validation/objective", read_rows(folder / "metrics.csv")
    return [(int(row["step"]), float(row[key])) for row in rows if key in row]


def find_lag(curve: Curve, finished: Sequence[Curve]) -> Lag | None:
    """Judge the latest validation of `curve`. Its peers validated at the same steps, and later."""
    steps, count = [step for step, _ in curve], len(curve)
    peers = [
        min(value for _, value in each[:count])
        for each in finished
        if _WARM_UP * len(each) <= count < len(each) and [step for step, _ in each[:count]] == steps
    ]
    if len(peers) < _FEWEST_PEERS:
        return None
    lag = Lag(steps[-1], min(value for _, value in curve), median(peers))
    return lag if lag.best > lag.median else None
