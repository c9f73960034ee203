"""From a request to its workflow and that workflow's settings, which are validated here, once.

Modules are imported as a verb needs them, since `inspect` and `study` need no torch.
"""

import logging
import re
from collections.abc import Callable, Collection
from copy import deepcopy
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mammostyle.config.overrides import unknown_key
from mammostyle.config.request import Request
from mammostyle.errors import UserError
from mammostyle.registry import ENCODERS
from mammostyle.settings import (
    Config,
    assign,
    flatten,
    home_expanded,
    is_path,
    is_within,
    overlaid,
    parse,
    plain,
)
from mammostyle.workflows.differences import former_defaults

log = logging.getLogger(__name__)

Workflow = Callable[..., Any]

_TRANSLATORS_ONLY = re.compile(
    r"source\.|domain@source|selection\.(encoder|min_ssim)|data\.(augmentation|patch|stride)"
)
# Keys that would change nothing, by what is asked for.
_NOT_TRAINING = ("model", "selection", "prune")
_SET_THRESHOLDS = ("sets.max_variety_lost", "sets.max_twin_share", "sets.copy_likeness")
_NOT_FILES = ("seed", "data_range", "real", "translated", "trained_on")
_NOT_CHECKPOINTS = ("data", "direction", "split", "split_seed")
_NOT_PAIRED = (
    *("source", "verdict", "seed", "sets.per_arm", "metrics.normalise_outputs", "metrics.extra"),
    *("metrics.dists", "metrics.registration", "metrics.ssim_window", "metrics.side_studies"),
)
_NOT_DOWNSTREAM = (
    *(*_NOT_TRAINING, "metrics", "encoder", "encoders", "verdict", "report", "seed", "test"),
    *("trainer.max_steps", "trainer.devices", "trainer.num_nodes"),
    *("data.batch_size", "data.augmentation", "logger"),
)
_SYNTHESISERS_OWN = ("model", "data", "experiment", "target.mask", "source", "direction")


def resolve(request: Request) -> tuple[Workflow, Any]:
    """The workflow that `request` asks for, and the settings to call it with."""
    config, name = anchored(request.config), request.verb
    if name == "evaluate" and config["translated"]["root"] is not None:
        name = "evaluate_files"
    config = _COMPLETIONS.get(name, lambda _, config: config)(request, config)
    workflow: Workflow = resolve_name(f"mammostyle.workflows.{name}:{name}")
    parameter, *_ = signature(workflow).parameters.values()
    settings = parse(parameter.annotation, config)
    if name not in ("inspect", "profile", "sites"):  # They read few of the keys of `train`.
        _check_known(config, plain(settings), request)
    return workflow, settings


def anchored(config: Config) -> Config:
    """A copy with absolute paths, which means the same from any folder."""
    copy = deepcopy(config)
    for key, value in flatten(config):
        if is_path(key) and value is not None and not _is_several(key, value):
            assign(copy, key, str(home_expanded(str(value)).absolute()))
    return copy


def _is_several(key: str, value: object) -> bool:
    return key == "checkpoint" and isinstance(value, list)


def _check_known(config: Config, known: Config, request: Request) -> None:
    """An override's key has been checked already, but not those in the user's YAML files."""
    # `evaluate` takes either a checkpoint or files, and its config has the keys of both.
    others = (
        ("checkpoint", *_NOT_FILES, *_NOT_CHECKPOINTS[1:]) if request.verb == "evaluate" else ()
    )
    leaves = dict(flatten(known))
    for key, _ in flatten(config):
        if key not in leaves and not is_within(key, others):
            raise unknown_key(key, known)
    for name in {key.split(".")[1] for key in request.named if key.startswith("encoder.")}:
        if "factory" not in config["encoder"][name]:
            ENCODERS[name]  # Raises if there is none of that name.


def _refuse(named: Collection[str], idle: Collection[str], reason: str) -> None:
    for key in sorted(named):
        if is_within(key, idle):
            raise UserError(f"{key} {reason}")


def _train(request: Request, config: Config) -> Config:
    from mammostyle.checkpoints.loading import describe_checkpoint
    from mammostyle.models import translates

    if request.verb == "train":  # This reserves the folder, which `doctor` must not.
        config["output_dir"] = str(request.lasting_folder())
    last = Path(config["output_dir"], "checkpoints", "last.ckpt")
    if last.exists() and (run := describe_checkpoint(last)[0]):
        for key, value in former_defaults(config, run.config, request.stated).items():
            assign(config, key, value)
    if not translates(config["model"]["name"]):
        for key in sorted(filter(_TRANSLATORS_ONLY.match, request.named)):
            log.warning("%s is ignored: this model learns from the target's whole images.", key)
    return config


