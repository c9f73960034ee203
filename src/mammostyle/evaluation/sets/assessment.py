"""The whole evaluation of a set that has no source: its scores, its neighbours and a verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from mammostyle.evaluation.findings import without_passes
from mammostyle.evaluation.intervals import Estimate, interval, share_estimate
from mammostyle.evaluation.patient_ids import missing_ids, told_apart
from mammostyle.evaluation.results import Analysis, Cohort, Results
from mammostyle.evaluation.scorecard import Arms, Scorecard
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets import scores
from mammostyle.evaluation.sets.framing import Framed, common_shape
from mammostyle.evaluation.sets.neighbours import (
    closest_pairs,
    nearest_of_other_patients,
    nearest_twin,
)
from mammostyle.evaluation.sets.set_statistics import SetStatistics, set_statistics
from mammostyle.evaluation.sets.verdict import SetSettings, judge_privacy, judge_variety
from mammostyle.metrics.likeness import LEAST_SIDE, Matches, nearest, patterns
from mammostyle.metrics.moments import MOMENTS
from mammostyle.patches.image_set import ImageSet
from mammostyle.versions import versions

MOST_SHOWN = 200
_TWINS_SHOWN = 4
_SAME_PROPORTIONS = 0.02
_REASONS = scores.REASONS | {
    "copy_share": f"Below {LEAST_SIDE} px a side, strangers are as alike as copies.",
    "twin_share": f"It needs images of two people, and {LEAST_SIDE} px a side.",
}


@dataclass(frozen=True)
class SetTrial:
    """The sets, under the names that `scores.json` gives them."""

    translated: ImageSet
    """What is judged, be it translated or synthetic."""
    target: ImageSet
    real: ImageSet | None = None
    """Other patients' target images, as many as `translated`: the real-against-real baseline."""
    trained_on: ImageSet | None = None
    """Where copies are looked for. Without it they are looked for in `target`."""
    cohorts: Sequence[Cohort] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What `scores.json` should say about the model and the data."""
    warnings: Sequence[str] = ()
    unread: int = 0
    """Images that belong to `translated` or `trained_on`, but could not be used."""


def assess_sets(trial: SetTrial, scorer: Scorer, limits: SetSettings) -> Results:
    """Score and judge a set. In a process group every rank must call this, and gets the same."""
    shape = common_shape(trial.translated, trial.target)
    given = {role: getattr(trial, role) for role in ("translated", "real", "target", "trained_on")}
    sets: dict[str, Framed] = {}
    for role, images in given.items():
        if images:
            sets[role] = Framed(told_apart(images, list(sets.values()), role), shape)
    statistics = {
        arm: set_statistics(images, _people(images, arm), scorer.batches)
        for arm, images in sets.items()
        if arm != "trained_on"
    }
    estimates = _estimates(sets, statistics, scorer)

    ours, searched = statistics["translated"], sets.get("trained_on", sets["target"])
    known = statistics["target"].patterns
    if trial.trained_on:
        parts = scorer.batches.map(lambda _, x: patterns(x).numpy(), searched, "Finding copies")
        known = torch.from_numpy(np.concatenate(parts))
    # The same search from real patients shows what chance alone gives.
    originals = {
        "translated": nearest(ours.patterns, known),
        "target": nearest_of_other_patients(statistics["target"], known, searched.people),
    }
    twins = {arm: nearest_twin(each) for arm, each in statistics.items()}
    least = limits.copy_likeness if min(shape) >= LEAST_SIDE else math.nan
    for arm, matches in originals.items():
        estimates[arm]["copy_share"] = Estimate(float(_hits(matches, least).mean()))
        estimates[arm]["likeness_median"] = Estimate(float(_likeness(matches).median()))
        estimates[arm]["likeness_max"] = Estimate(float(_likeness(matches).max()))
    for arm, matches in twins.items():
        estimates[arm]["twin_share"] = share_estimate(_hits(matches, least), statistics[arm].people)

    arms = {arm: {k: interval(v) for k, v in each.items()} for arm, each in estimates.items()}
    undefined = {
        name: _REASONS.get(name, "These images give it no value.")
        for name, score in arms["translated"].items()
        if score.value is None
    }
    scored = sets["translated"]
    shown = [
        *closest_pairs("nearest", scored, searched, originals["translated"], MOST_SHOWN),
        *closest_pairs("twins", scored, scored, twins["translated"], _TWINS_SHOWN),
    ]
    verdict = {
        "variety": judge_variety(arms, undefined, limits),
        "privacy": judge_privacy(
            arms["translated"]["copy_share"],
            len(scored),
            "training" if trial.trained_on else "target",
            undefined.get("copy_share") or _doubt(trial),
        ),
    }
    # Generated images show no patient.
    doubts = missing_ids(
        {role: images for role, images in given.items() if role != "translated"},
        [cohort for cohort in trial.cohorts if cohort.domain != "translated"],
    )
    analysis = Analysis(
        verdict=without_passes(verdict) if doubts else verdict,
        differences={},
        groups=[],
        lesions=[],
        cohorts=list(trial.cohorts),
        examples=[example for example, _ in shown],
        warnings=[*trial.warnings, *_warnings(sets, arms), *doubts],
        target_moments=dict(zip(MOMENTS, statistics["target"].moments.T.tolist(), strict=True)),
    )
    settings = _settings(trial, sets, statistics, scorer) | {
        "sets": {"shape": list(shape), **asdict(limits)},
        "undefined": undefined,
    }
    neighbours = {
        "nearest": (searched, originals["translated"]),
        "twin": (scored, twins["translated"]),
    }
    table = _per_image(scored, ours, neighbours)
    return Results(Scorecard(settings, arms), analysis, table, [pair for _, pair in shown])


def _people(images: ImageSet, arm: str) -> Sequence[str]:
    """Equal files with no named patient count as one elsewhere, which would hide a collapse."""
    if arm != "translated":
        return images.people
    named = enumerate(zip(images.records, images.people, strict=True))
    return [name if record.person else f"image {index}" for index, (record, name) in named]


def _estimates(
    sets: Mapping[str, Framed], statistics: Mapping[str, SetStatistics], scorer: Scorer
) -> dict[str, dict[str, Estimate]]:
    features = {arm: scorer.features(sets[arm]) for arm in statistics}
    found = {
        arm: scores.own_scores(s, features[arm], scorer.encoders) for arm, s in statistics.items()
    }
    for arm, each in statistics.items():
        if arm != "target":
            found[arm] |= scorer.style(features[arm], each.people, sets["target"])
            found[arm] |= scores.scores_against(each, statistics["target"])
            within = (found[name]["ms_ssim_within"] for name in (arm, "target"))
            found[arm]["variety_lost"] = scores.variety_lost(*within)
    return found


def _likeness(matches: Matches) -> pd.Series:
    return pd.Series(matches.likeness.numpy(), dtype=float)


def _hits(matches: Matches, least: float) -> pd.Series:
    """1 or 0 for each image, and NaN where its likeness or the threshold is."""
    margins = _likeness(matches) - least
    return (margins >= 0).astype(float).where(margins.notna())


def _doubt(trial: SetTrial) -> str | None:
    """Why a search that finds no copy may have missed one."""
    if not trial.trained_on:
        return "Only the target was searched: name the training images with trained_on.root."
    if trial.unread:
        return f"{trial.unread:,} image(s) could not be read, and so were not searched."
    ours = np.unique([rows / columns for rows, columns in trial.translated.shapes])
    theirs = {rows / columns for rows, columns in trial.trained_on.shapes}
    if any(np.abs(ours / ratio - 1).min() > _SAME_PROPORTIONS for ratio in theirs):
        return (
            "The training images have other proportions, so a padded or cropped copy would be "
            "missed. Give them as the model saw them."
        )
    return None


def _per_image(
    images: ImageSet, ours: SetStatistics, neighbours: Mapping[str, tuple[ImageSet, Matches]]
) -> pd.DataFrame:
    table = pd.DataFrame(
        {name: [getattr(each, name) for each in images.records] for name in ("file", "person")}
    )
    table[list(MOMENTS)] = ours.moments.numpy()
    for name, (others, matches) in neighbours.items():
        files = pd.Series([record.file for record in others.records], dtype=object)
        found = files[matches.position.tolist()].reset_index(drop=True)
        table[f"{name}_file"] = found.where(_likeness(matches).notna(), None)
        table[f"{name}_likeness"] = _likeness(matches)
    return table


def _warnings(sets: Mapping[str, Framed], arms: Arms) -> list[str]:
    rows, columns = sets["target"].shape
    resized = ", ".join(f"{s.resized_count} of {r}" for r, s in sets.items() if s.resized_count)
    alike = round((arms["target"]["copy_share"].value or 0) * len(sets["target"]))
    found = {
        f"Images were resized to {rows}×{columns} before scoring ({resized}). That changes their "
        "grain, so for style give every set at one size.": resized,
        f"{alike} real target images also pass for copies of another person's. Either a person "
        "has two ids, or these images are too plain to tell apart: look at the pairs.": alike,
        "There is no floor: a distance is above 0 even between real sets. real.root gives one, "
        "from as many images of other people.": "real" not in sets,
    }
    return [warning for warning, applies in found.items() if applies]


def _settings(
    trial: SetTrial,
    sets: Mapping[str, Framed],
    statistics: Mapping[str, SetStatistics],
    scorer: Scorer,
) -> dict[str, Any]:
    phantom = any(record.phantom for images in sets.values() for record in images.records)
    settings = {
        **versions(),
        **trial.settings,
        "phantom": phantom or trial.settings.get("phantom", False),
        "metrics": {
            "fid_precision": scorer.settings.fid_precision,
            "kid": asdict(scorer.settings.kid),
        },
        "encoders": {e.name: {"size": e.size, "checksum": e.checksum} for e in scorer.encoders},
    }
    for role, images in sets.items():
        settings[role] = {
            **trial.settings.get(role, {}),
            "patches": len(images),
            "people": len(set(_people(images, role))),
            **({"sample": statistics[role].sample} if role in statistics else {}),
        }
    return settings
