"""Finding the data and the settings of a checkpoint's run again."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import Checkpoint
from mammostyle.checkpoints.release import ModelCard
from mammostyle.cli.config import Config, Request, anchored, assign, flatten
from mammostyle.cli.inputs import SIDES, Parts, RunKeys, open_domain, preprocessing
from mammostyle.cli.scale import check_scale
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import split_domains
from mammostyle.errors import UserError
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.settings import parse

log = logging.getLogger(__name__)

# What is taken from a checkpoint's run, and the groups by which the user replaces it.
_INHERITED = {
    "source": {"task", "domain@source"},
    "target": {"task", "domain@target"},
    "data": {"data", "experiment"},
    "metrics": {"metrics", "experiment"},
    "encoders": {"metrics", "experiment"},
    "encoder": {"experiment"},
    "verdict": set(),
    "sets": {"metrics"},
    "report": set(),
    "model": set(),
    "phantoms": set(),
    "data_dir": set(),
    "cache_dir": set(),
    "seed": set(),
    "split_seed": set(),
}
# When the user moves a folder, the paths inside it follow.
_FOLLOWERS = {"cache_dir": {"phantoms.dir", "data_dir"}, "data_dir": {"source.root", "target.root"}}


def open_run_domains(config: Config, trained: Provenance | None) -> dict[str, Parts]:
    """People whom the run knew keep their split, whatever has been added to the folders since."""
    records = [open_domain(config, side).records for side in SIDES]
    check_scale(dict(zip(SIDES, records, strict=True)), preprocessing(config, "source"))
    if trained:
        _check_direction(trained, records[0])
    known = trained.split if trained else None
    parts = split_domains(records, parse(RunKeys, config).split_seed, known)
    return dict(zip(SIDES, parts, strict=True))


def _check_direction(trained: Provenance, source: Sequence[Record]) -> None:
    if trained.split.count_images(source, "target") > trained.split.count_images(source, "source"):
        raise UserError(
            "The source images are the ones this checkpoint has as its target. Keep the run's "
            "source and target, and add direction=backward."
        )


def inherit(request: Request, checkpoint: Checkpoint) -> Config:
    """The settings of a checkpoint's run, except for those that the user names."""
    if checkpoint.card is None:
        log.warning(
            "An official file says neither whom it trained on nor how its images were prepared. "
            "Give it people it has not seen, and the `data` settings of its training."
        )
        return anchored(request.config)
    if checkpoint.provenance:
        config = from_run(request, checkpoint.provenance)
    else:
        log.warning("An exported translator does not say whom it trained on. Give it other people.")
        config = _from_card(request, checkpoint.card)
    layouts = tuple(config[side]["layout"] for side in SIDES)
    if layouts != checkpoint.card.layouts == layouts[::-1]:
        raise UserError(
            f"This model was trained from {layouts[1]} to {layouts[0]}. Keep that source and "
            "target, and add direction=backward."
        )
    for warning in preprocessing_warnings(config, checkpoint):
        log.warning(warning)
    return config


def trained_translator(config: Config, checkpoint: Checkpoint) -> TrainedTranslator:
    """The checkpoint's, preparing its input as `config` says."""
    side = "source" if checkpoint.direction == "forward" else "target"
    return replace(TrainedTranslator.of(checkpoint), preprocessing=preprocessing(config, side))


def preprocessing_warnings(config: Config, checkpoint: Checkpoint) -> list[str]:
    if checkpoint.card is None:
        return ["The model's file does not say how its images were prepared, so that may differ."]
    changed = dict.fromkeys(
        f"data.{key}={value}"
        for side in SIDES
        for key, value in asdict(getattr(checkpoint.card, side)).items()
        if getattr(preprocessing(config, side), key) != value and key != "enlarge"
    )
    return [f"The model was trained with other preprocessing: {' '.join(changed)}."] * bool(changed)


def _from_card(request: Request, card: ModelCard) -> Config:
    config = anchored(request.config)
    config["model"] = card.model
    if not _INHERITED["data"] & request.named:
        for key, value in asdict(card.source).items():
            if f"data.{key}" not in request.named:
                config["data"][key] = value
        for side in SIDES:
            if not {"data.mask", f"{side}.mask"} & request.named:
                config[side]["mask"] = getattr(card, side).mask
    return config


def from_run(request: Request, trained: Provenance) -> Config:
    composed, config = anchored(request.config), anchored(request.config)
    run = trained.config
    for key, value in flatten(deepcopy(run)):
        if key.endswith(".factory"):
            if value and key not in request.named:
                log.warning("A checkpoint never chooses code to run. Its run had %s=%s", key, value)
            continue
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
