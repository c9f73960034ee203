"""`mammostyle train`"""

import json
import logging
import math
import os
import re
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from lightning.pytorch import Callback

from mammostyle.atomic import write_text
from mammostyle.checkpoints.format import Provenance
from mammostyle.cli.config import Config, Request, assign, command, flatten
from mammostyle.cli.differences import former_defaults
from mammostyle.cli.inputs import RunKeys, is_phantom
from mammostyle.cli.outputs import save_config
from mammostyle.cli.overrides import is_path
from mammostyle.cli.plan import Plan, make_plan, settled
from mammostyle.cli.resume import FormerRun
from mammostyle.cli.synthesis_plan import SynthesisPlan, plan_synthesis
from mammostyle.datasets.splits import HashedSplit
from mammostyle.errors import UserError
from mammostyle.models import translates
from mammostyle.progress import silence
from mammostyle.settings import parse
from mammostyle.training.divergence import Diverged, DivergenceGuard
from mammostyle.training.hardware import Hardware
from mammostyle.training.launcher import leave
from mammostyle.training.loggers import Dashboard, Logs, open_logs
from mammostyle.training.loss_log import LossLog
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.stopping import LastCheckpoint, Stopped
from mammostyle.training.trainer import Schedule, build_trainer
from mammostyle.training.validation import BestCheckpoint

log = logging.getLogger(__name__)

_TRANSLATORS_ONLY = re.compile(
    r"source\.|domain@source|selection\.(encoder|min_ssim)|data\.(augmentation|patch|stride)"
)


@dataclass(frozen=True)
class _Keys:
    test: bool
    trainer: Hardware
    logger: Dashboard


def run(request: Request) -> None:
    hardware = parse(_Keys, request.config).trainer
    config = settled(request.config, hardware)
    config["output_dir"] = str(request.lasting_folder())
    if "SLURM_JOB_ID" in os.environ:
        # Before and after training there is nothing to save, but the job must still be requeued.
        signal.signal(signal.SIGUSR1, leave if hardware.is_first else signal.SIG_IGN)
    if not hardware.is_first:
        logging.getLogger("mammostyle").setLevel(logging.ERROR)
        silence()
    if not translates(config["model"]["name"]):
        for key in sorted(filter(_TRANSLATORS_ONLY.match, request.named)):
            log.warning("%s is ignored: this model learns from the target's whole images.", key)
    # Only the first rank reports a stop: launchers kill it as soon as another exits non-zero.
    try:
        _train(request, config, hardware)
    except Stopped as stop:
        if hardware.is_first:
            leave(stop.number)
    except Diverged:
        if hardware.is_first:
            raise


def _train(request: Request, config: Config, hardware: Hardware) -> None:
    keys, folder = parse(_Keys, config), parse(RunKeys, config).output_dir
    former = FormerRun.find(folder)
    if former:
        for key, value in former_defaults(config, former.provenance.config, request.stated).items():
            assign(config, key, value)
        former.check(config, pending=True)
    planner = make_plan if translates(config["model"]["name"]) else plan_synthesis
    plan = planner(config, hardware, former.provenance if former else None, tested=keys.test)
    # config.yaml keeps the epochs as asked for, so that it means the same on other ranks.
    asked = plan.config
    config = asked | {"trainer": asked["trainer"] | {"max_steps": plan.steps}}
    if former:
        former.check(config)
        former.check_samples(plan.samples, plan.domains)
        if former.step == plan.steps and former.is_finished(tested=keys.test):
            log.info("The run in %s is finished, and is left as it is.", folder)
            return
        log.info("Carrying on from step %d", former.step)

    phantom = any(is_phantom(part) for parts in plan.domains.values() for part in parts.values())
    ranges = plan.intensity_ranges if isinstance(plan, Plan) else {}
    provenance = Provenance(config, HashedSplit.of(plan.domains), phantom, ranges)
    log.info(
        "Training %s for %d steps on %d × %s (%s); writing to %s",
        *(config["model"]["name"], plan.steps, hardware.ranks, hardware.device.type),
        *(hardware.lightning_precision, folder),
    )
    with ExitStack() as stack:
        logs = Logs()
        if hardware.is_first:
            stack.enter_context(_claimed(folder))
            if former and former.step < plan.steps and former.is_finished(tested=False):
                former.set_aside()
            save_config(asked, folder)
            stack.enter_context(_telling_how_to_carry_on(folder, hardware))
            shown = _for_dashboards(config, keys.logger) | {"phantom": phantom}
            logs = stack.enter_context(
                open_logs(keys.logger, folder, shown, former.step if former else 0)
            )
        validation, callbacks = _callbacks(config, plan, logs)
        trainer = build_trainer(hardware, plan.steps, callbacks, logs.loggers, provenance)
        last = folder / "checkpoints" / "last.ckpt" if former else None
        trainer.fit(hardware.arrange(plan.model), plan.data, ckpt_path=last, weights_only=True)
        if hardware.is_first:
            write_text(folder / "validation.json", json.dumps(validation.outcome(), indent=1))
        if keys.test:
            # Ranks that started in different seconds have different default folders.
            chosen = trainer.strategy.broadcast(last or folder / "checkpoints" / "last.ckpt")
            plan.test(config, chosen.with_stem(validation.checkpoint), logs, hardware.is_first)


def _callbacks(
    config: Config, plan: Plan | SynthesisPlan, logs: Logs
) -> tuple[BestCheckpoint, list[Callback]]:
    keys, schedule = parse(RunKeys, config), parse(Schedule, config["trainer"], "trainer")
    interval = schedule.val_check_interval or max(plan.steps // 20, min(plan.steps, 100))
    folder = keys.output_dir / "checkpoints"
    guard = DivergenceGuard(math.gcd(interval, schedule.log_every_n_steps), folder / "last.ckpt")
    validation = plan.validation(interval, folder)
    return validation, [
        StepSeeding(keys.seed),
        LossLog(schedule.log_every_n_steps),
        guard,
        *plan.watchers(interval, keys.output_dir / "samples", logs),
        validation,
        LastCheckpoint(interval, schedule.checkpoint_minutes, guard, plan.samples),
    ]


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    try:
        claim = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another job is running in output_dir={folder}. Name another.") from None
    with claim:
        # What a killed job was writing; a checkpoint's draft can be gigabytes.
        for draft in folder.glob("checkpoints/.draft-*"):
            draft.unlink()
        yield


@contextmanager
def _telling_how_to_carry_on(folder: Path, hardware: Hardware) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if (folder / "checkpoints/last.ckpt").exists() and not isinstance(error, Diverged):
            launcher = ", under the same launcher" if hardware.nodes > 1 else ""
            again = command("train", "--from", str(folder / "config.yaml"))
            log.info("To carry on%s: %s", launcher, again)
        raise


def _for_dashboards(config: Config, dashboard: Dashboard) -> dict[str, Any]:
    """Paths and filters can name people and hospitals."""
    return {
        key: value
        for key, value in flatten(config)
        if dashboard.share_patient_data or not (is_path(key) or ".where" in key or "factory" in key)
    }
