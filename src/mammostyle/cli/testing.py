"""The scoring that `train` ends with and `evaluate` repeats."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from rich.console import Console

from mammostyle.checkpoints.loading import Checkpoint
from mammostyle.cli.config import Config
from mammostyle.cli.inheritance import preprocessing_warnings, trained_translator
from mammostyle.cli.inputs import SIDES, Parts, RunKeys, open_floor, open_patches, preprocessing
from mammostyle.cli.overrides import check_choice
from mammostyle.datasets.splits import SPLITS, Split
from mammostyle.evaluation.as_written import AsWritten
from mammostyle.evaluation.assessment import Trial, assess
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets.verdict import SetSettings
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.networks.encoders import Encoder, load_custom_encoder, load_encoder
from mammostyle.networks.encoders.weights import weights_checksum
from mammostyle.patches.annotated import lesion_patches
from mammostyle.patches.store import Patches
from mammostyle.registry import ENCODERS
from mammostyle.report.page import write_report
from mammostyle.report.summary import summary
from mammostyle.settings import parse

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EncoderKeys:
    weights: Path | None
    size: PositiveInt | None
    factory: str | None = None


@dataclass(frozen=True)
class _Report:
    shareable: bool


@dataclass(frozen=True)
class ScoringKeys:
    encoders: list[str]
    metrics: MetricSettings
    verdict: Thresholds
    report: _Report
    sets: SetSettings = field(default_factory=SetSettings)


def build_scorer(config: Config, device: torch.device) -> Scorer:
    keys = parse(ScoringKeys, config)
    encoders = [build_encoder(name, config) for name in dict.fromkeys(keys.encoders)]
    return Scorer(encoders, keys.metrics, parse(RunKeys, config).cache_dir, device)


def build_encoder(name: str, config: Config) -> Encoder:
    check_choice("encoders", name, config["encoder"])
    keys = parse(EncoderKeys, config["encoder"][name], f"encoder.{name}")
    if name in ENCODERS:
        return load_encoder(name, weights=keys.weights, size=keys.size)
    return load_custom_encoder(name, keys.factory or "", weights=keys.weights, size=keys.size)


def score_checkpoint(
    config: Config,
    checkpoint: Checkpoint,
    scorer: Scorer,
    domains: Mapping[str, Parts],
    split: Split,
) -> Results:
    order = 1 if checkpoint.direction == "forward" else -1
    start, end = SIDES[::order]
    source, target = open_patches(config, domains, [split])[split][::order]
    keys = parse(RunKeys, config)
    trained = trained_translator(config, checkpoint).to(scorer.batches.device)
    lesions = lesion_patches(
        domains[start][split],
        trained.patch_settings,
        seed=keys.split_seed,
        workers=keys.workers or -1,
    )
    trial = Trial(
        source,
        target,
        real=open_floor(config, end, domains[end]["train"], source),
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
            "split_seed": keys.split_seed,
            "source": describe_domain(config, start),
            "target": describe_domain(config, end),
        },
        warnings=[
            *_flattery(checkpoint, scorer),
            *_strangers(checkpoint, start, source),
            *preprocessing_warnings(config, checkpoint),
        ],
        set_scores=parse(ScoringKeys, config).sets.per_arm,
    )
    places = [*zip(source.records, source.origins, strict=True)]
    places += [(each.record, each.origin) for each in lesions]
    translator = trained if trained.patch_settings.equalise else AsWritten(trained, places)
    return assess(translator, trial, scorer, parse(ScoringKeys, config).verdict)


def publish(results: Results, config: Config) -> None:
    """Save the results and their report, and print the gist."""
    folder = parse(RunKeys, config).output_dir
    results.save(folder)
    write_report(
        results, folder / "report.html", shareable=parse(ScoringKeys, config).report.shareable
    )
    for warning in results.analysis.warnings:
        log.info("Note: %s", warning)
    console = Console()
    for part in summary(results):
        console.print(part)
    print(f"\nResults and report.html are in {folder.resolve()}")


def describe_domain(config: Config, side: str) -> dict[str, Any]:
    layout = config[side]["layout"]
    return {
        "layout": layout,
        "name": Path(config[side]["root"]).name if layout == "folder" else layout,
        "where": config[side]["where"],
        "preprocessing": asdict(preprocessing(config, side)),
    }


def _training(checkpoint: Checkpoint) -> dict[str, Any]:
    if checkpoint.card is None:
        return {"model": {"name": "official", "weights": _checksum(checkpoint)}}
    known = {"phantom": checkpoint.phantom, "model": checkpoint.card.model, "step": checkpoint.step}
    if checkpoint.provenance is None:
        return known | {"model": {**checkpoint.card.model, "weights": _checksum(checkpoint)}}
    return known | describe_training(checkpoint.provenance.config)


def describe_training(run: Config) -> dict[str, Any]:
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
