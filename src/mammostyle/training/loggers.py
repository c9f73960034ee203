"""Where losses and scores are logged: always to `metrics.csv`, and to a dashboard on request."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dashboard:
    name: Literal["csv", "wandb"] = "csv"
    project: str = "mammostyle"
    mode: Literal["offline", "online"] = "offline"


@contextmanager
def open_loggers(dashboard: Dashboard, folder: Path) -> Iterator[list[Logger]]:
    table = CSVLogger(folder, name="", version="")
    if dashboard.name == "csv":
        yield [table]
        return
    # wandb reports its own errors over the network, even offline, unless told before the import.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    try:
        yield [table, WandbLogger(save_dir=folder, project=dashboard.project, mode=dashboard.mode)]
    finally:
        wandb.finish()
