"""How near a translation's grain, detail and tone come to the target's, over patients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from scipy.special import stdtr

from mammostyle.evaluation.fidelity.appearance import TRAITS
from mammostyle.evaluation.intervals import MIN_PEOPLE, Estimate, interval
from mammostyle.evaluation.intervals.estimate import combine
from mammostyle.evaluation.scorecard import Score


@dataclass(frozen=True)
class Difference:
    """One set's mean less another's. `chance` is the two-sided p-value, known from 2 patients."""

    estimate: Estimate
    chance: float

    @property
    def size(self) -> float:
        """Without its sign."""
        return abs(self.estimate.value)


def differences(ours: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, Difference]:
    """By trait, from tables with a row for each image and the column `person`."""
    if not {*TRAITS} <= {*ours} & {*theirs}:
        return {}
    a, b = (each.groupby("person")[list(TRAITS)].mean().dropna() for each in (ours, theirs))
    return {trait: difference_of(a[trait], b[trait]) for trait in TRAITS} if len(a) * len(b) else {}


def difference_of(ours: pd.Series, theirs: pd.Series) -> Difference:
    """By Welch's test, from a value for each patient."""
    means = [_mean(ours), _mean(theirs)]
    estimate, counts = means[0] - means[1], [len(ours), len(theirs)]
    if min(counts) < 2:
        return Difference(Estimate(estimate.value), 1.0)
    variances = [each.standard_error**2 + 1e-12 for each in means]
    # Welch's degrees of freedom.
    freedom = sum(variances) ** 2 / sum(
        v**2 / (n - 1) for v, n in zip(variances, counts, strict=True)
    )
    chance = 2 * stdtr(freedom, -abs(estimate.value) / (estimate.standard_error + 1e-6))
    freedom = freedom if min(counts) >= MIN_PEOPLE else 0
    return Difference(Estimate(estimate.value, estimate.contributions, freedom), float(chance))


def _mean(values: pd.Series) -> Estimate:
    count = len(values)
    shares = (values - values.mean()) / math.sqrt(count * max(count - 1, 1))
    return Estimate(float(values.mean()), shares.to_dict(), count - 1)


def ratios(found: Mapping[str, Difference]) -> dict[str, Score]:
    """As scores: amplitudes as multiples of the target's, and brightness as a difference."""
    scores = {}
    for trait, difference in found.items():
        score = interval(difference.estimate)
        if trait == "brightness":
            scores["brightness_gap"] = score
        else:
            ends = (score.value, score.low, score.high)
            scores[f"{trait}_ratio"] = Score(*(v if v is None else math.exp(v) for v in ends))
    return scores


def traits_closed(
    after: Mapping[str, Difference], before: Mapping[str, Difference], units: Mapping[str, float]
) -> Score:
    """The share of the gap that was travelled: the move m on the gap g, as m·g / g·g."""
    gaps = {trait: before[trait].estimate for trait in units}
    moves = {trait: gaps[trait] - after[trait].estimate for trait in units}
    weights = {trait: 1 / unit**2 for trait, unit in units.items()}
    length = sum(weights[t] * gaps[t].value ** 2 for t in units)
    share = sum(weights[t] * gaps[t].value * moves[t].value for t in units) / length
    terms = []
    for trait, weight in weights.items():
        gap, move = gaps[trait], moves[trait]
        terms += [
            (weight * gap.value / length, move),
            (weight * (move.value - 2 * share * gap.value) / length, gap),
        ]
    return interval(combine(share, terms))
