"""Where a run is logged: always to `metrics.csv`, and to a dashboard on request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from PIL import Image

from mammostyle.errors import UserError
from mammostyle.evaluation.results import Results
from mammostyle.training.metrics_table import MetricsTable
from mammostyle.training.wandb_run import ReportWriter, WandbRun, WandbSettings


@dataclass(frozen=True)
class Dashboard(WandbSettings):
    """The `logger` keys."""

    name: Literal["csv", "wandb", "tensorboard"] = "csv"

    def __post_init__(self) -> None:
        if self.name == "tensorboard" and not find_spec("tensorboard"):
            raise UserError("logger=tensorboard needs an extra: pip install '.[tensorboard]'.")


@dataclass(frozen=True)
class Logs:
    """A run's loggers. With no arguments it logs nothing, as every rank but the first should."""

    loggers: tuple[Logger, ...] = ()
    wandb: WandbRun | None = None

    def picture(self, picture: Image.Image, step: int) -> None:
        """Send a picture to the dashboards."""
        for logger in self.loggers:
            if isinstance(logger, TensorBoardLogger):
                logger.experiment.add_image("samples", np.array(picture), step, dataformats="HW")
        if self.wandb:
            self.wandb.picture(picture, step)

    def results(self, results: Results, step: int, write_report: ReportWriter) -> None:
        """Log the test scores. wandb also gets the page that `write_report` writes."""
        for logger in self.loggers:
            logger.log_metrics(results.scorecard.scalars("test"), step=step)
        if self.wandb:
            self.wandb.results(results, write_report)


@contextmanager
def open_logs(
    dashboard: Dashboard, folder: Path, config: Mapping[str, Any], first_step: int
) -> Iterator[Logs]:
    """`config` is flat, and has nothing in it that `dashboard` may not see."""
    loggers: list[Logger] = [MetricsTable(folder / "metrics.csv", first_step)]
    wandb = WandbRun(dashboard, folder, config) if dashboard.name == "wandb" else None
    if wandb:
        loggers.append(wandb.logger)
    if dashboard.name == "tensorboard":
        loggers.append(
            TensorBoardLogger(
                folder, "", "tensorboard", default_hp_metric=False, purge_step=first_step + 1
            )
        )
    finished = False
    try:
        yield Logs(tuple(loggers), wandb)
        finished = True
    finally:
        for logger in loggers:
            logger.finalize("success" if finished else "failed")
        if wandb:
            wandb.close(finished)
