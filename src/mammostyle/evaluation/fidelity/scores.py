"""From the measures of tiles and lesions to the scores of a set, with patients as the unit."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mammostyle.evaluation.intervals import interval, mean_estimate, quantile_estimate
from mammostyle.evaluation.scorecard import Score

PLANTED = ("calcifications", "mass", "line")
_WORST = ("unexplained_structure", "unexplained_spot", "periodic_peak", "local_shift_px")
_FEWEST = 8  # Lesions of a kind. The quartiles of fewer would be noise.


def fidelity_scores(table: pd.DataFrame, usual_peak: float = 1) -> dict[str, Score]:
    """The scores of an Examination's `table`. `usual_peak` is the target's own periodic peak."""

    def column(name: str) -> tuple[pd.Series, list[str]]:
        values = table[name].dropna() if name in table else pd.Series(dtype=float)
        return values, table.person[values.index].tolist() if len(values) else []

    scores = {}
    for name in _WORST:
        values, people = column(name)
        worst = values.groupby(np.array(people)).max()
        if name == "periodic_peak":
            worst /= max(1, usual_peak)
        scores[name] = _quantile(worst, worst.index.tolist(), 0.9, least=0)
    for name in _WORST[:2]:
        scores[f"{name}_max"] = Score(column(name)[0].max())
    scores["polarity_min"] = Score(column("local_polarity")[0].min())
    for name in ("invented_texture", "detail_kept", "clipped_share"):
        values, people = column(name)
        scores[name] = interval(mean_estimate(values.to_numpy(), people))
    for kind in ("speck", "mass"):
        scores[f"{kind}_visibility"] = _quantile(*column(f"{kind}_visibility"), 0.5)
    scores |= _extremes("own_gain", (column(f"{kind}_gain") for kind in ("speck", "mass")), 0.5)
    gains, distortions = column("annotated_gain")[0], column("annotated_distortion")[0]
    if len(gains):
        # Of up to 20 lesions, the very worst.
        scores["annotated_gain_low"] = Score(gains.quantile(0.05, "lower"))
        scores["annotated_gain_high"] = Score(gains.quantile(0.95, "higher"))
        scores["annotated_distortion"] = Score(distortions.quantile(0.95, "higher"))
    return scores


def planted_scores(table: pd.DataFrame, people: Sequence[str]) -> dict[str, Score]:
    """The scores of the per-image columns `lesion_kind` and `lesion_gain`."""
    if "lesion_gain" not in table:
        return {}
    kinds: Mapping[str, pd.Series] = {
        kind: table.lesion_gain[table.lesion_kind == kind].dropna() for kind in PLANTED
    }
    samples = {kind: (gains, [people[i] for i in gains.index]) for kind, gains in kinds.items()}
    medians = {f"planted_gain_{kind}": _quantile(*each, 0.5) for kind, each in samples.items()}
    return medians | _extremes("planted_gain", samples.values(), 0.25)


def _extremes(
    name: str, kinds: Iterable[tuple[pd.Series, list[str]]], tail: float
) -> dict[str, Score]:
    """The lowest of the kinds' `tail` quantiles, and the highest of the opposite ones."""
    kinds = [each for each in kinds if len(each[0]) >= _FEWEST]
    return {
        f"{name}_{end}": pick(
            (_quantile(*each, q) for each in kinds), key=lambda s: s.value or 0, default=Score(None)
        )
        for end, q, pick in (("low", tail, min), ("high", 1 - tail, max))
    }


def _quantile(values: pd.Series, people: list[str], q: float, least: float = -math.inf) -> Score:
    score = interval(quantile_estimate(values.to_numpy(), people, q))
    return Score(score.value, None if score.low is None else max(score.low, least), score.high)
