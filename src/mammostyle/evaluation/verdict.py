"""The verdict on style, content, lesions and shift. See docs/explanation/verdict.md."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from mammostyle.evaluation.fidelity.appearance import TRAITS
from mammostyle.evaluation.findings import Check, Finding, Rule, decide, meets, worst
from mammostyle.evaluation.intervals import MIN_PEOPLE
from mammostyle.evaluation.resemblance import Difference, ratios, traits_closed
from mammostyle.evaluation.scorecard import Score
from mammostyle.inference.alignment import MAX_SHIFT_PX
from mammostyle.settings import Fraction

_Factor = Annotated[float, Field(gt=1)]


@dataclass(frozen=True)
class Thresholds:
    """The verdict's limits. They were set on simulated changes, with no clinical validation."""

    max_style_ratio: _Factor = 1.5
    max_brightness_gap: PositiveFloat = 0.15
    min_gap_closed: Fraction = 0.25
    max_unexplained: PositiveFloat = 5
    max_unexplained_anywhere: PositiveFloat = 10
    max_periodic_peak: PositiveFloat = 5
    max_invented_texture: PositiveFloat = 0.08
    min_detail_kept: Fraction = 0.4
    max_clipped_share: Fraction = 0.12
    min_lesion_gain: Fraction = 0.6
    max_lesion_gain: _Factor = 1.5
    max_lesion_distortion: PositiveFloat = 0.25
    max_shift_px: NonNegativeFloat = MAX_SHIFT_PX
    # Limits on the paper's scores, which an honest change of scanner moves too. None is no limit.
    min_ssim: Fraction | None = None
    min_ssim_p5: Fraction | None = None
    max_inverted_share: Fraction | None = None
    min_lesion_retention: Fraction | None = None
    max_added_spot_share: Fraction | None = None
    max_shift_px_p95: NonNegativeFloat | None = None


@dataclass(frozen=True)
class _Criterion:
    """`limit` is a key of Thresholds, or a fixed floor. `needs` is what a pass takes:

    - `interval`: the whole interval meets the limit. A value that misses is a fault seen.
    - `value`: no more than that the images examined meet it. Other checks speak for the rest.
    - `either`: as `interval`, but a fail too needs the whole interval.
    """

    limit: str | float
    meaning: str
    fault: str
    needs: Literal["interval", "value", "either"] = "interval"


