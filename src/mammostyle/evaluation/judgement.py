"""From what was measured on the images to the verdict, and the scores behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from mammostyle.evaluation.fidelity.examination import Examination
from mammostyle.evaluation.fidelity.scores import fidelity_scores, planted_scores
from mammostyle.evaluation.findings import Finding
from mammostyle.evaluation.resemblance import differences, ratios
from mammostyle.evaluation.scorecard import Arms, Score
from mammostyle.evaluation.scoring import Measured
from mammostyle.evaluation.verdict import Style, Thresholds, judge_fidelity, judge_style


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the verdict rests on.

    Attributes:
        people: The patient of each image of the `translated` arm.
        looks: The traits of the source's images and of the target's, if there is a target.
        gaps: The names of those encoders' shares of the gap closed that count.
    """

    examination: Examination
    translated: Measured
    people: Sequence[str]
    looks: tuple[pd.DataFrame, pd.DataFrame] | None = None
    gaps: Sequence[str] = ()

    @property
    def warnings(self) -> list[str]:
        """What could not be checked."""
        gains = [row["annotated_gain"] for row in self.examination.rows if "annotated_gain" in row]
        lost = int(pd.isna(gains).sum())
        return [
            f"{lost} of {len(gains)} annotated lesions could not be checked: they lie outside the "
            "breast, their masks cannot be read, or their images are too small."
        ] * bool(lost)


def judge(
    evidence: Evidence,
    scores: Mapping[str, Score],
    undefined: Mapping[str, str],
    limits: Thresholds,
) -> tuple[dict[str, Finding], Arms]:
    """The verdict, and the scores that it adds to each arm. `scores` are the translated arm's."""
    found: Arms = {"translated": planted_scores(evidence.translated.table, evidence.people)}
    count = fewer = len(set(evidence.people))
    style, usual_peak = None, 1.0
    if evidence.looks:
        source, target = evidence.looks
        before, after = (differences(each, target) for each in (source, evidence.translated.looks))
        style = Style(before, after, {name: scores[name] for name in evidence.gaps})
        found["translated"] |= ratios(after)
        found["untranslated"] = ratios(before)
        fewer = min(count, target.person.nunique())
        usual_peak = target.own_peak.median() if "own_peak" in target else usual_peak
    found["translated"] |= fidelity_scores(evidence.examination.table, usual_peak)
    fidelity = judge_fidelity({**scores, **found["translated"]}, undefined, limits, count)
    return {"style": judge_style(style, limits, fewer), **fidelity}, found
