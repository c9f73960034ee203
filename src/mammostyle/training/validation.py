"""Scores on the validation people, and the checkpoints that they choose."""

import logging
import math
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from mammostyle.evaluation.scorecard import Scorecard
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection
from mammostyle.evaluation.style import distance_names
from mammostyle.models.base import TranslationModel
from mammostyle.patches.store import Patches
from mammostyle.training.cadence import Periodic, log_scalars

log = logging.getLogger(__name__)


class Validation(Periodic):
    """Logs style and content beside the baseline, and writes `best.ckpt` and `last.ckpt`."""

    def __init__(
        self,
        interval: int,
        scorer: Scorer,
        patches: tuple[Patches, Patches],
        selection: Selection,
        folder: Path,
    ) -> None:
        super().__init__(interval)
        self.scorer = scorer
        self.source, self.target = patches
        self.selection = selection
        self.folder = folder
        self.best = math.inf

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        arms = self.scorer.validate(model.translator(), self.source, self.target)
        objective = self.selection.objective(arms)
        values = Scorecard({}, arms).scalars("validation")
        log_scalars(trainer, {**values, "validation/objective": objective})

        improved = objective < self.best
        if improved:
            self.best = objective
            trainer.save_checkpoint(self.folder / "best.ckpt", weights_only=True)
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)

        distance, _ = distance_names(self.selection.encoder)
        log.info(
            "Step %d of %d: %s %.4g (untranslated %.4g), ssim %.3f%s",
            trainer.global_step,
            trainer.max_steps,
            distance,
            arms["translated"][distance].value,
            arms["untranslated"][distance].value,
            arms["translated"]["ssim"].value,
            ", the best so far" if improved else "",
        )

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]
