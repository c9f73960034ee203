"""Everything that a training run needs, checked and gathered before it starts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.cli.config import Config, anchored
from mammostyle.cli.inputs import (
    SIDES,
    Parts,
    RunKeys,
    Sampling,
    open_domain,
    open_patches,
    preprocessing,
)
from mammostyle.cli.scale import check_scale, with_one_scale
from mammostyle.cli.testing import build_encoder, build_scorer, publish, score_checkpoint
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import SPLITS, require_people, split_domains
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.selection import Selection
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.models import build_model
from mammostyle.models.base import TranslationModel
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.datamodule import Loading, PatchDataModule
from mammostyle.patches.store import Patches
from mammostyle.report.page import write_report
from mammostyle.settings import parse
from mammostyle.training.alignment import AlignmentWatch
from mammostyle.training.hardware import Hardware
from mammostyle.training.loggers import Logs
from mammostyle.training.pictures import SamplePictures
from mammostyle.training.trainer import Schedule
from mammostyle.training.validation import BestCheckpoint, Validation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    config: Config
    """As it was given, but with the rule for the images' scale settled."""
    model: TranslationModel[Any]
    domains: Mapping[str, Parts]
    data: PatchDataModule
    held_out: tuple[Patches, Patches]
    scorer: Scorer
    selection: Selection
    steps: int
    encoder: Encoder | None = None
    """The one that the model trains against."""

    @property
    def samples(self) -> str:
        """Identifies the patches that train and choose the model, and the encoders."""
        draws = (self.data.stream.source, self.data.stream.target, *self.held_out)
        places = [([record.fingerprint for record in each.records], each.origins) for each in draws]
        encoders = filter(None, [*self.scorer.encoders, self.encoder])
        return digest(places, [encoder.checksum for encoder in encoders])

    @property
    def intensity_ranges(self) -> dict[str, IntensityRange]:
        """Of each side's training images."""
        return {side: getattr(self.data.stream, side).intensity_range for side in SIDES}

    def validation(self, interval: int, folder: Path) -> BestCheckpoint:
        return Validation(interval, self.scorer, self.held_out, self.selection, folder)

    def watchers(self, interval: int, pictures: Path, logs: Logs) -> list[Callback]:
        return [
            AlignmentWatch(interval, self.held_out),
            SamplePictures(interval, self.held_out, pictures, logs),
        ]

    def test(self, config: Config, path: Path, logs: Logs, is_first: bool) -> None:
        """Score a checkpoint on the test people. All ranks must call this together."""
        checkpoint = read_checkpoint(path)
        log.info("Scoring %s, from step %d", path.name, checkpoint.step)
        results = score_checkpoint(config, checkpoint, self.scorer, self.domains, "test")
        if is_first:
            publish(results, config)
            logs.results(results, self.steps, write_report)


def settled(config: Config, hardware: Hardware) -> Config:
    """With absolute paths, and with what `auto` means on this machine."""
    trainer = {
        "accelerator": hardware.device.type,
        "devices": hardware.ranks // hardware.nodes,
        "num_nodes": hardware.nodes,
        "precision": hardware.lightning_precision,
    }
    return anchored(config | {"trainer": config["trainer"] | trainer})


def make_plan(
    config: Config, hardware: Hardware, former: Provenance | None = None, *, tested: bool
) -> Plan:
    """The cheap checks come first. Unless the run is `tested`, no test image is decoded.

    A run that carries on from a `former` one keeps its split and its scale.
    """
    keys = parse(RunKeys, config)
    schedule = parse(Schedule, config["trainer"], "trainer")
    loading = parse(Loading, config["data"], "data")
    counts = parse(Sampling, config["data"], "data").patches
    torch.manual_seed(keys.seed)
    model = build_model(config["model"])
    model.check_patch_size(preprocessing(config, "source").patch_size)

    records = [open_domain(config, side).records for side in SIDES]
    _check_distinct(*records)
    if not (former and former.config["data"]["spacing_mm"]):
        config = with_one_scale(config, [*chain(*records)])
    check_scale(dict(zip(SIDES, records, strict=True)), preprocessing(config, "source"))
    splits_of = split_domains(records, keys.split_seed, former.split if former else None)
    domains = dict(zip(SIDES, splits_of, strict=True))
    for side, parts in domains.items():
        require_people(parts, side)
    scorer = build_scorer(config, hardware.device)
    encoder = build_encoder(model.encoder_name, config) if model.encoder_name else None
    selection = _selection(config)
    splits = SPLITS if tested else SPLITS[:2]
    for split in splits[1:]:
        scorer.check_count(counts[split], f"data.patches.{split}={counts[split]}")

    patches = open_patches(config, domains, splits)
    for split, pair in patches.items():
        people = [len(set(each.people)) for each in pair]
        log.info(
            "%s: %d patches each, of %d source and %d target people", split, counts[split], *people
        )
    (source, target), (held_source, held_target) = patches["train"], patches["validation"]
    model.prepare(source, target, encoder)
    data = PatchDataModule(source, target, loading, keys.seed, endless=True)
    steps = schedule.max_steps or data.steps(model.settings.epochs, hardware.ranks)
    held_out = (held_source, held_target)
    return Plan(config, model, domains, data, held_out, scorer, selection, steps, encoder)


def _check_distinct(source: Sequence[Record], target: Sequence[Record]) -> None:
    ours, theirs = ({record.fingerprint for record in side} for side in (source, target))
    if ours == theirs:
        raise UserError(
            f"source and target are the same {len(ours)} images. Give two folders, or tell two "
            "scanners apart with source.where.scanner and target.where.scanner."
        )
    if ours & theirs:
        log.warning("%d images are in both source and target.", len(ours & theirs))


def _selection(config: Config) -> Selection:
    encoders = config["encoders"]
    chosen = config["selection"]["encoder"] or next(iter(encoders), None)
    if chosen not in encoders:
        raise UserError(
            f"Checkpoints are chosen by the style distance of selection.encoder={chosen}, which "
            f"must be one of encoders={encoders}. Add it there; texture needs no weights."
        )
    return parse(Selection, {**config["selection"], "encoder": chosen}, "selection")
