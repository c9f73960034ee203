"""Sample pictures during training."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer

from mammostyle.atomic import atomic_path
from mammostyle.imaging.sample_sheet import sample_sheet
from mammostyle.models.base import TranslationModel
from mammostyle.patches.store import Patches
from mammostyle.training.loggers import Logs
from mammostyle.training.periodic import Periodic

_COLUMNS = 8


class SamplePictures(Periodic):
    """Draws the same validation patches and their translations into `folder`."""

    def __init__(
        self, interval: int, patches: tuple[Patches, Patches], folder: Path, logs: Logs
    ) -> None:
        super().__init__(interval)
        self.source, self.target = (each.spread(_COLUMNS) for each in patches)
        self.phantom = any(record.phantom for each in patches for record in each.records)
        self.folder = folder
        self.logs = logs

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        if not trainer.is_global_zero:
            return
        translated = model.translator()(
            torch.from_numpy(self.source), seeds=range(len(self.source))
        )
        sheet = sample_sheet(
            {
                "source (phantoms)" if self.phantom else "source": self.source,
                f"translated, step {trainer.global_step}": translated.numpy(),
                "target, other patients": self.target,
            }
        )
        with atomic_path(self.folder / f"step_{trainer.global_step:07d}.png") as draft:
            sheet.save(draft)
        self.logs.picture(sheet, trainer.global_step)