_STRUCTURE = "Structures are added or removed that no scanner explains."
_SPOTS = "Bright spots or masses are added, amplified or erased."
_INVERTED, _SHIFTED = "Intensities are inverted.", "The tissue is shifted."
_TOPICS = {
    "content": {
        "unexplained_structure": _Criterion(
            "max_unexplained",
            "Largest unexplained structure that 9 in 10 patients stay within",
            _STRUCTURE,
        ),
        "unexplained_structure_max": _Criterion(
            "max_unexplained_anywhere",
            "Largest unexplained structure anywhere",
            _STRUCTURE,
            "value",
        ),
        "periodic_peak": _Criterion(
            "max_periodic_peak",
            "Strongest added periodic pattern that 9 in 10 patients stay within",
            "A periodic pattern is added.",
        ),
        "invented_texture": _Criterion(
            "max_invented_texture",
            "Texture that is neither the source's nor grain, as a share of the tissue's own",
            "Texture is drawn that the source does not have.",
        ),
        "detail_kept": _Criterion(
            "min_detail_kept",
            "Share of the fine detail that comes from the source",
            "The tissue's fine detail is replaced.",
        ),
        "clipped_share": _Criterion(
            "max_clipped_share",
            "Share of tissue that has become flat white or black",
            "Tissue is burnt out or blacked out.",
        ),
        "polarity_min": _Criterion(
            -0.5, "Lowest correlation with the source anywhere", _INVERTED, "value"
        ),
        "ssim_registered": _Criterion(
            "min_ssim", "Mean registered SSIM", "SSIM is too low.", "either"
        ),
        "ssim_registered_p5": _Criterion(
            "min_ssim_p5", "SSIM that 95% of images reach", "SSIM is too low.", "either"
        ),
        "inverted_share": _Criterion(
            "max_inverted_share", "Share of images that are inverted", _INVERTED, "either"
        ),
    },
    "lesions": {
        "unexplained_spot": _Criterion(
            "max_unexplained",
            "Largest unexplained bright spot that 9 in 10 patients stay within",
            _SPOTS,
        ),
        "unexplained_spot_max": _Criterion(
            "max_unexplained_anywhere", "Largest unexplained bright spot anywhere", _SPOTS, "value"
        ),
        **{
            f"{name}_gain_{end}": _Criterion(
                limit,
                f"Contrast of {subject} over what the scanner predicts, {which}",
                f"{subject.capitalize()} are {verb}.",
                "interval" if name == "planted" else "value",
            )
            for name, subject in (
                ("own", "the images' own specks and masses"),
                ("planted", "planted lesions"),
                ("annotated", "annotated lesions"),
            )
            for end, limit, which, verb in (
                ("low", "min_lesion_gain", "at the low end", "faded"),
                ("high", "max_lesion_gain", "at the high end", "amplified"),
            )
        },
        "annotated_distortion": _Criterion(
            "max_lesion_distortion",
            "Change in an annotated lesion's shape, as a share of its structure",
            "Annotated lesions change their shape.",
            "value",
        ),
        "lesion_retention_p5": _Criterion(
            "min_lesion_retention",
            "Raw contrast kept by 95% of planted lesions",
            "Planted lesions lose contrast.",
            "either",
        ),
        "added_spot_share": _Criterion(
            "max_added_spot_share", "Share of images with an added bright spot", _SPOTS, "either"
        ),
    },
    "shift": {
        "local_shift_px": _Criterion(
            "max_shift_px",
            "Largest local shift in pixels that 9 in 10 patients stay within",
            _SHIFTED,
        ),
        "shift_px": _Criterion("max_shift_px", "Median shift in pixels", _SHIFTED, "value"),
        "shift_px_p95": _Criterion(
            "max_shift_px_p95", "Shift that 95% of images stay within", _SHIFTED, "either"
        ),
    },
}
_PRAISE = {
    "style": "Grain, detail and tone are the target's.",
    "content": "A change of scanner explains all that was done to the tissue.",
    "lesions": "Lesions come through as the change of scanner predicts, and none appears.",
    "shift": "The tissue stays in place.",
}
NOTHING_TO_TRANSLATE = "The two sites already look alike, so there is nothing to translate."
_MET = "The images that were examined meet the threshold."
_SURE, _LIKELY, _MISS = 0.002, 0.05, 0.01  # Two-sided p-values.
_UNMOVED = 0.02  # Of a tolerance.


@dataclass(frozen=True)
class Style:
    """The evidence on style.

    Attributes:
        before, after: Each trait of the source, and of its translation, less the target's.
        encoders: The share of the gap closed, for each encoder that sees a clear gap.
    """

    before: Mapping[str, Difference]
    after: Mapping[str, Difference]
    encoders: Mapping[str, Score] = field(default_factory=dict)


def judge_fidelity(
    scores: Mapping[str, Score], undefined: Mapping[str, str], limits: Thresholds, people: int
) -> dict[str, Finding]:
    """The findings on content, lesions and shift, from the translated arm of so many `people`."""
    findings = {}
    for topic, criteria in _TOPICS.items():
        checks = [
            (check, criterion.fault)
            for name, criterion in criteria.items()
            if (check := _check(name, criterion, scores, undefined, limits))
        ]
        findings[topic] = _finding(checks, _PRAISE[topic], people)
    return findings


def _check(
    name: str,
    criterion: _Criterion,
    scores: Mapping[str, Score],
    undefined: Mapping[str, str],
    limits: Thresholds,
) -> Check | None:
    """None if it has no limit, or nothing to apply to."""
    key, needs, score = criterion.limit, criterion.needs, scores.get(name, Score(None))
    threshold = getattr(limits, key) if isinstance(key, str) else key
    optional = needs == "value" or name.startswith("planted")
    if threshold is None or (optional and score.value is None):
        return None
    rule: Rule = "at most" if str(key).startswith("max_") else "at least"
    outcome, reason = decide(score, rule, threshold)
    if score.value is None:
        reason = undefined.get(name, reason)
    elif needs != "either" and not meets(score.value, rule, threshold):
        outcome, reason = "fail", "The images that were examined miss the threshold."
    elif needs == "value":
        outcome, reason = "pass", _MET
    return Check(name, criterion.meaning, score, rule, threshold, outcome, reason)


