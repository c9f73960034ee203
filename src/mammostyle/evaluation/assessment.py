"""The whole evaluation of one translator: its arms, their intervals, the lesions and a verdict."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from typing import Any

import pandas as pd

from mammostyle.errors import UserError
from mammostyle.evaluation import breakdown, content, curves, side_studies
from mammostyle.evaluation.annotated_lesions import measure_annotated
from mammostyle.evaluation.coverage import coverage
from mammostyle.evaluation.examples import examples, sights
from mammostyle.evaluation.fidelity.examination import Examination
from mammostyle.evaluation.findings import without_passes
from mammostyle.evaluation.intervals import Estimate, Sample, gap_closed, interval
from mammostyle.evaluation.judgement import Evidence, judge
from mammostyle.evaluation.patient_ids import missing_ids, told_apart
from mammostyle.evaluation.results import Analysis, PatientErrors, Results
from mammostyle.evaluation.scorecard import Score, Scorecard
from mammostyle.evaluation.scoring import Measured, Scorer
from mammostyle.evaluation.sets.arms import arm_scores
from mammostyle.evaluation.sets.scores import REASONS
from mammostyle.evaluation.style import comparable, distance_names
from mammostyle.evaluation.trial import StoredOutputs, Trial
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.evaluation.wholes import examine_wholes
from mammostyle.models.histogram import HistogramMatching
from mammostyle.models.physical.survey import fit_to_pixels
from mammostyle.patches.files import whole_image_lesions
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Translator, identity
from mammostyle.versions import versions

Estimates = dict[str, dict[str, Estimate]]

SCORING = 2
"""Raised whenever the same model and images come to give other numbers."""

_SUBSET_SIZES = (10, 25, 50, 100, 250, 500, 1000)
_NO_PROBE = "Planting lesions needs the translator itself, not only its outputs."
_NO_BASELINE = "There are no other real target images, as many as those scored, to give the floor."
_NO_GAP = "The untranslated images are already as near to the target as other real ones."
_INFINITE = "Every translation is identical to its source, so it is infinite."
_NO_VALUE = "These images give it no value: they are constant, too few, or hold nothing to measure."


def assess(translator: Translator, trial: Trial, scorer: Scorer, limits: Thresholds) -> Results:
    """Score `translator` and the baselines on the trial's images, and judge it by `limits`."""
    trial = _told_apart(trial)
    source, target = trial.source, trial.target
    # First, since it reads every image and so finds a bad one before the long work.
    described = _described(trial)
    live = not isinstance(translator, StoredOutputs)
    encoders = scorer.encoders if target else []
    translators = {"translated": translator, "untranslated": identity}
    if target:
        translators["histogram_matched"] = HistogramMatching.fit(source, trial.real or target)
    notes = []
    if target and trial.settings.get("model", {}).get("name") != "physical":
        try:
            fit = trial.physical or partial(fit_to_pixels, source, trial.real or target)
            translators["physical"] = fit()
        except UserError as error:
            notes.append(f"There is no physical baseline. {' '.join(str(error).split())}")
    # Every arm alike, or a translator would be credited with what the stretching does.
    translators = {arm: scorer.as_scored(each) for arm, each in translators.items()}
    examiner, device = trial.examiner, scorer.batches.device
    probed = [arm for arm in translators if live or arm != "translated"]
    measured = scorer.measure(
        translators, source, scorer.measures, encoders, probed=probed, examiner=examiner
    )
    ours = measured["translated"]

    estimates = {arm: content.summarise(m.table, source.people) for arm, m in measured.items()}
    frechets = [distance_names(encoder.name)[0] for encoder in encoders]
    if target:
        for arm, each in measured.items():
            estimates[arm] |= scorer.style(each.features, source.people, target)
        if trial.real:
            estimates["real"] = scorer.style(scorer.features(trial.real), trial.real.people, target)
    if target and trial.set_scores:
        sets = {arm: (each, source, measured[arm].features) for arm, each in translators.items()}
        if trial.real:
            sets["real"] = (identity, trial.real, scorer.features(trial.real))
        for arm, found in arm_scores(sets, target, scorer).items():
            estimates[arm] |= found
    differences = {
        arm: {
            name: interval(estimates["translated"][name] - score) for name, score in scores.items()
        }
        for arm, scores in estimates.items()
        if arm != "translated"
    }
    reasons = {**REASONS, **ours.undefined, **_add_gaps(estimates, frechets)}
    if not live:
        reasons |= dict.fromkeys(("lesion_retention_median", "lesion_retention_p5"), _NO_PROBE)
    if scorer.dists is None:
        estimates["translated"]["dists"] = Estimate(float("nan"))
        reasons["dists"] = "It needs VGG16's weights: set metrics.dists=true."
    arms = {arm: {k: interval(v) for k, v in scores.items()} for arm, scores in estimates.items()}

    if live:
        notes += _unbeaten(estimates, frechets)

    lesions = enumerate(trial.lesions, len(source)) if live else whole_image_lesions(source)
    annotated, marked = measure_annotated(translators["translated"], lesions, examiner, device)
    for group in annotated:
        arms["translated"]["annotated_retention_median"] = group.median
        arms["translated"]["annotated_retention_p5"] = group.p5
    wholes, viewed = examine_wholes(translators["translated"], trial, scorer)
    examination = Examination.join([ours.examination, marked, *wholes])
    real = [scorer.looks(each, examiner) for each in (target, trial.real) if each]
    evidence = Evidence(
        examination,
        ours,
        source.people,
        looks=(scorer.looks(source, examiner), pd.concat(real)) if real else None,
        gaps=_clear_gaps(estimates, frechets),
    )
    verdict, added = judge(evidence, arms["translated"], reasons, limits)
    for arm, more in added.items():
        arms[arm] |= more
    undefined = _why_undefined(arms["translated"], reasons)
    samples = _samples(ours, trial, scorer)
    shown = [*examples(translators["translated"], source, ours.table, scorer), *sights(examination)]
    shown += viewed
    kernels = {f"{distance_names(name)[1]}_between_people": pair for name, pair in samples.items()}
    doubts = missing_ids({"source": source, "target": target, "real": trial.real}, trial.cohorts)
    analysis = Analysis(
        verdict=without_passes(verdict) if doubts else verdict,
        differences=differences,
        groups=list(breakdown.groups(ours.table, source, kernels)),
        lesions=[*breakdown.planted_groups(ours.table, source.people), *annotated],
        cohorts=list(trial.cohorts),
        examples=[example for example, _ in shown],
        side_studies=_side_studies(samples) if scorer.settings.side_studies else {},
        warnings=[*trial.warnings, *notes, *_warnings(ours, scorer), *evidence.warnings, *doubts],
        tone_curve=curves.tone_curve(p for e, p in viewed if e.gallery == "whole" and len(p) > 1),
        spectra=curves.spectra(translators["translated"], source, target, examiner, scorer.batches),
        coverage=coverage(
            trial.records, source, len(wholes), examination.table, ours.table, annotated
        ),
        errors=_errors(estimates["translated"], [*frechets, "ssim"], trial),
        date=date.today().isoformat(),
    )
    scorecard = Scorecard(_settings(trial, scorer, undefined) | described, arms)
    return Results(scorecard, analysis, _identified(ours.table, source), [p for _, p in shown])


