"""What the jobs of speed.py share: a fair race, a check of agreement, and a row of results."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Row:
    job: str
    ours: float
    """Seconds."""
    baseline: float | None
    """Seconds, or None where the target is not a ratio."""
    result: str
    target: str
    met: bool | None
    """None where this device has no target."""
    note: str = ""


def speed_up(job: str, baseline: float, ours: float, target: float | None, note: str = "") -> Row:
    ratio = baseline / ours
    wanted, met = ("", None) if target is None else (f"{target:g}×", ratio >= target)
    return Row(job, ours, baseline, f"{ratio:.2f}×", wanted, met, note)


def within(job: str, seconds: float, limit: float, note: str = "") -> Row:
    return Row(job, seconds, None, "", f"under {limit:g} s", seconds < limit, note)


def seconds(work: Callable[[], object]) -> float:
    """Wall time, including whatever `work` leaves queued on a GPU."""
    _finish_queued_work()
    start = time.perf_counter()
    work()
    _finish_queued_work()
    return time.perf_counter() - start


def race(*runners: Callable[[], object], rounds: int) -> list[float]:
    """Each one's median seconds. They take turns, so that a busy spell slows all alike.

    Nothing is warmed up here: the call that checks their agreement does that.
    """
    times = [[seconds(runner) for runner in runners] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def agree(what: str, error: float, tolerance: float) -> str:
    """Stop unless a job gives its baseline's result. Returns a note for its row."""
    if not error <= tolerance:
        raise AssertionError(f"{what} differ from the baseline's by {error:.2g} > {tolerance:g}")
    return f"{what} within {error:.1g}"


def _finish_queued_work() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