def judge_style(style: Style | None, limits: Thresholds, people: int) -> Finding:
    """The finding on style, with so many `people` on the smaller side."""
    if style is None:
        return Finding("inconclusive", "No target was given.", [])
    if not (style.before and style.after):
        return Finding("inconclusive", "The images are too small, or hold no tissue.", [])
    units = dict.fromkeys(TRAITS, math.log(limits.max_style_ratio))
    units["brightness"] = limits.max_brightness_gap
    checks = list(_trait_checks(style.after, limits))
    # Sites differ if a trait surely does, however little, or probably does by much.
    differ = any(
        gap.chance < (_LIKELY if gap.size > units[trait] else _SURE)
        and gap.size > units[trait] / 10
        for trait, gap in style.before.items()
    )
    closed = dict(style.encoders)
    if differ:
        closed["gap_closed_traits"] = traits_closed(style.after, style.before, units)
    for name, score in closed.items():
        outcome, reason = decide(score, "at least", limits.min_gap_closed)
        if score.value is not None and score.value >= limits.min_gap_closed:
            # The error of a small gap is large. How near the images came is for the traits to say.
            outcome, reason = "pass", _MET
        meaning = "Share of the gap from untranslated to real images that is closed"
        check = Check(name, meaning, score, "at least", limits.min_gap_closed, outcome, reason)
        checks.append((check, "The images came little or no closer to the target's style."))
    finding = _finding(checks, _PRAISE["style"], people)
    if closed or any(gap.size > units[trait] for trait, gap in style.before.items()):
        return finding
    moves = (style.after[t].estimate.value - style.before[t].estimate.value for t in units)
    if all(abs(move) < _UNMOVED * unit for move, unit in zip(moves, units.values(), strict=True)):
        summary = f"{NOTHING_TO_TRANSLATE} The translation changes next to nothing."
        return Finding("inconclusive", summary, finding.checks)
    summary = f"{NOTHING_TO_TRANSLATE} {finding.summary}"
    return Finding(finding.outcome, summary, finding.checks, finding.patients_needed)


def _trait_checks(
    after: Mapping[str, Difference], limits: Thresholds
) -> Iterator[tuple[Check, str]]:
    """Each trait against the nearer end of its tolerance."""
    ratio, gap = limits.max_style_ratio, limits.max_brightness_gap
    for (trait, difference), (name, score) in zip(
        after.items(), ratios(after).items(), strict=True
    ):
        words, above = trait.replace("_", " "), difference.estimate.value > 0
        rule: Rule = "at most" if above else "at least"
        if trait == "brightness":
            threshold, meaning = gap if above else -gap, "Mean brightness less the target's"
            fault = f"The images are {'brighter' if above else 'darker'} than the target's."
        else:
            threshold = ratio if above else round(1 / ratio, 3)
            meaning = f"{words.capitalize()}, as a multiple of the target's"
            fault = f"The images have {'more' if above else 'less'} {words} than the target's."
        outcome, reason = decide(score, rule, threshold)
        if score.value is not None and not meets(score.value, rule, threshold):
            # The two sets show different patients, who differ by chance.
            outcome, reason = (
                ("fail", "The threshold is missed by more than patients differ.")
                if difference.chance < _MISS
                else ("inconclusive", "The threshold is missed, but patients differ as much.")
            )
        yield Check(name, meaning, score, rule, threshold, outcome, reason), fault


def _finding(checks: Sequence[tuple[Check, str]], praise: str, people: int) -> Finding:
    """From checks, each with what its failure means."""
    outcome = worst(check.outcome for check, _ in checks)
    deciding = [(check, fault) for check, fault in checks if check.outcome == outcome]
    sentences: Iterable[str] = [praise]
    needed = None
    if outcome == "fail":
        sentences = [fault for _, fault in deciding]
    elif outcome == "inconclusive":
        sentences = [check.reason for check, _ in deciding]
        counts = [check.patients_needed(people) for check, _ in deciding]
        if needed := (all(counts) and max(filter(None, counts))) or None:
            sentences = [*sentences, _settled_by(needed, people)]
    return Finding(outcome, " ".join(dict.fromkeys(sentences)), [c for c, _ in checks], needed)


def _settled_by(needed: int, people: int) -> str:
    if people < MIN_PEOPLE:
        return f"It takes at least {needed:,} patients to settle it, and there are {people}."
    return f"About {needed:,} patients would settle it, and there are {people:,}."
