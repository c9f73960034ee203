"""`mammostyle train --multirun`: Hydra chooses and launches the jobs, each a process of its own.

Run inside Hydra's process, every extra DDP rank would start the whole sweep again.
"""

import logging
import math
import os
import re
import sys
from collections.abc import Sequence, Set
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from mammostyle.config.composition import own_hydra
from mammostyle.config.job_pool import JobPool, Process, visible_gpus
from mammostyle.config.optuna_study import continue_study
from mammostyle.config.overrides import quote, with_column_names
from mammostyle.config.request import Request
from mammostyle.config.verbs import anchored
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.settings import Config, as_overrides, assign, key_of
from mammostyle.training.launcher import check_on_node, under_srun, under_torchrun
from mammostyle.workflows.claim import claim
from mammostyle.workflows.dashboards import run_name
from mammostyle.workflows.differences import (
    SCHEDULE,
    decisive,
    former_defaults,
    refuse_differences,
)
from mammostyle.workflows.outputs import load_config, save_settings
from mammostyle.workflows.ranking import Job, defines_task, summarise
from mammostyle.workflows.results import Result

log = logging.getLogger(__name__)

# A grid over these is a set of experiments. Over anything else it is a search.
_EXPERIMENTAL = {"task", "model", "seed", "split_seed", "source.root", "target.root"}


def sweep(request: Request) -> tuple[Result, str]:
    """Run the jobs that are still to do. Return their ranking, and why the sweep failed, if so."""
    if under_torchrun() or under_srun():
        raise UserError(
            "Under torchrun or a multi-task srun, each rank would run a sweep of its own. Start "
            "it as one process, with trainer=ddp or trainer=a100."
        )
    folder = request.lasting_folder()
    with claim("sweep", anchored(request.config) | {"output_dir": folder}):
        return _sweep(request, folder)