def _from_checkpoint(request: Request, config: Config) -> Config:
    """With the checkpoint's file in place of a run's folder, and what that file says."""
    from mammostyle.checkpoints.loading import checkpoint_file, describe_checkpoint
    from mammostyle.checkpoints.profile import is_profile
    from mammostyle.config.inheritance import from_run, inherit, with_preprocessing
    from mammostyle.models import translates

    if config["checkpoint"] is None:
        raise UserError("checkpoint is missing. Give checkpoint=RUN, a run's folder or its file.")
    if isinstance(config["checkpoint"], list):
        raise UserError(f"checkpoint is a list, and `{request.verb}` takes one. Give one.")
    path = checkpoint_file(config["checkpoint"])
    config["checkpoint"], (run, card) = str(path), describe_checkpoint(path)
    draws = card is not None and not translates(card.model["name"], path)
    if request.verb == "translate":
        return with_preprocessing(config, card, request.named)
    if is_profile(path):
        if request.verb != "downstream":
            raise UserError(
                f"checkpoint={path} is a site's profile, which `{request.verb}` does not take. "
                "`translate` does; `train model=physical` scores the same method."
            )
        return config
    if run and draws:
        reason = "is fixed: a progressive GAN's images are those of its run. Omit it."
        _refuse(request.named, _SYNTHESISERS_OWN, reason)
        return from_run(config, run, request.named)
    return inherit(config, run, card, request.named)


def _evaluate(request: Request, config: Config) -> Config:
    from mammostyle.models import translates

    if config["checkpoint"] is None:
        raise _either()
    reason = "would change nothing when scoring {}. Omit it."
    _refuse(request.named, (*_NOT_TRAINING, *_NOT_FILES), reason.format("a checkpoint"))
    config = _from_checkpoint(request, config)
    if translates(config["model"]["name"]):
        _refuse(request.named, _SET_THRESHOLDS, reason.format("a checkpoint"))
    else:
        _refuse(request.named, _NOT_PAIRED, reason.format("a progressive GAN"))
    return config


def _evaluate_files(request: Request, config: Config) -> Config:
    if config["checkpoint"] is not None:
        raise _either()
    idle: tuple[str, ...] = ("trained_on", *_SET_THRESHOLDS)
    subject = "translated.root against its source"
    if config["source"]["root"] is None:
        subject, idle = "a set without source.root", _NOT_PAIRED
    reason = f"would change nothing when scoring {subject}. Omit it."
    _refuse(request.named, (*_NOT_TRAINING, *_NOT_CHECKPOINTS, *idle), reason)
    return config


def _either() -> UserError:
    return UserError(
        "Give either checkpoint=RUN, or translated.root=T to score another tool's output against "
        "source.root=A, target.root=B or both."
    )


def _translate(request: Request, config: Config) -> Config:
    if not any(key.startswith("target.") for key in request.named):
        config["target"]["root"] = None  # A task names one too.
    return _from_checkpoint(request, config)


def _downstream(request: Request, config: Config) -> Config:
    from mammostyle.checkpoints.loading import checkpoint_file

    reason = (
        "would change nothing here. Omit it; the classifier's keys are under `downstream`, such "
        "as downstream.steps and downstream.seeds."
    )
    _refuse(request.named, _NOT_DOWNSTREAM, reason)
    if isinstance(config["checkpoint"], list):
        files = [str(checkpoint_file(str(each)).absolute()) for each in config["checkpoint"]]
        config = config | {"checkpoint": next(iter(files), None), "others": files[1:]}
    return _from_checkpoint(request, config)


def _export(request: Request, config: Config) -> Config:
    if config["what"] not in ("patches", "translator", "images"):
        raise UserError(
            "Give checkpoint=RUN, and what=patches (for another tool), what=translator (for "
            "publishing) or what=images (a progressive GAN's real images)."
        )
    if config["what"] == "translator":
        idle = request.named - {"checkpoint", "what", "output_dir"}
        _refuse(idle, idle, "would change nothing in an exported translator. Omit it.")
    return _from_checkpoint(request, config)


def _sample(request: Request, config: Config) -> Config:
    # The run's seed is not the samples'.
    return _from_checkpoint(request, config) | {"seed": config["seed"]}


def _study(request: Request, config: Config) -> Config:
    """Keys that the user does not name are those of the study that is carried on."""
    from mammostyle.study.database import DATABASE, Study

    if not Path(config["output_dir"], DATABASE).exists():
        return config
    named = {name.removeprefix("domain@") for name in request.named}
    return overlaid(config, Study(Path(config["output_dir"])).settings, named)


def _weights(request: Request, config: Config) -> Config:
    idle = ("checkpoint", "direction")
    _refuse(request.named, idle, "would change nothing here. Give the keys of `train` instead.")
    return {key: value for key, value in config.items() if key not in idle}


_COMPLETIONS: dict[str, Callable[[Request, Config], Config]] = {
    "train": _train,
    "doctor": _train,
    "evaluate": _evaluate,
    "evaluate_files": _evaluate_files,
    "translate": _translate,
    "downstream": _downstream,
    "export": _export,
    "sample": _sample,
    "study": _study,
    "weights": _weights,
}
