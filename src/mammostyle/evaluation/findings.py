"""Checks against thresholds, and the findings that they add up to."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mammostyle.evaluation.intervals import MIN_PEOPLE
from mammostyle.evaluation.scorecard import Score

Outcome = Literal["fail", "inconclusive", "pass"]
Rule = Literal["at least", "at most"]
WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class Check:
    """One score, held against its threshold."""

    name: str
    """The score of the translated arm that is checked."""
    meaning: str
    score: Score
    rule: Rule
    threshold: float
    outcome: Outcome
    reason: str

    def patients_needed(self, people: int) -> int | None:
        """How many would settle it, if the value stayed. None if no number would."""
        score = self.score
        if score.value is None or score.value == self.threshold:
            return None
        if score.low is None or score.high is None:
            return MIN_PEOPLE if people < MIN_PEOPLE else 2 * people
        if not score.low <= self.threshold <= score.high:
            return None
        end = score.high if score.value < self.threshold else score.low
        # An interval narrows as the root of the number of patients.
        return max(
            people + 1,
            math.ceil(people * ((end - score.value) / (self.threshold - score.value)) ** 2),
        )


@dataclass(frozen=True)
class Finding:
    """The outcome on one topic, such as content, with the checks behind it."""

    outcome: Outcome
    """The worst of its checks'."""
    summary: str
    checks: list[Check]
    patients_needed: int | None = None
    """If it is inconclusive for want of patients: about how many would settle it."""


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """A fail outranks an inconclusive outcome, and that a pass."""
    return min(outcomes, key=WORST_FIRST.index)


def meets(value: float, rule: Rule, threshold: float) -> bool:
    """Whether `value` is on the right side."""
    return value >= threshold if rule == "at least" else value <= threshold


def decide(score: Score, rule: Rule, threshold: float) -> tuple[Outcome, str]:
    """A check's outcome and reason. A pass needs an interval; a miss without one still fails."""
    if score.value is None:
        return "inconclusive", "It is undefined for these images."
    if score.low is None or score.high is None:
        if meets(score.value, rule, threshold):
            return "inconclusive", "The threshold is met, but on too few people for an interval."
        return "fail", "The threshold is missed, on too few people for an interval."
    met = [meets(end, rule, threshold) for end in (score.low, score.high)]
    if all(met):
        return "pass", "The whole interval meets the threshold."
    if any(met):
        return "inconclusive", "The interval lies on both sides of the threshold."
    return "fail", "The whole interval misses the threshold."


def without_passes(verdict: Mapping[str, Finding]) -> dict[str, Finding]:
    """Withdraw the passes, for unknown patients. That can only flatter, so a failure stands."""
    reason = "The threshold is met, but without patient ids the scores may flatter."

    def doubted(finding: Finding) -> Finding:
        checks = [
            replace(check, outcome="inconclusive", reason=reason)
            if check.outcome == "pass"
            else check
            for check in finding.checks
        ]
        if finding.outcome == "pass":
            return Finding("inconclusive", reason, checks)
        return replace(finding, checks=checks)

    return {topic: doubted(finding) for topic, finding in verdict.items()}
