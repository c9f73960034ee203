"""Everything that a translator's training needs, checked and gathered before it starts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.datasets.state import traits
from mammostyle.digest import digest
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.models import TranslationModel
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.datamodule import PatchDataModule
from mammostyle.patches.store import Patches
from mammostyle.training.alignment import AlignmentWatch
from mammostyle.training.loggers import Logs
from mammostyle.training.pictures import SamplePictures
from mammostyle.training.validation import BestCheckpoint, Validation
from mammostyle.workflows.inputs import SIDES, Parts, open_patches
from mammostyle.workflows.preflight import Preflight, splits_of
from mammostyle.workflows.scoring import fewest_scored, score_checkpoint
from mammostyle.workflows.settings import RunSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TranslatorTraining:
    """A model with its patches, ready for the Trainer."""

    settings: RunSettings
    """As they were given, but with the rule for the images' scale settled."""
    model: TranslationModel[Any]
    domains: Mapping[str, Parts]
    data: PatchDataModule
    held_out: tuple[Patches, Patches]
    scorer: Scorer
    selection: Selection
    steps: int
    encoder: Encoder | None
    """The one that the model trains against."""
    scored: str
    """Identifies the test patches' files, and every image's labels."""

    @classmethod
    def of(cls, settings: RunSettings, former: Provenance | None = None) -> "TranslatorTraining":
        """The cheap checks come first. Unless the run is tested, no test image is decoded.

        A run that carries on from a `former` one keeps its split and its scale.
        """
        return cls.after(Preflight.of(settings, former))

    @classmethod
    def after(cls, checked: Preflight) -> "TranslatorTraining":
        """Cut the patches, and prepare the model on them."""
        settings, model, domains = checked.settings, checked.model, checked.domains
        scorer, encoder, selection = checked.scorer, checked.encoder, checked.selection
        patches = open_patches(settings, domains, splits_of(settings), fewest_scored(settings))
        for split, pair in patches.items():
            sizes = (len(pair[0]), *(len(set(each.people)) for each in pair))
            log.info("%s: %d patches each, of %d source and %d target people", split, *sizes)
        (source, target), (held_source, held_target) = patches["train"], patches["validation"]
        model.prepare(source, target, encoder)
        data = PatchDataModule(source, target, settings.data, settings.seed, endless=True)
        trainer, held_out = settings.trainer, (held_source, held_target)
        steps = model.fixed_steps or trainer.max_steps
        steps = steps or data.steps(model.settings.epochs, trainer.ranks)
        tested = [each.content for each in patches.get("test", ())]
        scored = digest(tested, list(map(traits, checked.records)))
        return cls(
            settings, model, domains, data, held_out, scorer, selection, steps, encoder, scored
        )

    @property
    def samples(self) -> str:
        """Identifies the patches that train and choose the model, and the encoders."""
        draws = (self.data.stream.source, self.data.stream.target, *self.held_out)
        places = [
            (each.content, each.origins, [(r.fingerprint, r.spacing_mm) for r in each.records])
            for each in draws
        ]
        encoders = filter(None, [*self.scorer.encoders, self.encoder])
        return digest(places, [encoder.checksum for encoder in encoders])

    @property
    def intensity_ranges(self) -> dict[str, IntensityRange]:
        """Of each side's training images."""
        return {side: getattr(self.data.stream, side).intensity_range for side in SIDES}

    def validation(self, interval: int, folder: Path) -> BestCheckpoint:
        """The callback that writes `best.ckpt` to `folder`."""
        limits = self.settings.verdict
        return Validation(interval, self.scorer, self.held_out, self.selection, limits, folder)

    def watchers(self, interval: int, pictures: Path, logs: Logs) -> list[Callback]:
        """The callbacks that run just before each validation."""
        return [
            AlignmentWatch(interval, self.held_out),
            SamplePictures(interval, self.held_out, pictures, logs),
        ]

    def test(self, path: Path) -> Results:
        """Score a checkpoint on the test patients. All ranks must call this together."""
        checkpoint = read_checkpoint(path)
        log.info("Scoring %s, from step %d", path.name, checkpoint.step)
        return score_checkpoint(self.settings, checkpoint, self.scorer, self.domains, "test")
