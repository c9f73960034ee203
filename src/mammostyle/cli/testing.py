"""The scoring that `train` ends with and `evaluate` repeats."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from rich.console import Console

from mammostyle.checkpoints.loading import Checkpoint
from mammostyle.cli.config import Config
from mammostyle.cli.inputs import SIDES, RunKeys, is_phantom, preprocessing
from mammostyle.cli.overrides import check_choice
from mammostyle.datasets.splits import Split
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.evaluation.scorecard import Scorecard
from mammostyle.evaluation.scoring import Evaluation, MetricSettings, Scorer
from mammostyle.networks.encoders import ENCODERS, Encoder, load_encoder
from mammostyle.patches.store import Patches
from mammostyle.report.summary import summary_table
from mammostyle.settings import parse


@dataclass(frozen=True)
class _EncoderKeys:
    weights: Path | None
    size: PositiveInt | None


@dataclass(frozen=True)
class _EncoderList:
    encoders: list[str]


def build_scorer(config: Config, device: torch.device) -> Scorer:
    settings = parse(MetricSettings, config["metrics"], "metrics")
    encoders = [_load(name, config) for name in dict.fromkeys(parse(_EncoderList, config).encoders)]
    return Scorer(encoders, settings, parse(RunKeys, config).cache_dir, device)


def _load(name: str, config: Config) -> Encoder:
    check_choice("encoders", name, ENCODERS)
    keys = parse(_EncoderKeys, config["encoder"][name], f"encoder.{name}")
    return load_encoder(name, weights=keys.weights, size=keys.size)


def score_checkpoint(
    config: Config,
    checkpoint: Checkpoint,
    scorer: Scorer,
    patches: tuple[Patches, ...],
    *,
    split: Split = "test",
) -> Scorecard:
    """Score `patches` (the run's source, then its target), save the results and print them."""
    step = 1 if checkpoint.direction == "forward" else -1
    (source, target), sides = patches[::step], SIDES[::step]
    evaluation = scorer.score(checkpoint.translator.to(scorer.device), source, target)
    run = checkpoint.provenance
    settings = {
        "mammostyle": version("mammostyle"),
        "phantom": bool(run and run.phantom) or is_phantom([*source.records, *target.records]),
        "model": run.config["model"] if run else {"name": "official"},
        "seed": run.config["seed"] if run else None,
        "step": checkpoint.step,
        "direction": checkpoint.direction,
        "split": split,
        "split_seed": config["split_seed"],
        "source": _describe(config, sides[0], source),
        "target": _describe(config, sides[1], target),
        "metrics": asdict(scorer.settings),
        "encoders": {e.name: {"size": e.size, "checksum": e.checksum} for e in scorer.encoders},
    }
    scorecard = Scorecard(settings, evaluation.arms)
    folder = parse(RunKeys, config).output_dir
    _write_per_image(folder / "per_image.csv", source, evaluation)
    scorecard.save(folder / "scores.json")
    Console().print(summary_table(scorecard))
    print(f"Results are in {folder.resolve()}")
    return scorecard


def _describe(config: Config, side: str, patches: Patches) -> dict[str, Any]:
    return {
        "layout": config[side]["layout"],
        "patches": len(patches),
        "people": len(set(patches.people)),
        "preprocessing": asdict(preprocessing(config, side)),
    }


def _write_per_image(path: Path, source: Patches, evaluation: Evaluation) -> None:
    scores = {name: values.tolist() for name, values in evaluation.per_image.items()}
    rows = [
        {"file": record.file, "person": record.person, "row": row, "column": column}
        | {name: values[index] for name, values in scores.items()}
        for index, (record, (row, column)) in enumerate(
            zip(source.records, source.origins, strict=True)
        )
    ]
    write_csv(path, rows, list(rows[0]))
