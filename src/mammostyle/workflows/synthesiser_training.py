"""Everything that a progressive GAN's training needs, checked and gathered before it starts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from lightning.pytorch import Callback

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.datasets.record import SPLITS, Split
from mammostyle.datasets.splits import require_people, split_domains
from mammostyle.datasets.state import traits
from mammostyle.digest import digest
from mammostyle.errors import Faults
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.models.progan import ProGAN
from mammostyle.models.progan.datamodule import GrowingDataModule, GrowingStream
from mammostyle.models.progan.growth import Growth
from mammostyle.models.progan.synthesiser import Condition
from mammostyle.patches.whole import WholeImages
from mammostyle.training.loggers import Logs
from mammostyle.training.synthesis import SynthesisPictures, SynthesisValidation
from mammostyle.training.validation import BestCheckpoint
from mammostyle.workflows.inputs import Parts, run_records
from mammostyle.workflows.scoring import build_scorer
from mammostyle.workflows.settings import RunSettings
from mammostyle.workflows.synthesis import check_counts, open_whole_images, score_synthesiser

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SynthesiserTraining:
    """A progressive GAN with its whole images. Its members are those of TranslatorTraining."""

    settings: RunSettings
    model: ProGAN
    domains: Mapping[str, Parts]
    data: GrowingDataModule
    images: Mapping[Split, WholeImages]
    scorer: Scorer | None
    """None unless the run is tested, since validation needs no encoder."""
    steps: int
    intensity_ranges: dict[str, IntensityRange] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: RunSettings, former: Provenance | None = None) -> "SynthesiserTraining":
        method, trainer = settings.model.settings, settings.trainer
        growth = method.growth(settings.data.batch_size, trainer.ranks)
        steps = trainer.max_steps or growth.steps
        if steps < growth.growing_steps:
            log.warning(
                "trainer.max_steps=%d ends the run before the model has its full size, which "
                "takes %d steps. To grow faster, lower model.phase_images.",
                *(steps, growth.growing_steps),
            )

        parts, scorer = check_inputs(settings, former)
        splits = SPLITS if settings.test else SPLITS[:2]
        images = open_whole_images(settings, parts, splits, settings.selection.images)
        if scorer:
            check_counts(scorer, images, "test")

        model, data = build_progan(settings, images["train"], growth)
        return cls(settings, model, {"target": parts}, data, images, scorer, steps)

    @property
    def samples(self) -> str:
        sets = [self.images[split] for split in SPLITS[:2]]
        return digest([(each.content, [record.view for record in each.records]) for each in sets])

    @property
    def scored(self) -> str:
        labels = [list(map(traits, part)) for part in self.domains["target"].values()]
        return digest(self.images["test"].content, labels)

    def validation(self, interval: int, folder: Path) -> BestCheckpoint:
        real, chosen = self.images["validation"], self.settings.selection
        count, seed = chosen.images or len(real), self.settings.split_seed
        return SynthesisValidation(interval, chosen.checkpoint, folder, real, count, seed)

    def watchers(self, interval: int, pictures: Path, logs: Logs) -> list[Callback]:
        return [SynthesisPictures(interval, self.images["validation"], pictures, logs)]

    def test(self, path: Path) -> Results:
        assert self.scorer, "the run was prepared without a test"
        checkpoint, parts = read_synthesiser(path), self.domains["target"]
        log.info("Scoring %s, from step %d", path.name, checkpoint.step)
        return score_synthesiser(self.settings, checkpoint, self.scorer, parts, self.images, "test")


def check_inputs(
    settings: RunSettings, former: Provenance | None = None
) -> tuple[Parts, Scorer | None]:
    """The target's splits and, if the run is tested, its scorer. One error reports every fault."""
    faults, known = Faults(), former.split if former else None
    with faults.noted():
        records = run_records(
            settings, "target", known if settings.trainer.ignore_new_images else None
        )
        (parts,) = split_domains([records], settings.split_seed, known)
        require_people(parts, "target")
    with faults.noted():
        scorer = build_scorer(settings, paired=False) if settings.test else None
    faults.raise_any()
    return parts, scorer


def build_progan(
    settings: RunSettings, train: WholeImages, growth: Growth
) -> tuple[ProGAN, GrowingDataModule]:
    """A new model that knows the conditions of the `train` images, and the stream of those."""
    method = settings.model.settings
    seen = list(map(Condition, (each.view for each in train.records), train.mask_sizes))
    if strangers := sum(each.view not in method.views for each in seen):
        log.info("%d training images are of none of model.views, and get no view.", strangers)
    torch.manual_seed(settings.seed)
    model = ProGAN(method, growth)
    model.synthesiser.conditions.fit(seen)
    labels = model.synthesiser.conditions.labels(seen)
    stream = GrowingStream(train, labels, growth, settings.seed)
    return model, GrowingDataModule(stream, settings.data.num_workers, endless=True)
