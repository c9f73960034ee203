"""The scoring callback for a Trainer of the user's own."""

from collections.abc import Sequence
from pathlib import Path

from lightning.pytorch import Callback, LightningModule, Trainer

from mammostyle.errors import UserError
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.scorecard import Scorecard
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.models import TranslationModel
from mammostyle.networks.encoders import load_encoder
from mammostyle.patches.store import Patches
from mammostyle.training.alignment import check_alignment


class ValidationScores(Callback):
    """After each epoch, logs the scores of `train` on the DataModule's validation patches.

    `ModelCheckpoint(monitor="validation/objective")` then keeps the weights that `train` would.

    Args:
        encoders: Registered names. The first one's style distance is in the objective.
        min_ssim: Below this, the objective ranks by content instead of style.
        metrics: The `metrics` keys.
        cache_dir: Where the features of real patches are kept.
    """

    def __init__(
        self,
        encoders: Sequence[str] = ("texture",),
        *,
        min_ssim: float = 0.5,
        metrics: MetricSettings | None = None,
        cache_dir: str | Path = "outputs/cache",
    ) -> None:
        if isinstance(encoders, str) or not encoders:
            raise UserError(f"encoders={encoders!r}: give a list of names, such as ['texture'].")
        self.encoders = [load_encoder(name) for name in encoders]
        self.selection = Selection(encoders[0], min_ssim)
        self.metrics = metrics or MetricSettings()
        self.cache_dir = Path(cache_dir).expanduser()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        patches = getattr(getattr(trainer, "datamodule", None), "validation", None)
        if not (patches and isinstance(pl_module, TranslationModel)):
            raise UserError(
                "ValidationScores needs a TranslationModel, and a PatchDataModule with "
                "`validation` patches, which `PatchDataModule.from_folders` gives."
            )
        self.patches: tuple[Patches, Patches] = patches
        self.scorer = Scorer(self.encoders, self.metrics, self.cache_dir, pl_module.device)
        count = min(map(len, patches))
        self.scorer.check_count(count, f"The number of validation patches, {count},")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TranslationModel)
        values = check_alignment(trainer, pl_module, self.patches)
        examiner = Examiner(self.patches[0].preprocessing)
        arms = self.scorer.validate(pl_module.translator(), *self.patches, examiner)
        objective = self.selection.objective(
            arms, Thresholds(), faulty=bool(pl_module.faults["forward"])
        )
        # Every rank holds the same values, so their mean changes nothing.
        pl_module.log_dict(values | Scorecard({}, arms).scalars("validation"), sync_dist=True)
        pl_module.log("validation/objective", objective, prog_bar=True, sync_dist=True)
