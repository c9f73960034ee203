"""`mammostyle evaluate`"""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.cli.config import Config, Request, anchored, assign, flatten
from mammostyle.cli.inputs import SIDES, RunKeys, Sampling, open_domain, open_patches, preprocessing
from mammostyle.cli.outputs import check_unused, save_config
from mammostyle.cli.testing import build_scorer, score_checkpoint
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import split_domains
from mammostyle.errors import UserError
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware
from mammostyle.translator import Direction

log = logging.getLogger(__name__)

# What is taken from a checkpoint's run, and the groups by which the user replaces it.
_INHERITED = {
    "source": {"task", "domain@source"},
    "target": {"task", "domain@target"},
    "data": {"data", "experiment"},
    "metrics": {"metrics", "experiment"},
    "encoders": {"metrics", "experiment"},
    "encoder": {"experiment"},
    "model": set(),
    "phantoms": set(),
    "data_dir": set(),
    "cache_dir": set(),
    "seed": set(),
    "split_seed": set(),
}
# When the user moves a folder, the paths inside it follow.
_FOLLOWERS = {"cache_dir": {"phantoms.dir", "data_dir"}, "data_dir": {"source.root", "target.root"}}


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path | None
    direction: Direction
    split: Literal["validation", "test"]


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    if keys.checkpoint is None:
        raise UserError("Nothing to score. Give checkpoint=RUN/checkpoints/best.ckpt.")
    for key in request.named:
        if key.partition(".")[0] in ("model", "selection", "logger", "seed"):
            raise UserError(f"{key} concerns training alone, and would change nothing. Omit it.")
    checkpoint = read_checkpoint(keys.checkpoint, keys.direction)
    trained = checkpoint.provenance
    config = inherit(request, trained.config) if trained else anchored(request.config)
    if not trained:
        log.warning(
            "An official file says neither whom it trained on nor how its images were prepared. "
            "Give it people it has not seen, and the `data` settings of its training."
        )
    run_keys = parse(RunKeys, config)
    check_unused(run_keys.output_dir, ["scores.json", "config.yaml"])

    records = [open_domain(config, side).records for side in SIDES]
    if trained:
        _check_fit(config, trained, records[0])
    # People whom the run knew keep their split, whatever has been added to the folders since.
    parts = split_domains(records, run_keys.split_seed, trained.split.find if trained else None)
    scorer = build_scorer(config, parse(Hardware, config["trainer"], "trainer").device)
    count = parse(Sampling, config["data"], "data").patches[keys.split]
    scorer.check_count(count, f"data.patches.{keys.split}")
    patches = open_patches(config, dict(zip(SIDES, parts, strict=True)), [keys.split])[keys.split]
    score_checkpoint(config, checkpoint, scorer, patches, split=keys.split)
    save_config(config, run_keys.output_dir)


def _check_fit(config: Config, trained: Provenance, source: Sequence[Record]) -> None:
    if trained.split.count_images(source, "target") > trained.split.count_images(source, "source"):
        raise UserError(
            "The source images are the ones this checkpoint has as its target. Keep the run's "
            "source and target, and add direction=backward."
        )
    now, then = (asdict(preprocessing(each, "source")) for each in (config, trained.config))
    if changed := [f"data.{key}={then[key]}" for key in now if now[key] != then[key]]:
        log.warning("The model was trained with other preprocessing: %s.", " ".join(changed))


def inherit(request: Request, run: Config) -> Config:
    """The settings of a checkpoint's `run`, except for those that the user names."""
    composed, config = anchored(request.config), anchored(request.config)
    for key, value in flatten(deepcopy(run)):
        section = key.partition(".")[0]
        named = any(f"{key}.".startswith(f"{name}.") for name in request.named)
        keeps_filter = value == {} and any(name.startswith(key) for name in request.named)
        if section in _INHERITED and not (
            named or keeps_filter or _INHERITED[section] & request.named
        ):
            assign(config, key, value)
    config["model"] = run["model"]
    for base, dependents in _FOLLOWERS.items():
        values = dict(flatten(config))
        for key, former in product(dependents - request.named, (run[base], composed[base])):
            if values[key] is not None and Path(values[key]).is_relative_to(former):
                assign(config, key, str(Path(config[base], Path(values[key]).relative_to(former))))
    return config
