"""Everything that a translator's training needs, checked and gathered before it starts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.datasets.record import SPLITS, Record
from mammostyle.datasets.splits import require_people, split_domains
from mammostyle.datasets.state import traits
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.models import TranslationModel
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.datamodule import PatchDataModule
from mammostyle.patches.store import Patches
from mammostyle.registry import MODELS
from mammostyle.training.alignment import AlignmentWatch
from mammostyle.training.loggers import Logs
from mammostyle.training.pictures import SamplePictures
from mammostyle.training.validation import BestCheckpoint, Validation
from mammostyle.workflows.inputs import SIDES, Parts, open_patches, run_records
from mammostyle.workflows.scale import check_scale, with_one_scale
from mammostyle.workflows.scoring import build_encoder, build_scorer, score_checkpoint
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
        torch.manual_seed(settings.seed)
        model = MODELS[settings.model.name](settings.model.settings)
        model.check_patch_size(settings.data.patch_size)

        only = former.split if former and settings.trainer.ignore_new_images else None
        records = [run_records(settings, side, only) for side in SIDES]
        _check_distinct(*records)
        if not (former and former.config["data"]["spacing_mm"]):
            settings = replace(settings, data=with_one_scale(settings.data, [*chain(*records)]))
        check_scale(dict(zip(SIDES, records, strict=True)), settings.data)
        parts = split_domains(records, settings.split_seed, former.split if former else None)
        domains = dict(zip(SIDES, parts, strict=True))
        for side in SIDES:
            require_people(domains[side], side)

        scorer, counts = build_scorer(settings), settings.data.patches
        encoder = build_encoder(model.encoder_name, settings) if model.encoder_name else None
        selection = _selection(settings)
        splits = SPLITS if settings.test else SPLITS[:2]
        for split in splits[1:]:
            scorer.check_count(counts[split], f"data.patches.{split}={counts[split]}")

        patches = open_patches(settings, domains, splits)
        for split, pair in patches.items():
            sizes = (counts[split], *(len(set(each.people)) for each in pair))
            log.info("%s: %d patches each, of %d source and %d target people", split, *sizes)
        (source, target), (held_source, held_target) = patches["train"], patches["validation"]
        model.prepare(source, target, encoder)
        data = PatchDataModule(source, target, settings.data, settings.seed, endless=True)
        trainer, held_out = settings.trainer, (held_source, held_target)
        steps = model.fixed_steps or trainer.max_steps
        steps = steps or data.steps(model.settings.epochs, trainer.ranks)
        tested = [each.content for each in patches.get("test", ())]
        scored = digest(tested, list(map(traits, chain(*records))))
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


def _check_distinct(source: Sequence[Record], target: Sequence[Record]) -> None:
    ours, theirs = ({record.fingerprint for record in side} for side in (source, target))
    if ours == theirs:
        raise UserError(
            f"source and target are the same {len(ours)} images. Give two folders, or tell two "
            "scanners apart with source.where.scanner and target.where.scanner."
        )
    if ours & theirs:
        log.warning("%d images are in both source and target.", len(ours & theirs))


def _selection(settings: RunSettings) -> Selection:
    chosen = settings.selection.encoder or next(iter(settings.encoders), None)
    if chosen not in settings.encoders:
        raise UserError(
            f"Checkpoints are chosen by the style distance of selection.encoder={chosen}, which "
            f"must be one of encoders={settings.encoders}. Add it there; texture needs no weights."
        )
    return replace(settings.selection, encoder=chosen)
