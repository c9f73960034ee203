"""Scores on the validation patients, and the checkpoints that they choose."""

import logging
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.scorecard import Scorecard
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection, missed_checks
from mammostyle.evaluation.verdict import Thresholds, judge_fidelity
from mammostyle.models.base import TranslationModel
from mammostyle.patches.store import Patches
from mammostyle.training.periodic import Periodic, log_scalars

log = logging.getLogger(__name__)


class BestCheckpoint(Periodic):
    """Keeps the history of validations, and the best one's weights as `best.ckpt`."""

    def __init__(self, interval: int, checkpoint: str, folder: Path) -> None:
        super().__init__(interval)
        self.checkpoint = checkpoint
        self.folder = folder
        self.history: list[dict[str, Any]] = []

    def best(self) -> dict[str, Any]:
        """The validation with the lowest objective."""
        return min(self.history, key=lambda each: each["objective"])

    def record(self, trainer: Trainer, objective: float, values: dict[str, float]) -> bool:
        """Return whether this is the best so far. All ranks must call this together."""
        log_scalars(trainer, {**values, "validation/objective": objective})
        self.history.append({"step": trainer.global_step, "objective": objective, "scores": values})
        improved = self.best() is self.history[-1]
        if improved:
            trainer.save_checkpoint(self.folder / "best.ckpt", weights_only=True)
        return improved

    def outcome(self) -> dict[str, Any]:
        """What `validation.json` holds: the validation of the checkpoint that is selected."""
        return {"format": 1, **(self.best() if self.checkpoint == "best" else self.history[-1])}

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]


class Validation(BestCheckpoint):
    """Chooses by style and content, which it logs beside the baseline."""

    state_key = "Validation"  # As checkpoints have it.

    def __init__(
        self,
        interval: int,
        scorer: Scorer,
        patches: tuple[Patches, Patches],
        selection: Selection,
        limits: Thresholds,
        folder: Path,
    ) -> None:
        super().__init__(interval, selection.checkpoint, folder)
        self.scorer = scorer
        self.source, self.target = patches
        self.selection = selection
        self.limits = limits

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        examiner = Examiner(self.source.preprocessing) if self.selection.by_verdict else None
        arms = self.scorer.validate(model.translator(), self.source, self.target, examiner)
        values = Scorecard({}, arms).scalars("validation")
        objective = self.selection.objective(
            arms, self.limits, faulty=bool(model.faults.get("forward"))
        )
        improved = self.record(trainer, objective, values)
        if examiner:
            findings = judge_fidelity(arms["translated"], {}, self.limits, people=0)
            failed = {
                f"checks_failed/{topic}": sum(check.outcome == "fail" for check in each.checks)
                for topic, each in findings.items()
            }
            log_scalars(trainer, failed)

        distance = self.selection.distance
        missed = ", ".join(check.name for check in missed_checks(arms, self.limits))
        log.info(
            "Step %d of %d: %s %.4g (untranslated %.4g), ssim %.3f%s%s",
            trainer.global_step,
            trainer.max_steps,
            distance,
            arms["translated"][distance].value,
            arms["untranslated"][distance].value,
            arms["translated"]["ssim"].value,
            f", fails {missed}" if missed else "",
            ", the best so far" if improved else "",
        )
