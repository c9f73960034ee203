"""The scores of a set, from its statistics: alone, and against the target's."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mammostyle.evaluation.intervals import Estimate
from mammostyle.evaluation.intervals.estimate import combine, enough, jackknife
from mammostyle.evaluation.sets.set_statistics import SetStatistics
from mammostyle.metrics.inception_score import SPLITS, inception_score
from mammostyle.metrics.moments import MOMENTS, NEIGHBOURS, mutual_information, support_overlap
from mammostyle.metrics.ms_ssim import LEAST_SIDE, draw_pairs, ms_ssim
from mammostyle.metrics.sliced_wasserstein import band_distances
from mammostyle.networks.encoders import Encoder
from mammostyle.networks.encoders.inception import Inception

PAIRS = 200
_UNDEFINED = Estimate(math.nan)
_NO_PAIRS = f"It needs images of two people, and {LEAST_SIDE} px a side."
REASONS = {
    "swd": "It needs 7 px a side.",
    "variety_lost": f"{_NO_PAIRS} The target's images must also differ from each other.",
    **{f"ms_ssim_{name}": _NO_PAIRS for name in ("within", "within_zero_share", "between")},
    **dict.fromkeys(
        ("inception_score", "inception_score_std"),
        f"It needs inception among the encoders, and {2 * SPLITS} images.",
    ),
    **{
        f"{kind}_{moment}": f"It needs {NEIGHBOURS + 1} images in each set."
        for kind in ("mi", "overlap")
        for moment in MOMENTS
    },
}
"""Why each score can be undefined."""


def own_scores(
    ours: SetStatistics, features: Mapping[str, Tensor], encoders: Sequence[Encoder]
) -> dict[str, Estimate]:
    """The scores that need no second set. `features` are those of the style distances."""
    within, zero_share = _similarity(ours, ours)
    mean = std = math.nan
    for encoder in encoders:
        if isinstance(encoder, Inception) and len(ours.people) >= 2 * SPLITS:
            mean, std = inception_score(encoder.logits(features[encoder.name]))
    return {
        "ms_ssim_within": within,
        "ms_ssim_within_zero_share": Estimate(zero_share),
        "inception_score": Estimate(mean),
        "inception_score_std": Estimate(std),
    }


def scores_against(ours: SetStatistics, target: SetStatistics) -> dict[str, Estimate]:
    """Sliced Wasserstein distance, MS-SSIM and agreement of moments, against the target."""
    bands = band_distances(ours.patches, target.patches) if len(ours.patches) else []
    found = {
        "swd": Estimate(float(np.mean(bands))) if bands else _UNDEFINED,
        **{f"swd_band_{band}": Estimate(value) for band, value in enumerate(bands, 1)},
        "ms_ssim_between": _similarity(ours, target)[0],
    }
    counted = min(len(ours.people), len(target.people)) > NEIGHBOURS
    for name, x, y in zip(MOMENTS, ours.moments.T.numpy(), target.moments.T.numpy(), strict=True):
        found[f"mi_{name}"] = Estimate(mutual_information(x, y)) if counted else _UNDEFINED
        found[f"overlap_{name}"] = Estimate(support_overlap(x, y)) if counted else _UNDEFINED
    return found


def variety_lost(within: Estimate, within_target: Estimate) -> Estimate:
    """Where a set's own MS-SSIM lies between the target's, at 0, and a single image's, at 1."""
    room = 1 - within_target.value
    if not room > 1e-4:
        return _UNDEFINED
    lost = (within.value - within_target.value) / room
    return combine(lost, [(1 / room, within), ((lost - 1) / room, within_target)])


def _similarity(ours: SetStatistics, theirs: SetStatistics) -> tuple[Estimate, float]:
    """The mean MS-SSIM of random pairs of patients, and the share of pairs that score 0."""
    others = None if ours is theirs else theirs.paired_people
    pairs = draw_pairs(ours.paired_people, others, PAIRS, seed=0)
    if not pairs or min(ours.paired.shape[2:]) < LEAST_SIDE:
        return _UNDEFINED, math.nan
    first, second = torch.tensor(pairs).T
    values = ms_ssim(ours.paired[first], theirs.paired[second]).double().numpy()
    who = [(ours.paired_people[i], theirs.paired_people[j]) for i, j in pairs]
    mean, zero_share = float(values.mean()), float(np.mean(values == 0))
    if not enough(ours.paired_people, theirs.paired_people):
        return Estimate(mean), zero_share
    # Leaving a patient out takes away every pair that they are in.
    people = [person for pair in who for person in pair]
    rests = [values[[person not in pair for pair in who]] for person in dict.fromkeys(people)]
    if not all(map(len, rests)):
        return Estimate(mean), zero_share
    return jackknife(mean, people, [rest.mean() for rest in rests]), zero_share
