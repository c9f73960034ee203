"""What `downstream.json` holds."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import stdev
from typing import Any

from mammostyle.atomic import write_text
from mammostyle.evaluation.downstream.advice import BASELINE, DECISIVE, WIDE, Advice, advise
from mammostyle.evaluation.downstream.cases import Truth
from mammostyle.evaluation.downstream.measures import auc_estimate, measure, share_interval
from mammostyle.evaluation.downstream.predictions import Predictions
from mammostyle.evaluation.intervals import interval
from mammostyle.evaluation.scorecard import Score

FORMAT = 2


@dataclass(frozen=True)
class ArmResult:
    """One arm on the target's test patients. Format 1 has only the first four fields."""

    auc: Score
    by_seed: list[float]
    seed_sd: float | None
    gain: Score | None
    """`auc` less that of `source_only`, paired by patient; None for that arm itself."""
    at_threshold: dict[str, Score] = field(default_factory=dict)
    """Sensitivity, specificity, balanced accuracy, calibration in the large, and Brier score."""
    balanced_accuracy_gain: Score | None = None
    over_wide: dict[str, Score] = field(default_factory=dict)
    """AUC and balanced accuracy less those of `wide_augmented`."""

    def gain_in(self, name: str) -> Score | None:
        """The gain in `auc` or in `balanced_accuracy`."""
        return self.gain if name == "auc" else self.balanced_accuracy_gain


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
    advice: Advice | None = None
    """None in format 1."""

    def save(self, path: Path) -> None:
        """Write as JSON."""
        content = {"format": FORMAT, **asdict(self)}
        write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def summarise(
    predictions: Mapping[str, Predictions], truth: Truth
) -> tuple[dict[str, ArmResult], Advice]:
    """Each arm's measures and gains, and what follows from them."""
    measured = {name: measure(each, truth) for name, each in predictions.items()}

    def over(name: str, other: str) -> dict[str, Score]:
        if name == other or other not in measured:
            return {}
        return {m: interval((measured[name][m] - measured[other][m]).estimate) for m in DECISIVE}

    arms = {}
    for name, own in predictions.items():
        levels = {
            key: (interval if key == "calibration" else share_interval)(each.estimate)
            for key, each in measured[name].items()
        }
        aucs = [auc_estimate(row, truth.positive, ()).value for row in own.margins[: own.seeds]]
        gains = over(name, BASELINE)
        arms[name] = ArmResult(
            auc=levels.pop("auc"),
            by_seed=aucs,
            seed_sd=stdev(aucs) if len(aucs) > 1 else None,
            gain=gains.get("auc"),
            at_threshold=levels,
            balanced_accuracy_gain=gains.get("balanced_accuracy"),
            over_wide=over(name, WIDE),
        )
    return arms, advise(measured)


def cue_warnings(cues: Mapping[str, Score], baseline: Score) -> list[str]:
    """For each cue whose AUC, either way round, reaches the classifier's interval."""
    least = baseline.low or baseline.value or 0
    if least <= 0.5:
        return ["The source-only classifier is not shown to beat chance on the target."]
    return [
        f"{name.replace('_', ' ').capitalize()} alone has an AUC of {cue.value:.3f}, which rivals "
        "the source-only classifier, so the arms may differ only in how they use that short cut."
        for name, cue in cues.items()
        if cue.value is not None and max(cue.value, 1 - cue.value) >= least
    ]
