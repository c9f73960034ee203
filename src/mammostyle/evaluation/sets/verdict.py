"""Pass, fail or inconclusive on mode collapse and on copies of training images."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from mammostyle.evaluation.findings import Check, Finding, Outcome, decide, worst
from mammostyle.evaluation.scorecard import Arms, Score
from mammostyle.settings import Fraction


@dataclass(frozen=True)
class SetSettings:
    """The `sets` keys. The thresholds are our own choices, meant to catch gross faults."""

    per_arm: bool = False
    max_variety_lost: Fraction = 0.5
    max_twin_share: Fraction = 0.2
    copy_likeness: Fraction = 0.75


def judge_variety(arms: Arms, undefined: Mapping[str, str], limits: SetSettings) -> Finding:
    """The finding on mode collapse, from the variety lost and the share of near twins."""

    def check(name: str, meaning: str, threshold: float) -> Check:
        score = arms["translated"][name]
        outcome, reason = decide(score, "at most", threshold)
        reason = undefined.get(name, reason)
        return Check(name, meaning, score, "at most", threshold, outcome, reason)

    lost = check(
        "variety_lost", "Share of the target's variety that is lost", limits.max_variety_lost
    )
    twins = check("twin_share", "Share of images that have a near twin", limits.max_twin_share)
    if twins.outcome == "fail" and (arms["target"]["twin_share"].value or 0) > twins.threshold:
        reason = "The target's own images miss the threshold too."
        twins = replace(twins, outcome="inconclusive", reason=reason)
    checks = [lost, twins]
    outcome = worst(each.outcome for each in checks)
    faults = {
        "the images are far more alike than real ones": lost,
        "the same images recur": twins,
    }
    failed = " and ".join(fault for fault, each in faults.items() if each.outcome == "fail")
    summaries = {
        "pass": "The images neither recur nor look much more alike than real ones.",
        "inconclusive": " ".join(dict.fromkeys(c.reason for c in checks if c.outcome == outcome)),
        "fail": f"Mode collapse: {failed}.",
    }
    return Finding(outcome, summaries[outcome], checks)


def judge_privacy(share: Score, count: int, searched: str, doubt: str | None) -> Finding:
    """The finding on copies. All `count` images are searched for, so one copy is a failure.

    `doubt` is why finding none among the `searched` images would settle nothing.
    """
    outcome: Outcome = "inconclusive" if doubt else "pass"
    reason = f"No image is a near copy of a {searched} image."
    if share.value:
        copies = round(share.value * count)
        subject = "1 image copies" if copies == 1 else f"{copies:,} images copy"
        outcome, reason = "fail", f"{subject} a {searched} image. Treat the set as patient data."
    elif doubt:
        reason = doubt if share.value is None else f"No copy was found. {doubt}"
    meaning = f"Share of images that nearly copy a {searched} image"
    return Finding(
        outcome, reason, [Check("copy_share", meaning, share, "at most", 0, outcome, reason)]
    )
