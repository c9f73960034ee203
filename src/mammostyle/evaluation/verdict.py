"""Pass, fail or inconclusive on style, content, lesions and shift."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import NonNegativeFloat

from mammostyle.evaluation.scorecard import Score
from mammostyle.inference.alignment import MAX_INVERTED_SHARE, MAX_SHIFT_PX
from mammostyle.settings import Fraction

Outcome = Literal["fail", "inconclusive", "pass"]
Rule = Literal["at least", "at most"]
WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class Thresholds:
    """The verdict's limits: our own choices, to catch gross faults, not clinically validated."""

    min_gap_closed: Fraction = 0.25
    min_ssim: Fraction = 0.8
    min_ssim_p5: Fraction = 0.4
    max_inverted_share: Fraction = MAX_INVERTED_SHARE
    min_lesion_retention: Fraction = 0.8
    max_added_spot_share: Fraction = 0.05
    max_shift_px: NonNegativeFloat = MAX_SHIFT_PX
    max_shift_px_p95: NonNegativeFloat = 1.5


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


@dataclass(frozen=True)
class Finding:
    """The outcome on one topic, such as content, with the checks behind it."""

    outcome: Outcome
    """The worst of its checks'."""
    summary: str
    checks: list[Check]


# By score: the key of its threshold, what it measures, and what a miss means.
_CRITERIA = {
    "gap_closed": (
        "min_gap_closed",
        "Share of the gap from untranslated to real images that is closed",
        "The images came little or no closer to the target's style.",
    ),
    "ssim_registered": (
        "min_ssim",
        "SSIM to the source, once any shift is undone",
        "The tissue's structure is changed.",
    ),
    "ssim_registered_p5": (
        "min_ssim_p5",
        "The same SSIM, as reached by 95% of images",
        "Some images bear little likeness to their source.",
    ),
    "inverted_share": (
        "max_inverted_share",
        "Share of images whose intensities are inverted",
        "Intensities are inverted.",
    ),
    "lesion_retention_p5": (
        "min_lesion_retention",
        "Contrast kept by 95% of planted lesions",
        "Planted lesions lose contrast.",
    ),
    "annotated_retention_median": (
        "min_lesion_retention",
        "Contrast kept by half of the annotated lesions",
        "Annotated lesions lose contrast.",
    ),
    "added_spot_share": (
        "max_added_spot_share",
        "Share of images with an added or amplified bright spot",
        "Bright spots are added or amplified.",
    ),
    "shift_px": ("max_shift_px", "Median shift in pixels", "The tissue is shifted."),
    "shift_px_p95": (
        "max_shift_px_p95",
        "Shift that 95% of images stay within",
        "The tissue is shifted.",
    ),
}


def judge(
    scores: Mapping[str, Score],
    distances: Sequence[str],
    undefined: Mapping[str, str],
    limits: Thresholds,
) -> dict[str, Finding]:
    """The verdict on the translated arm's `scores`. Style must hold for each of the `distances`."""

    def check(name: str) -> Check:
        key, meaning, _ = _criterion(name)
        rule: Rule = "at least" if key.startswith("min_") else "at most"
        score, threshold = scores.get(name, Score(None)), getattr(limits, key)
        outcome, reason = decide(score, rule, threshold)
        reason = undefined.get(name, reason) if score.value is None else reason
        return Check(name, meaning, score, rule, threshold, outcome, reason)

    style = [check(f"gap_closed_{distance}") for distance in distances]
    content = [check(name) for name in ("ssim_registered", "ssim_registered_p5", "inverted_share")]
    lesions = [check("lesion_retention_p5"), check("added_spot_share")]
    annotated = check("annotated_retention_median")
    if lesions[0].score.value is None and annotated.score.value is not None:
        # A mean over a mask misses blur, so this can fail a tool but never pass it alone.
        lesions.append(annotated)
    return {
        "style": _finding(style, "The images moved towards the target's style."),
        "content": _finding(content, "The tissue's structure is kept."),
        "lesions": _finding(lesions, "Planted lesions survive, and few spots appear."),
        "shift": _finding([check("shift_px"), check("shift_px_p95")], "The tissue stays in place."),
    }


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


def _criterion(name: str) -> tuple[str, str, str]:
    return _CRITERIA["gap_closed" if name.startswith("gap_closed") else name]


def decide(score: Score, rule: Rule, threshold: float) -> tuple[Outcome, str]:
    """A check's outcome and reason. A pass needs an interval; a miss without one still fails."""

    def meets(value: float) -> bool:
        return value >= threshold if rule == "at least" else value <= threshold

    if score.value is None:
        return "inconclusive", "It is undefined for these images."
    if score.low is None or score.high is None:
        if meets(score.value):
            return "inconclusive", "The threshold is met, but on too few people for an interval."
        return "fail", "The threshold is missed, on too few people for an interval."
    if meets(score.low) and meets(score.high):
        return "pass", "The whole interval meets the threshold."
    if meets(score.low) or meets(score.high):
        return "inconclusive", "The interval lies on both sides of the threshold."
    return "fail", "The whole interval misses the threshold."


def _finding(checks: list[Check], praise: str) -> Finding:
    if not checks:
        return Finding("inconclusive", "No target or no encoder was given.", checks)
    outcome = min((check.outcome for check in checks), key=WORST_FIRST.index)
    deciding = [check for check in checks if check.outcome == outcome]
    sentences = {
        "pass": [praise],
        "inconclusive": [check.reason for check in deciding],
        "fail": [_criterion(check.name)[2] for check in deciding],
    }
    return Finding(outcome, " ".join(dict.fromkeys(sentences[outcome])), checks)
