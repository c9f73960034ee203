"""Which remedy the trial speaks for, or how many more patients it would need."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from scipy.special import stdtrit

from mammostyle.evaluation.downstream.measures import Measured
from mammostyle.evaluation.intervals import Estimate, interval

BASELINE, CEILING, WIDE = "source_only", "target", "wide_augmented"
DECISIVE = ("balanced_accuracy", "auc")
WORTHWHILE = 0.02
"""The least gain that a trial should be able to find."""
_FALSE_ADVICE, _POWER = 0.05, 0.8

Arms = Mapping[str, Mapping[str, Measured]]


@dataclass(frozen=True)
class Advice:
    """What to do about the target.

    Attributes:
        outcome: `use` the remedy; `none` gains enough to matter; the data leave it `open`; or
            there are too `few` patients or seeds for an interval.
        remedy: The arm that leads in `measure`.
        rivals: Other remedies that cannot be told from it, the nearest first.
        growth: By what factor both sites' patients must grow to decide: an open gain, or else
            the lead over the nearest rival.
    """

    outcome: Literal["use", "none", "open", "few"]
    remedy: str | None = None
    measure: str = DECISIVE[0]
    rivals: list[str] = field(default_factory=list)
    growth: float | None = None


def advise(arms: Arms) -> Advice:
    """Name a remedy whose gain holds although several were tried, and that shows no harm."""
    remedies = [name for name in arms if name not in (BASELINE, CEILING)]
    paired = {(r, m): arms[r][m] - arms[BASELINE][m] for r in remedies for m in DECISIVE}
    if not all(each.tested.freedom and each.trained.freedom for each in paired.values()):
        return Advice("few")
    gains = {key: each.estimate for key, each in paired.items()}
    tail = _FALSE_ADVICE / len(gains)  # Bonferroni.
    harmful = {remedy for (remedy, _), gain in gains.items() if (interval(gain).high or 0) < 0}
    safe = [remedy for remedy in remedies if remedy not in harmful]
    for measure in DECISIVE:
        if shown := [remedy for remedy in safe if _exceeds(gains[remedy, measure], tail)]:
            best = max(shown, key=lambda remedy: gains[remedy, measure].value)
            leads = {r: (arms[best][measure] - arms[r][measure]).estimate for r in safe}
            close = [r for r in safe if r != best and not _exceeds(leads[r], 0.025)]
            rivals = sorted(close, key=lambda rival: leads[rival].value)
            growth = _growth(leads[rivals[0]], 0.025) if rivals else None
            return Advice("use", best, measure, rivals, growth)
    hopeful = [key for key in gains if (interval(gains[key]).high or 0) >= WORTHWHILE]
    if not (hopeful := [key for key in hopeful if key[0] in safe]):
        return Advice("none")
    best, measure = max(hopeful, key=lambda key: gains[key].value)
    return Advice("open", best, measure, growth=_growth(gains[best, measure], tail))


def _exceeds(gain: Estimate, tail: float) -> bool:
    return bool(gain.value > stdtrit(gain.freedom, 1 - tail) * gain.standard_error)


def _growth(gain: Estimate, tail: float) -> float:
    """For an 80% chance of showing the gain seen, or a worthwhile one. Errors fall as 1/√n."""
    errors = stdtrit(gain.freedom, 1 - tail) + stdtrit(gain.freedom, _POWER)
    return max(1.0, math.pow(errors * gain.standard_error / max(gain.value, WORTHWHILE), 2))
