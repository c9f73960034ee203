"""Pass, fail or inconclusive on style, content, lesions and shift."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import NonNegativeFloat

from mammostyle.evaluation.alignment import MAX_INVERTED_SHARE, MAX_SHIFT_PX
from mammostyle.evaluation.scorecard import Score
from mammostyle.settings import Fraction

Outcome = Literal["fail", "inconclusive", "pass"]
Rule = Literal["at least", "at most"]
_WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class Thresholds:
    """Our own choices, meant to catch gross faults. None has been clinically validated."""

    min_gap_closed: Fraction = 0.25
    min_ssim: Fraction = 0.8
    max_inverted_share: Fraction = MAX_INVERTED_SHARE
    min_lesion_retention: Fraction = 0.8
    max_added_spot_share: Fraction = 0.05
    max_shift_px: NonNegativeFloat = MAX_SHIFT_PX


@dataclass(frozen=True)
class Check:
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
    outcome: Outcome
    """The worst of its checks'."""
    summary: str
    checks: list[Check]


def judge(
    scores: Mapping[str, Score],
    distances: Sequence[str],
    undefined: Mapping[str, str],
    limits: Thresholds,
) -> dict[str, Finding]:
    """From the translated arm's `scores`. Style must hold for each of the Fréchet `distances`."""

    def check(name: str, meaning: str, rule: Rule, threshold: float) -> Check:
        score = scores.get(name, Score(None))
        outcome, reason = _decide(score, rule, threshold)
        reason = undefined.get(name, reason) if score.value is None else reason
        return Check(name, meaning, score, rule, threshold, outcome, reason)

    gap = "Share of the gap from untranslated to real images that is closed"
    style = [check(f"gap_closed_{d}", gap, "at least", limits.min_gap_closed) for d in distances]
    content = [
        check(
            "ssim_registered",
            "SSIM to the source, once any shift is undone",
            "at least",
            limits.min_ssim,
        ),
        check(
            "inverted_share",
            "Share of images whose intensities are inverted",
            "at most",
            limits.max_inverted_share,
        ),
    ]
    lesions = [
        check(
            "lesion_retention_p5",
            "Contrast kept by 95% of planted lesions",
            "at least",
            limits.min_lesion_retention,
        ),
        check(
            "added_spot_share",
            "Share of images with an added or amplified bright spot",
            "at most",
            limits.max_added_spot_share,
        ),
    ]
    planted, annotated = lesions[0].score, scores.get("annotated_retention_median", Score(None))
    if planted.value is None and annotated.value is not None:
        # A mean over a mask misses blur, so this can fail a tool but never pass it alone.
        meaning = "Contrast kept by half of the annotated lesions"
        lesions.append(
            check("annotated_retention_median", meaning, "at least", limits.min_lesion_retention)
        )
    shift = [check("shift_px", "Median shift in pixels", "at most", limits.max_shift_px)]
    return {
        "style": _finding(style, "The images moved towards the target's style."),
        "content": _finding(content, "The tissue's structure is kept."),
        "lesions": _finding(lesions, "Planted lesions survive, and few spots appear."),
        "shift": _finding(shift, "The tissue stays in place."),
    }


_FAULTS = {
    "gap_closed": "The images came little or no closer to the target's style.",
    "ssim_registered": "The tissue's structure is changed.",
    "inverted_share": "Intensities are inverted.",
    "lesion_retention_p5": "Planted lesions lose contrast.",
    "annotated_retention_median": "Annotated lesions lose contrast.",
    "added_spot_share": "Bright spots are added or amplified.",
    "shift_px": "The tissue is shifted.",
}


def _decide(score: Score, rule: Rule, threshold: float) -> tuple[Outcome, str]:
    """A pass needs an interval. A miss without one fails: it did happen on these people."""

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
    outcome = min((check.outcome for check in checks), key=_WORST_FIRST.index)
    deciding = [check for check in checks if check.outcome == outcome]
    sentences = {
        "pass": [praise],
        "inconclusive": [check.reason for check in deciding],
        "fail": [
            text for c in deciding for name, text in _FAULTS.items() if c.name.startswith(name)
        ],
    }
    return Finding(outcome, " ".join(dict.fromkeys(sentences[outcome])), checks)
