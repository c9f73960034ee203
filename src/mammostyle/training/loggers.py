"""Where a run is logged: always to `metrics.csv`, and to a dashboard on request."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from PIL import Image

from mammostyle.datasets.spreadsheet import read_table
from mammostyle.errors import UserError
from mammostyle.evaluation.results import Results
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
    loggers: list[Logger] = [_table(folder, first_step)]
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


def _table(folder: Path, first_step: int) -> CSVLogger:
    """Lightning deletes an earlier table, so its rows up to the resumed step are logged again."""
    file, spare = folder / "metrics.csv", folder / "metrics.before_resuming.csv"
    if first_step and file.exists() and not spare.exists():
        file.replace(spare)
    rows = read_table(spare) if spare.exists() and spare.stat().st_size else []
    table = CSVLogger(folder, name="", version="", flush_logs_every_n_steps=10**9)
    for row in rows:
        values: dict[str, Any] = {name: float(cell) for name, cell in row.cells.items() if cell}
        if values.get("step", math.inf) <= first_step:
            table.log_metrics(values, int(values["step"]))
    table.save()
    spare.unlink(missing_ok=True)
    return table
