"""The scoring that `train` ends with and `evaluate` repeats."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mammostyle.checkpoints.loading import Checkpoint
from mammostyle.datasets.record import SPLITS, Split
from mammostyle.errors import Faults
from mammostyle.evaluation.as_written import AsWritten, real_view, written_case
from mammostyle.evaluation.assessment import assess
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.trial import Trial
from mammostyle.evaluation.views import VIEWS, counterparts
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.physical.survey import Survey, fit
from mammostyle.networks.encoders import Encoder, load_custom_encoder, load_encoder
from mammostyle.networks.encoders.weights import weights_checksum
from mammostyle.patches.annotated import lesion_patches
from mammostyle.patches.draw import drawing_order
from mammostyle.patches.store import Patches
from mammostyle.registry import ENCODERS
from mammostyle.report.page import write_report
from mammostyle.settings import Config, plain
from mammostyle.workflows.inputs import SIDES, Parts, open_patches, open_real_baseline
from mammostyle.workflows.report import origin_of
from mammostyle.workflows.settings import EncoderSettings, RunSettings

log = logging.getLogger(__name__)

_WHOLE_IMAGES = 100  # And all that hold an annotated lesion.

PUBLISHED = ("scores.json", "analysis.json", "per_image.csv", "examples.npz", "report.html")
"""The files that `publish` writes."""


def build_scorer(settings: RunSettings, *, paired: bool = True) -> Scorer:
    """Load the pretrained networks. Unless images are `paired`, DISTS's are not asked for."""
    faults, encoders = Faults(), []
    for name in dict.fromkeys(settings.encoders):
        with faults.noted():
            encoders.append(build_encoder(name, settings))
    metrics = settings.metrics if paired else replace(settings.metrics, dists=False)
    with faults.noted():
        scorer = Scorer(encoders, metrics, settings.cache_dir, settings.trainer.device)
    faults.raise_any()
    return scorer


def fewest_scored(settings: RunSettings) -> int:
    """The fewest patches that a split can be scored on: one of KID's subsets."""
    return settings.metrics.kid.subset_size if settings.encoders else 0


def build_encoder(name: str, settings: RunSettings) -> Encoder:
    """A registered encoder, or one that the keys under `encoder.NAME` describe."""
    keys = settings.encoder.get(name, EncoderSettings())
    if name in settings.encoder and name not in ENCODERS:
        return load_custom_encoder(name, keys.factory or "", weights=keys.weights, size=keys.size)
    return load_encoder(name, weights=keys.weights, size=keys.size)


def trained_translator(settings: RunSettings, checkpoint: Checkpoint) -> TrainedTranslator:
    """The checkpoint's, on the run's device and preparing its input as `settings` say."""
    preprocessing = settings.preprocessing(checkpoint.sides[0])
    trained = replace(TrainedTranslator.of(checkpoint), preprocessing=preprocessing)
    return trained.to(settings.trainer.device)


def score_checkpoint(
    settings: RunSettings,
    checkpoint: Checkpoint,
    scorer: Scorer,
    domains: Mapping[str, Parts],
    split: Split,
) -> Results:
    """Score a translator on the patients of one split. All ranks must call this together."""
    start, end = checkpoint.sides
    sides = {side: domains[side] for side in (start, end)}
    source, target = open_patches(settings, sides, [split], fewest_scored(settings))[split]
    trained = trained_translator(settings, checkpoint)
    lesions = lesion_patches(
        domains[start][split],
        trained.patch_settings,
        seed=settings.split_seed,
        workers=settings.jobs,
    )
    trial = Trial(
        source,
        target,
        real=open_real_baseline(settings, end, domains[end]["train"], source),
        lesions=lesions,
        cohorts=[
            cohort(role, part, domains[side][part])
            for role, side in zip(SIDES, (start, end), strict=True)
            for part in SPLITS
        ],
        settings={
            **_training(checkpoint),
            "direction": checkpoint.direction,
            "split": split,
            "split_seed": settings.split_seed,
            "source": settings.describe(start),
            "target": settings.describe(end),
        },
        warnings=[
            *_flattery(checkpoint, scorer),
            *_strangers(checkpoint, start, source),
            *preprocessing_warnings(settings, checkpoint),
        ],
        set_scores=settings.sets.per_arm,
        preprocessing=trained.patch_settings,
        records=domains[start][split],
    )
    places = [*zip(source.records, source.origins, strict=True)]
    places += [(each.record, each.origin) for each in lesions]
    if trained.patch_settings.equalise:
        return assess(trained, trial, scorer, settings.verdict)

    def physical() -> AsWritten:
        surveys = (
            Survey.of_files(domains[side]["train"], settings.preprocessing(side), settings.jobs)
            for side in (start, end)
        )
        return AsWritten(replace(trained, network=fit(*surveys)), places)

    examined = drawing_order(source.records, settings.split_seed)[:_WHOLE_IMAGES]
    examined = [*dict.fromkeys([*examined, *(each.record for each in lesions)])]
    wholes = [partial(written_case, trained, record) for record in examined]
    real = drawing_order(target.records, settings.split_seed)
    shown = [
        partial(real_view, real[index], settings.preprocessing(end))
        for index in counterparts(examined[:VIEWS], real)
    ]
    trial = replace(trial, physical=physical, wholes=wholes, real_wholes=shown)
    return assess(AsWritten(trained, places), trial, scorer, settings.verdict)


