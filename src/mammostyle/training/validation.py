"""Scores on the validation people, and the checkpoints that they choose."""

import logging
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
    """Logs style and content beside the baseline, and writes `best.ckpt`."""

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
        self.history: list[dict[str, Any]] = []

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        arms = self.scorer.validate(model.translator(), self.source, self.target)
        objective = self.selection.objective(arms)
        values = Scorecard({}, arms).scalars("validation")
        log_scalars(trainer, {**values, "validation/objective": objective})

        improved = all(objective < earlier["objective"] for earlier in self.history)
        self.history.append({"step": trainer.global_step, "objective": objective, "scores": values})
        if improved:
            trainer.save_checkpoint(self.folder / "best.ckpt", weights_only=True)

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

    def outcome(self) -> dict[str, Any]:
        """What `validation.json` holds: the validation of the checkpoint that is selected."""
        best = min(self.history, key=lambda each: each["objective"])
        return {"format": 1, **(best if self.selection.checkpoint == "best" else self.history[-1])}

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]