def _told_apart(trial: Trial) -> Trial:
    target = trial.target and told_apart(trial.target, [trial.source], "target")
    real = trial.real and told_apart(trial.real, [trial.source, target], "real")
    return replace(trial, target=target, real=real)


def _errors(
    estimates: Mapping[str, Estimate], names: Sequence[str], trial: Trial
) -> dict[str, PatientErrors]:
    people = dict.fromkeys([*trial.source.people, *(trial.target.people if trial.target else ())])
    numbers = {person: str(number) for number, person in enumerate(people)}
    return {
        name: PatientErrors({numbers[p]: s for p, s in each.contributions.items()}, each.freedom)
        for name in names
        if math.isfinite((each := estimates[name]).standard_error)
    }


def _add_gaps(estimates: Estimates, frechets: Sequence[str]) -> dict[str, str]:
    """Give each translating arm its share of the gap closed, and return why any is undefined."""
    undefined = {}
    for name in frechets:
        before, baseline = estimates["untranslated"][name], estimates.get("real", {}).get(name)
        for arm in estimates.keys() - {"untranslated", "real"}:
            share = gap_closed(estimates[arm][name], before, baseline or before)
            estimates[arm][f"gap_closed_{name}"] = share
        if not baseline or baseline.value >= before.value:
            undefined[f"gap_closed_{name}"] = _NO_GAP if baseline else _NO_BASELINE
    return undefined


def _unbeaten(estimates: Estimates, frechets: Sequence[str]) -> list[str]:
    ours, plain = estimates["translated"], estimates.get("physical")
    return [
        f"This translator does not beat the physical baseline on style: {name} is "
        f"{ours[name].value:.4g} against {plain[name].value:.4g}. Unless it keeps content better, "
        "it was not worth training: model=physical needs no training."
        for name in frechets
        if plain and ours[name].value >= plain[name].value
    ]


