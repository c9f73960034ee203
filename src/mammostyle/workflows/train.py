"""`train`"""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from lightning.pytorch import Callback, Trainer

from mammostyle.atomic import write_text
from mammostyle.checkpoints.format import Provenance
from mammostyle.datasets.splits import HashedSplit
from mammostyle.models import translates
from mammostyle.progress import silenced
from mammostyle.report.page import write_report
from mammostyle.settings import plain
from mammostyle.training.divergence import Diverged, DivergenceGuard
from mammostyle.training.forecast import Forecast
from mammostyle.training.kernel_cache import kernels_in
from mammostyle.training.launcher import Stopped
from mammostyle.training.loggers import Logs, open_logs
from mammostyle.training.loss_log import LossLog
from mammostyle.training.metrics_table import MetricsTable
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.stopping import LastCheckpoint
from mammostyle.training.throughput import Throughput
from mammostyle.training.trainer import build_trainer
from mammostyle.training.validation import BestCheckpoint
from mammostyle.workflows.claim import check_folder, claim
from mammostyle.workflows.dashboards import introduce
from mammostyle.workflows.inputs import is_drawn, is_phantom
from mammostyle.workflows.outputs import command, save_settings
from mammostyle.workflows.resume import FormerRun
from mammostyle.workflows.run import Run
from mammostyle.workflows.scoring import draw_report, publish
from mammostyle.workflows.settings import RunSettings
from mammostyle.workflows.synthesiser_training import SynthesiserTraining
from mammostyle.workflows.translator_training import TranslatorTraining

log = logging.getLogger(__name__)

Training = TranslatorTraining | SynthesiserTraining


def train(settings: RunSettings) -> Run:
    """Train a model, or carry on with the one in `output_dir`, and score it on the test patients.

    Raises:
        Stopped: On SIGTERM, SIGUSR1 or SIGUSR2, once the run has been saved.
    """
    settings = replace(settings, trainer=settings.trainer.settled())
    if settings.trainer.is_first:
        with claim("train", settings):
            _train(settings)
    else:
        check_folder("train", settings)
        # Only the first rank reports a stop: launchers kill it as soon as another exits non-zero.
        with silenced(), suppress(Stopped, Diverged):
            _train(settings)
    return Run(settings.output_dir)


def _train(settings: RunSettings) -> None:
    folder, hardware = settings.output_dir, settings.trainer
    former = FormerRun.find(folder)
    if former:
        former.check(settings, pending=True)
    kind = TranslatorTraining if translates(settings.model.name) else SynthesiserTraining
    training = kind.of(settings, former.provenance if former else None)
    settings = replace(training.settings, trainer=replace(hardware, max_steps=training.steps))
    if former:
        former.check(settings)
        former.check_samples(training.samples, training.domains)
        if former.step == training.steps and former.is_finished(tested=settings.test):
            if settings.test:
                former.check_scored(training.scored)
                if not (run := Run(folder)).report.exists() and hardware.is_first:
                    draw_report(run.results, settings)
            log.info("The run in %s is finished, and is left as it is.", folder)
            return
        log.info("Carrying on from step %d", former.step)

    domains = training.domains
    phantom = any(is_phantom(part) for parts in domains.values() for part in parts.values())
    provenance = Provenance(
        plain(settings), HashedSplit.of(domains), phantom, training.intensity_ranges
    )
    log.info(
        "Training %s for %s on %d × %s (%s); writing to %s",
        *(settings.model.name, "1 step" if training.steps == 1 else f"{training.steps} steps"),
        *(hardware.ranks, hardware.device.type, hardware.lightning_precision, folder),
    )
    with ExitStack() as stack:
        logs, loggers = Logs(), []
        if hardware.is_first:
            if former and former.step < training.steps and former.is_finished(tested=False):
                former.set_aside()
            # config.yaml keeps the epochs as asked for, so that it means the same on other ranks.
            save_settings(training.settings, folder)
            stack.enter_context(_telling_how_to_carry_on(folder, hardware.nodes))
            first_step = former.step if former else 0
            table = MetricsTable(folder / "metrics.csv", first_step)
            dashboard, shown = introduce(settings, phantom=phantom)
            drawn = is_drawn(settings, domains)
            logs = stack.enter_context(open_logs(dashboard, folder, shown, first_step, drawn=drawn))
            loggers = [table, *logs.loggers]
        validation, callbacks = _callbacks(training, logs)
        trainer = build_trainer(hardware, training.steps, callbacks, loggers, provenance)
        last = folder / "checkpoints" / "last.ckpt"
        _fit(trainer, training, last if former else None)
        if hardware.is_first:
            outcome = validation.outcome() | ({"scored": training.scored} if settings.test else {})
            write_text(folder / "validation.json", json.dumps(outcome, indent=1))
        if settings.test:
            # Ranks that started in different seconds have different default folders.
            chosen = trainer.strategy.broadcast(last).with_stem(validation.checkpoint)
            results = training.test(chosen)
            if hardware.is_first:
                table.log_metrics(results.scorecard.scalars("test"), training.steps)
                logs.results(results, "test", write_report)
                publish(results, settings)


def _fit(trainer: Trainer, training: Training, resumed: Path | None) -> None:
    model = training.settings.trainer.arrange(training.model)
    try:
        with kernels_in(training.settings.cache_dir):
            trainer.fit(model, training.data, ckpt_path=resumed, weights_only=True)
    except SystemExit:
        if trainer.interrupted:  # Lightning answers Ctrl-C by exiting, which would end a notebook.
            raise KeyboardInterrupt from None
        raise


def _callbacks(training: Training, logs: Logs) -> tuple[BestCheckpoint, list[Callback]]:
    settings, schedule = training.settings, training.settings.trainer
    interval = schedule.val_check_interval or max(training.steps // 20, min(training.steps, 100))
    folder = settings.output_dir / "checkpoints"
    guard = DivergenceGuard(math.gcd(interval, schedule.log_every_n_steps), folder / "last.ckpt")
    validation = training.validation(interval, folder)
    return validation, [
        StepSeeding(settings.seed),
        Forecast(),
        LossLog(schedule.log_every_n_steps),
        Throughput(schedule.log_every_n_steps, logs),
        guard,
        *training.watchers(interval, settings.output_dir / "samples", logs),
        validation,
        LastCheckpoint(interval, schedule.checkpoint_minutes, guard, training.samples),
    ]


@contextmanager
def _telling_how_to_carry_on(folder: Path, nodes: int) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if (folder / "checkpoints/last.ckpt").exists() and not isinstance(error, Diverged):
            launcher = ", under the same launcher" if nodes > 1 else ""
            again = command("train", "--from", str(folder / "config.yaml"))
            log.info("To carry on%s: %s", launcher, again)
        raise