def _sweep(request: Request, folder: Path) -> tuple[Result, str]:
    swept = set(_swept(request.overrides))
    overrides = [each for each in request.overrides if key_of(each) != "output_dir"]
    config = deepcopy(request.config)
    if begun := min(folder.glob("*/job.yaml"), default=None):
        stated = {*request.named, *(request.sweeper.get("params") or ())}
        kept = former_defaults(config, load_config(begun), stated)
        overrides += as_overrides(kept)
        for key, value in kept.items():
            assign(config, key, value)
    overrides += [
        f"output_dir={quote(str(folder))}",
        f"hydra.sweep.dir={quote(str(folder))}",
        "hydra.sweep.subdir=.",
        "hydra.output_subdir=null",
        "hydra/job_logging=none",
        "hydra/hydra_logging=none",
    ]
    is_study = "OptunaSweeper" in request.sweeper["_target_"]
    is_local = "BasicLauncher" in request.sweeper["launcher"]
    if is_local:
        check_on_node()
    pool = JobPool(visible_gpus() if is_local else ())
    if is_study:
        _check_study(request, swept)
        if "seed" in swept:
            # As a list, the seeds are no choice of Optuna's, which would search for a lucky one.
            config = config | {"seed": _seeds(request)}
            overrides = [each for each in overrides if key_of(each) != "seed"]
            overrides.append(f"seed={config['seed']}")
        overrides += continue_study(folder, request.sweeper, config)
        if pool.gpus and "hydra.sweeper.n_jobs" not in request.named:
            seeds = len(config["seed"]) if isinstance(config["seed"], list) else 1
            trials = math.ceil(len(pool.gpus) // pool.share(config["trainer"]) / seeds)
            overrides.append(f"hydra.sweeper.n_jobs={max(trials, request.sweeper['n_jobs'])}")
    if len(pool.gpus) > 1 and config["trainer"]["devices"] == "auto":
        log.info("Each job takes every GPU. trainer.devices=1 runs one job on each instead.")
    if "test" not in request.named and (is_study or swept - _EXPERIMENTAL):
        log.info("This sweep searches among settings, so its jobs leave the test people alone.")
        overrides.append("test=false")

    if "hydra.sweeper.n_trials=0" not in overrides:
        # Hydra takes a multirun's arguments from nowhere else.
        former, sys.argv = sys.argv, [sys.argv[0], "--multirun", *overrides]
        # Otherwise Hydra prints a traceback for any mistake, and exits.
        os.environ.setdefault("HYDRA_FULL_ERROR", "1")

        varied = swept | set(request.sweeper.get("params") or ())

        def job(composed: DictConfig) -> _Objective | float:
            return _submit(composed, pool, varied) if is_local else _run_job(composed, varied)

        try:
            with own_hydra(request.conf, overrides), pool.working() if is_local else nullcontext():
                hydra.main(str(request.conf), "train", version_base="1.3")(job)()
        except (SystemExit, KeyboardInterrupt):
            log.info("To carry on: %s", request.command(folder))
            raise
        finally:
            sys.argv = former
    jobs = Job.load_all(folder)
    failed, failure = [job for job in jobs if job.objective is None], ""
    if len(failed) == len(jobs) or (failed and not is_study):
        failure = (
            f"{len(failed)} of {len(jobs)} jobs failed. To try again: {request.command(folder)}"
        )
    return summarise(jobs, folder), failure


def _check_study(request: Request, swept: Set[str]) -> None:
    if request.config["test"] and "test" in request.named:
        raise UserError("Trials never score test patients. Omit test=true, and evaluate the best.")
    space = [f"{key}={values}" for key, values in (request.sweeper["params"] or {}).items()]
    searched = {key for key in _swept(space) if key not in request.named}
    if "seed" in searched:
        raise UserError(
            "hydra.sweeper.params has seed, so the study would search for a lucky one. Give "
            "seed=0,1,2 on the command line instead, and each trial is the mean of those seeds."
        )
    if tasks := sorted(filter(defines_task, searched | swept)):
        raise UserError(
            f"A study cannot search over {', '.join(tasks)}: each value puts the objective on "
            "other images or another scale. Run a study for each value."
        )


def _swept(overrides: Sequence[str]) -> dict[str, Override]:
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    return {each.get_key_element().lstrip("+"): each for each in parsed if each.is_sweep_override()}


def _seeds(request: Request) -> list[object]:
    override = _swept(request.overrides)["seed"]
    if not override.is_discrete_sweep():
        raise UserError(f"{override.input_line} names no seeds. List them, as in seed=0,1,2.")
    return list(dict.fromkeys(override.sweep_iterator()))


def _run_job(composed: DictConfig, varied: Set[str]) -> float:
    """Return the objective, in a process that a launcher such as submitit has started for it."""
    pool = JobPool()
    with pool.working():
        return float(_submit(composed, pool, varied))


@dataclass(frozen=True)
class _Objective:
    """The mean over a trial's seeds, which is waited for only when it is read.

    Hydra's own launcher runs jobs in turn, and Optuna reads a batch's results after the last.
    """

    pool: JobPool
    processes: Sequence[Process]

    def __float__(self) -> float:
        return fmean(map(self.pool.objective, self.processes))


def _submit(composed: DictConfig, pool: JobPool, varied: Set[str]) -> _Objective:
    config = with_column_names(cast(Config, OmegaConf.to_container(composed, resolve=True)))
    overrides = [each for each in HydraConfig.get().overrides.task if key_of(each) != "output_dir"]
    for override in overrides:  # A key that the user adds serves interpolations alone.
        key = key_of(override)
        if re.match(r"\+\w+=", override) and key not in HydraConfig.get().runtime.choices:
            config.pop(key, None)
    jobs, prunable = [(config, overrides)], _is_study() and config["prune"]
    if isinstance(config["seed"], list) and _is_study():
        others = [each for each in overrides if key_of(each) != "seed"]
        jobs = [(deepcopy(config) | {"seed": n}, [*others, f"seed={n}"]) for n in config["seed"]]
        prunable = False  # Seeds are asked for since one run's luck is not trusted.
    return _Objective(pool, [_start(*each, pool, varied, prunable) for each in jobs])


def _is_study() -> bool:
    return "OptunaSweeper" in HydraConfig.get().sweeper._target_


def _start(
    config: Config, overrides: list[str], pool: JobPool, varied: Set[str], prunable: bool
) -> Process:
    """Begin training in a fresh process, once there is room for it."""
    root = Path(config["output_dir"])
    folder = _trial_folder(root, config) if _is_study() else root / str(HydraConfig.get().job.num)
    config["output_dir"] = str(folder)
    if (logger := config["logger"])["kind"] == "wandb":
        logger["group"] = logger["group"] or f"sweep-{digest(str(root))[:8]}"
        logger["name"] = run_name(config, [each for each in overrides if key_of(each) in varied])
    if (folder / "checkpoints").exists():
        # Jobs are numbered by position, so a changed grid would meet another job's folder.
        then, now = decisive(load_config(folder / "job.yaml")), decisive(config)
        schedule = {key: then[key] for key in SCHEDULE if key in then}
        refuse_differences(then, now | schedule, f"{folder} holds a job")
    share = pool.share(config["trainer"])
    pool.make_room(folder, share)
    save_settings(anchored(config), folder, "job.yaml")
    return pool.start(folder, overrides, share, prunable)


def _trial_folder(root: Path, config: Config) -> Path:
    """A continued study numbers its jobs from 0 again, so its trials go by their settings."""
    settings = decisive(config)
    same = (file for file in root.glob("*/job.yaml") if decisive(load_config(file)) == settings)
    return next(same, root / f"trial_{digest(settings)[:8]}" / "job.yaml").parent