def _clear_gaps(estimates: Estimates, frechets: Sequence[str]) -> list[str]:
    """The shares of the gap closed that can be trusted, since the gap is far above its error."""
    if "real" not in estimates:
        return []
    gaps = {name: estimates["untranslated"][name] - estimates["real"][name] for name in frechets}
    return [f"gap_closed_{n}" for n, gap in gaps.items() if gap.value > 4 * gap.standard_error]


def _samples(ours: Measured, trial: Trial, scorer: Scorer) -> dict[str, tuple[Sample, Sample]]:
    if not trial.target:
        return {}
    theirs = scorer.features(trial.target)
    return {
        encoder.name: comparable(
            encoder,
            Sample(ours.features[encoder.name], trial.source.people),
            Sample(theirs[encoder.name], trial.target.people),
        )
        for encoder in scorer.encoders
    }


def _why_undefined(scores: Mapping[str, Score], reasons: Mapping[str, str]) -> dict[str, str]:
    """A reason for each score that has no value, and for no other."""
    usual = dict.fromkeys(("psnr", "psnr_cropped", "psnr_registered"), _INFINITE)
    known = {**usual, **reasons}
    return {
        name: known.get(content.COLUMN_OF.get(name, name)) or known.get(name, _NO_VALUE)
        for name, score in scores.items()
        if score.value is None
    }


def _side_studies(samples: Mapping[str, tuple[Sample, Sample]]) -> dict[str, list[dict[str, Any]]]:
    studies: dict[str, list[dict[str, Any]]] = {"kid_by_subset_size": [], "fid_by_precision": []}
    for name, (ours, theirs) in samples.items():
        pair = ours.features, theirs.features
        for study, rows in (
            ("kid_by_subset_size", side_studies.kid_by_subset_size(*pair, _SUBSET_SIZES)),
            ("fid_by_precision", side_studies.fid_by_precision(*pair)),
        ):
            studies[study] += [{"encoder": name, **row} for row in rows]
    return studies


def _warnings(ours: Measured, scorer: Scorer) -> list[str]:
    table, crop = ours.table, scorer.settings.registration.crop
    beyond = int((table[["shift_rows", "shift_columns"]].abs() > crop).any(axis=1).sum())
    flat = 0 if "polarity" in ours.undefined else int(table.polarity.isna().sum())
    partly = [name for name in ours.undefined if name in table and table[name].notna().any()]
    same = int((table.mse == 0).sum())
    found = {
        f"{same} images came back unchanged, and are left out of the mean PSNR.": same,
        f"{beyond} images are shifted by more than the {crop} px crop, so their registered "
        "scores include a mirrored strip.": beyond,
        f"{flat} images or their translations are constant, and have no shift or polarity.": flat,
        f"Some images are too small for {', '.join(partly)}, and are left out there.": partly,
        "Each arm's images were stretched to [0, 1] before scoring, which hides errors of "
        "brightness.": scorer.settings.normalise_outputs,
    }
    return [warning for warning, applies in found.items() if applies]


def _identified(table: pd.DataFrame, source: ImageSet) -> pd.DataFrame:
    traits = ("file", "person", *breakdown.TRAITS, "label")
    names = pd.DataFrame({t: [getattr(record, t) for record in source.records] for t in traits})
    return pd.concat(
        [names, pd.DataFrame(source.origins, columns=["row", "column"]), table], axis=1
    )


def _described(trial: Trial) -> dict[str, Any]:
    given = {"source": trial.source, "target": trial.target, "real": trial.real}
    sets = {name: images for name, images in given.items() if images}
    phantom = any(record.phantom for images in sets.values() for record in images.records)
    return {"phantom": phantom or trial.settings.get("phantom", False)} | {
        name: {
            **trial.settings.get(name, {}),
            "patches": len(images),
            "people": len(set(images.people)),
            "sample": _pixel_digest(images),
        }
        for name, images in sets.items()
    }


def _pixel_digest(images: ImageSet) -> str:
    """Equal for the same pixels in the same order, whether they lie in a store or in files."""
    running = hashlib.sha256()
    for index in range(len(images)):
        pixels = images.read([index]).astype("<f4")
        running.update(repr(pixels.shape).encode() + pixels.tobytes())
    return running.hexdigest()[:32]


def _settings(trial: Trial, scorer: Scorer, undefined: Mapping[str, str]) -> dict[str, Any]:
    metrics = asdict(scorer.settings)
    metrics["dists_weights"] = scorer.dists.checksum if scorer.dists else None
    return {
        **versions(),
        "scoring": SCORING,
        **trial.settings,
        "metrics": metrics,
        "encoders": {e.name: {"size": e.size, "checksum": e.checksum} for e in scorer.encoders},
        "undefined": dict(undefined),
    }