def publish(results: Results, settings: RunSettings) -> None:
    """Save the results, and only then draw their page, which can always be drawn again."""
    results.save(settings.output_dir)
    draw_report(results, settings)
    for warning in results.analysis.warnings:
        log.info("Note: %s", warning)


def draw_report(results: Results, settings: RunSettings) -> None:
    """Write `report.html` into the run's folder."""
    folder, shareable = settings.output_dir, settings.report.shareable
    origin = origin_of(results.scorecard, plain(settings), folder)
    write_report(results, folder / "report.html", shareable=shareable, origin=origin)


def preprocessing_warnings(settings: RunSettings, checkpoint: Checkpoint) -> list[str]:
    """Where `settings` prepare images otherwise than the checkpoint's training did."""
    if checkpoint.card is None:
        return ["The model's file does not say how its images were prepared, so that may differ."]
    changed = dict.fromkeys(
        f"data.{key}={value}"
        for side in SIDES
        for key, value in plain(getattr(checkpoint.card, side)).items()
        if getattr(settings.preprocessing(side), key) != value and key != "enlarge"
    )
    return [f"The model was trained with other preprocessing: {' '.join(changed)}."] * bool(changed)


def _training(checkpoint: Checkpoint) -> dict[str, Any]:
    if checkpoint.card is None:
        return {"model": {"name": "official", "weights": _checksum(checkpoint)}}
    known = {"phantom": checkpoint.phantom, "model": checkpoint.card.model, "step": checkpoint.step}
    if checkpoint.provenance is None:
        return known | {"model": {**checkpoint.card.model, "weights": _checksum(checkpoint)}}
    return known | describe_training(checkpoint.provenance.config)


def describe_training(run: Config) -> dict[str, Any]:
    """What `scores.json` says of the training, from a checkpoint's stored configuration."""
    data = {key: value for key, value in run["data"].items() if key != "num_workers"}
    return {
        "experiment": run.get("experiment"),
        "seed": run["seed"],
        "training": {
            **data,
            "max_steps": run["trainer"]["max_steps"],
            "ranks": run["trainer"]["devices"] * run["trainer"].get("num_nodes", 1),
            "precision": run["trainer"]["precision"],
            "selection": run["selection"],
        },
    }


def _strangers(checkpoint: Checkpoint, side: str, source: Patches) -> list[str]:
    run = checkpoint.provenance
    if run and not run.split.count_images(source.records, side):
        return ["None of these source images was in the folder that the model's run used."]
    return []


def _checksum(checkpoint: Checkpoint) -> str:
    """Tells apart files that say nothing of their training."""
    return weights_checksum(checkpoint.translator)[:12]


def _flattery(checkpoint: Checkpoint, scorer: Scorer) -> list[str]:
    judges, notes = {encoder.name for encoder in scorer.encoders}, []
    teacher = checkpoint.card.model.get("encoder") if checkpoint.card else None
    if teacher in judges:
        notes.append(
            f"The model was trained to match {teacher}'s features, so {teacher}'s scores flatter "
            "it. Judge its style by another encoder, such as dinov2_small."
        )
    if checkpoint.provenance is None:
        notes.append(
            "The model's file does not say whom it trained on; these people may be among them."
        )
        return notes
    run = checkpoint.provenance.config
    chooser = run["selection"]["encoder"] or run["encoders"][0]
    if run["selection"]["checkpoint"] == "best" and chooser in judges - {teacher}:
        notes.append(
            f"{chooser} also chose best.ckpt, so another encoder is the fairer judge of style."
        )
    return notes
