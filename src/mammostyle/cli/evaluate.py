"""`mammostyle evaluate`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.checkpoints.synthesis import holds_synthesiser, read_synthesiser
from mammostyle.cli.config import Request, anchored
from mammostyle.cli.evaluate_files import score_files
from mammostyle.cli.evaluate_sets import score_folders
from mammostyle.cli.inheritance import inherit, open_run_domains
from mammostyle.cli.inputs import RunKeys, Sampling
from mammostyle.cli.outputs import check_unused, save_config
from mammostyle.cli.synthesis_testing import score_again
from mammostyle.cli.testing import build_scorer, publish, score_checkpoint
from mammostyle.errors import UserError
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware
from mammostyle.translator import Direction

_SET_THRESHOLDS = ("sets.max_variety_lost", "sets.max_twin_share", "sets.copy_likeness")
_IDLE_FOR_CHECKPOINTS = ("seed", "data_range", "real", "translated", "trained_on")
_IDLE_FOR_FILES = ("data", "direction", "split", "split_seed")
_IDLE_FOR_SETS = (
    *("source", "verdict", "seed", "sets.per_arm", "metrics.normalise_outputs"),
    *("metrics.dists", "metrics.registration", "metrics.ssim_window", "metrics.side_studies"),
)


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path | None
    direction: Direction
    split: Literal["validation", "test"]


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    files = request.config["translated"]["root"] is not None
    if files == (keys.checkpoint is not None):
        raise UserError(
            "Give either checkpoint=RUN/checkpoints/best.ckpt, or translated.root=T to score "
            "another tool's output against source.root=A, target.root=B or both."
        )
    unpaired = files and request.config["source"]["root"] is None
    draws = keys.checkpoint is not None and holds_synthesiser(keys.checkpoint)
    subject, idle = "a checkpoint", [*_IDLE_FOR_CHECKPOINTS, *_SET_THRESHOLDS]
    if draws:
        subject, idle = "a progressive GAN", [*_IDLE_FOR_CHECKPOINTS, *_IDLE_FOR_SETS]
    elif unpaired:
        subject, idle = "a set without source.root", [*_IDLE_FOR_FILES, *_IDLE_FOR_SETS]
    elif files:
        subject = "translated.root against its source"
        idle = [*_IDLE_FOR_FILES, "trained_on", *_SET_THRESHOLDS]
    for key in request.named:
        if any(
            f"{key}.".startswith(f"{name}.") for name in ("model", "selection", "logger", *idle)
        ):
            raise UserError(f"{key} would change nothing when scoring {subject}. Omit it.")
    folder = parse(RunKeys, request.config).output_dir
    check_unused(folder, ["scores.json", "config.yaml"])

    if keys.checkpoint is None:
        config = anchored(request.config)
        results = score_folders(config) if unpaired else score_files(config)
    elif draws:
        config, results = score_again(request, read_synthesiser(keys.checkpoint), keys.split)
    else:
        checkpoint = read_checkpoint(keys.checkpoint, keys.direction)
        config = inherit(request, checkpoint)
        domains = open_run_domains(config, checkpoint.provenance)
        scorer = build_scorer(config, parse(Hardware, config["trainer"], "trainer").device)
        count = parse(Sampling, config["data"], "data").patches[keys.split]
        scorer.check_count(count, f"data.patches.{keys.split}={count}")
        results = score_checkpoint(config, checkpoint, scorer, domains, keys.split)
    save_config(config, folder)
    publish(results, config)
