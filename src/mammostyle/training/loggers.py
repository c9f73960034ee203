"""The dashboards, wandb and TensorBoard."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from PIL import Image

from mammostyle.errors import UserError
from mammostyle.evaluation.results import Results
from mammostyle.training.wandb_run import ReportWriter, WandbRun, WandbSettings


@dataclass(frozen=True)
class Dashboard(WandbSettings):
    """The `logger` keys."""

    kind: Literal["csv", "wandb", "tensorboard"] = "csv"

    def __post_init__(self) -> None:
        if self.name and self.kind != "wandb":
            raise UserError(f"logger.name={self.name} names a wandb run. Add logger=wandb.")
        if self.kind == "tensorboard" and not find_spec("tensorboard"):
            raise UserError("logger=tensorboard needs an extra: pip install '.[tensorboard]'.")


@dataclass(frozen=True)
class Logs:
    """A job's dashboards. With no arguments it logs nothing, as every rank but the first should."""

    board: TensorBoardLogger | None = None
    wandb: WandbRun | None = None
    config: Mapping[str, Any] = field(default_factory=dict)

    @property
    def loggers(self) -> list[Logger]:
        """For the Trainer."""
        return [each for each in (self.board, self.wandb and self.wandb.logger) if each]

    def picture(self, picture: Image.Image, step: int) -> None:
        """Send a picture."""
        if self.board:
            self.board.experiment.add_image("samples", np.array(picture), step, dataformats="HW")
        if self.wandb:
            self.wandb.picture(picture, step)

    def results(self, results: Results, split: str, write_report: ReportWriter) -> None:
        """Send the final scores, which are no curves. wandb also gets the report."""
        if self.board:
            # HParams reads its columns from scalars, so these go into a run of their own.
            scores = results.scorecard.scalars(split)
            self.board.experiment.add_hparams(
                {k: v if isinstance(v, int | float) else str(v) for k, v in self.config.items()},
                {name: value for name, value in scores.items() if "/translated/" in name},
                run_name="scores",
            )
        if self.wandb:
            self.wandb.results(results, split, write_report)


@contextmanager
def open_logs(
    dashboard: Dashboard,
    folder: Path,
    config: Mapping[str, Any],
    first_step: int = 0,
    *,
    drawn: bool = False,
) -> Iterator[Logs]:
    """Open the dashboard of a job that writes to `folder`.

    Args:
        config: Flat, with nothing in it that `dashboard` may not see.
        drawn: Whether every image is one of our phantoms, so that pictures show no patient.
    """
    board = wandb = None
    if dashboard.kind == "wandb":
        wandb = WandbRun(dashboard, folder, config, drawn=drawn)
    if dashboard.kind == "tensorboard":
        board = TensorBoardLogger(
            folder, "", "tensorboard", default_hp_metric=False, purge_step=first_step + 1
        )
    logs = Logs(board, wandb, config)
    finished = False
    try:
        yield logs
        finished = True
    finally:
        for logger in logs.loggers:
            logger.finalize("success" if finished else "failed")
        if wandb:
            wandb.close(finished)
