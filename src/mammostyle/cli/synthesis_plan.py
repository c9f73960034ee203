"""Everything that a progressive GAN's run needs, checked and gathered before it starts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import torch
from lightning.pytorch import Callback
from pydantic import Field

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.cli.config import Config
from mammostyle.cli.inputs import Parts, RunKeys, open_domain
from mammostyle.cli.synthesis_inputs import open_whole_images
from mammostyle.cli.synthesis_testing import build_set_scorer, check_counts, score_synthesiser
from mammostyle.cli.testing import publish
from mammostyle.datasets.splits import SPLITS, Split, require_people, split_domains
from mammostyle.digest import digest
from mammostyle.evaluation.scoring import Scorer
from mammostyle.models.progan import ProGAN, ProGANSettings
from mammostyle.models.progan.datamodule import GrowingDataModule, GrowingStream
from mammostyle.models.progan.synthesiser import Condition
from mammostyle.patches.datamodule import Loading
from mammostyle.patches.whole import WholeImages
from mammostyle.report.page import write_report
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware
from mammostyle.training.loggers import Logs
from mammostyle.training.synthesis import SynthesisPictures, SynthesisValidation
from mammostyle.training.trainer import Schedule
from mammostyle.training.validation import BestCheckpoint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Selection:
    checkpoint: Literal["best", "last"]
    images: Annotated[int, Field(ge=2, le=16_384)]
    """Samples in each validation, and the most real images of any set that is scored."""


@dataclass(frozen=True)
class SynthesisPlan:
    config: Config
    model: ProGAN
    domains: Mapping[str, Parts]
    data: GrowingDataModule
    images: Mapping[Split, WholeImages]
    scorer: Scorer | None
    """None unless the run is tested, since validation needs no encoder."""
    selection: _Selection
    split_seed: int
    steps: int

    @property
    def samples(self) -> str:
        """Identifies the images that train and choose the model."""
        records = (self.images[split].records for split in SPLITS[:2])
        return digest([[(record.fingerprint, record.view) for record in each] for each in records])

    def validation(self, interval: int, folder: Path) -> BestCheckpoint:
        real, chosen = self.images["validation"], self.selection
        return SynthesisValidation(
            interval, chosen.checkpoint, folder, real, chosen.images, self.split_seed
        )

    def watchers(self, interval: int, pictures: Path, logs: Logs) -> list[Callback]:
        return [SynthesisPictures(interval, self.images["validation"], pictures, logs)]

    def test(self, config: Config, path: Path, logs: Logs, is_first: bool) -> None:
        """Score a checkpoint against the test people. All ranks must call this together."""
        assert self.scorer, "the run was planned without a test"
        checkpoint = read_synthesiser(path)
        log.info("Scoring %s, from step %d", path.name, checkpoint.step)
        results = score_synthesiser(
            config, checkpoint, self.scorer, self.domains["target"], self.images, "test"
        )
        if is_first:
            publish(results, config)
            logs.results(results, self.steps, write_report)


def plan_synthesis(
    config: Config, hardware: Hardware, former: Provenance | None = None, *, tested: bool
) -> SynthesisPlan:
    """The cheap checks come first. Unless the run is `tested`, no test image is decoded."""
    keys = parse(RunKeys, config)
    schedule = parse(Schedule, config["trainer"], "trainer")
    loading = parse(Loading, config["data"], "data")
    selection = parse(_Selection, config["selection"], "selection")
    settings = parse(ProGANSettings, config["model"], "model")
    growth = settings.growth(loading.batch_size, hardware.ranks)
    steps = schedule.max_steps or growth.steps
    if steps < growth.growing_steps:
        log.warning(
            "trainer.max_steps=%d ends the run before the model has its full size, which takes %d "
            "steps. To grow faster, lower model.phase_images.",
            *(steps, growth.growing_steps),
        )

    records = open_domain(config, "target").records
    (parts,) = split_domains([records], keys.split_seed, former.split if former else None)
    require_people(parts, "target")
    scorer = build_set_scorer(config, hardware.device) if tested else None
    images = open_whole_images(config, parts, SPLITS if tested else SPLITS[:2], selection.images)
    if scorer:
        check_counts(scorer, images, "test")
    train = images["train"]
    seen = [
        Condition(r.view, size) for r, size in zip(train.records, train.mask_sizes, strict=True)
    ]
    if strangers := sum(each.view not in settings.views for each in seen):
        log.info("%d training images are of none of model.views, and get no view.", strangers)

    torch.manual_seed(keys.seed)
    model = ProGAN(settings, growth)
    model.synthesiser.conditions.fit(seen)
    stream = GrowingStream(train, model.synthesiser.conditions.labels(seen), growth, keys.seed)
    data = GrowingDataModule(stream, loading.num_workers, endless=True)
    domains = {"target": parts}
    return SynthesisPlan(
        config, model, domains, data, images, scorer, selection, keys.split_seed, steps
    )
