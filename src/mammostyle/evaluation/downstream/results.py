"""What `downstream.json` holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import stdev
from typing import Any

from mammostyle.atomic import write_text
from mammostyle.evaluation.downstream.auc import auc_interval, mean_of
from mammostyle.evaluation.intervals import Estimate, interval
from mammostyle.evaluation.scorecard import Score

FORMAT = 1
BASELINE = "source_only"


@dataclass(frozen=True)
class ArmResult:
    """One arm's AUC on the target's test patients."""

    auc: Score
    """The mean over seeds, with its interval over test patients."""
    by_seed: list[float]
    seed_sd: float | None
    gain: Score | None
    """`auc` less that of `source_only`, paired by patient; None for that arm itself."""

    @classmethod
    def of(cls, seeds: Sequence[Estimate], baseline: Sequence[Estimate] | None) -> "ArmResult":
        """Summarise an AUC for each seed, against the baseline arm's if given."""
        values = [each.value for each in seeds]
        return cls(
            auc_interval(mean_of(seeds)),
            values,
            stdev(values) if len(values) > 1 else None,
            interval(mean_of(seeds) - mean_of(baseline)) if baseline else None,
        )


@dataclass(frozen=True)
class DownstreamResults:
    """Every arm's result, with the trial's settings."""

    settings: dict[str, Any]
    arms: dict[str, ArmResult]
    cues: dict[str, Score]
    """The AUC of numbers that need no classifier, on the same test cases."""
    warnings: list[str]
    unidentified: int = 0
    """The number of training and test images whose patient is unknown."""

    def save(self, path: Path) -> None:
        """Write as JSON."""
        content = {"format": FORMAT, **asdict(self)}
        write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")
