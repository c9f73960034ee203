"""One wandb run for each job. Pictures and identifiers reach it only if the user says so."""

import logging
import os
import secrets
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from lightning.pytorch.loggers import WandbLogger
from PIL import Image
from pydantic import Field

from mammostyle.atomic import write_text
from mammostyle.evaluation.results import Results

log = logging.getLogger(__name__)

ReportWriter = Callable[..., object]
"""Takes the results, the path of the page, and `shareable=`."""

_STEP = "trainer/global_step"
_CONNECT_SECONDS = 30
_FINISH_SECONDS = 45  # Well within SLURM's warning. What is left over waits for `wandb sync`.


@dataclass(frozen=True)
class WandbSettings:
    """The `logger` keys that wandb reads."""

    name: str | None = None
    tags: tuple[Annotated[str, Field(min_length=1, max_length=64)], ...] = ()
    project: str = "mammostyle"
    entity: str | None = None
    group: str | None = None
    mode: Literal["online", "offline"] = "online"
    share_patient_data: bool = False


class WandbRun:
    """A wandb run that carries on when its job is resumed, and goes offline if it must."""

    def __init__(
        self, settings: WandbSettings, folder: Path, config: Mapping[str, Any], *, drawn: bool
    ) -> None:
        # wandb reports its errors over the network, even offline, unless told before the import.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self.wandb = wandb
        self.settings = settings
        self.folder = folder
        self.shows_pictures = drawn or settings.share_patient_data
        online = settings.mode == "online" and os.environ.get("WANDB_MODE", "online") == "online"
        try:
            online = online and wandb.login(prompt=False, verify=False)
            self.run = self._start("online" if online else "offline", config)
        except wandb.Error as error:
            log.warning("wandb cannot be reached, so it logs offline: %s", error)
            wandb.teardown()
            self.run = self._start("offline", config)
        self.run.define_metric("*", step_metric=_STEP)
        self.logger = WandbLogger(experiment=self.run)

    def _start(self, mode: Literal["online", "offline"], config: Mapping[str, Any]) -> Any:
        name = self.folder / "wandb" / "run_id"
        if not name.exists():
            write_text(name, secrets.token_hex(8))
        return self.wandb.init(
            id=name.read_text(encoding="utf-8"),
            resume="allow",
            mode=mode,
            dir=self.folder,
            name=self.settings.name,
            tags=self.settings.tags,
            project=self.settings.project,
            entity=self.settings.entity,
            group=self.settings.group,
            config=dict(config),
            # By default wandb takes the terminal's text and the command line, which name files.
            settings=self.wandb.Settings(
                console="off",
                x_disable_meta=True,
                disable_git=True,
                save_code=False,
                silent=True,
                init_timeout=_CONNECT_SECONDS,
                finish_timeout=_FINISH_SECONDS,
            ),
        )

    def picture(self, picture: Image.Image, step: int) -> None:
        """Log a picture, if it shows phantoms or patient data may be shared."""
        if self.shows_pictures:
            self.run.log({"samples": self.wandb.Image(picture), _STEP: step})

    def results(self, results: Results, split: str, write_report: ReportWriter) -> None:
        """Put the scores and the verdict into the summary, and log the report."""
        # No wandb.Table: it is staged in the user's home, and an offline run records that path.
        summary: dict[str, object] = {**results.scorecard.scalars(split)}
        for name, score in results.scorecard.arms["translated"].items():
            if score.low is not None:
                summary[f"{split}/translated/{name}_interval"] = [score.low, score.high]
        summary |= {
            f"verdict/{name}": each.outcome for name, each in results.analysis.verdict.items()
        }
        summary |= {"verdict/overall": results.analysis.outcome}
        self.run.summary.update(summary | {"phantom": results.scorecard.settings["phantom"]})
        page = self.folder / "wandb" / "report.html"
        write_report(results, page, shareable=not self.settings.share_patient_data)
        self.run.log({"report": self.wandb.Html(page.read_text(encoding="utf-8"), inject=False)})

    def close(self, finished: bool) -> None:
        """End the run, and say where it is."""
        offline, url = self.run.offline, None if self.run.offline else self.run.url
        self.run.finish(exit_code=0 if finished else 1)
        parts = f"{shlex.quote(str(self.folder / 'wandb'))}/offline-run-*"
        log.info(
            f"wandb logged offline. To upload: wandb login, then wandb sync {parts}"
            if offline
            else f"wandb run: {url}"
        )
