"""`mammostyle train`"""

import logging
import math
from collections.abc import Sequence

import torch

from mammostyle.checkpoints.format import HashedSplit, Provenance
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.cli.config import Config, Request, anchored
from mammostyle.cli.inputs import (
    SIDES,
    RunKeys,
    Sampling,
    is_phantom,
    open_domain,
    open_patches,
    preprocessing,
)
from mammostyle.cli.outputs import check_unused, save_config
from mammostyle.cli.testing import build_scorer, publish, score_checkpoint
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import SPLITS, require_people, split_domains
from mammostyle.errors import UserError
from mammostyle.evaluation.selection import Selection
from mammostyle.models import build_model
from mammostyle.patches.datamodule import Loading, PatchDataModule
from mammostyle.settings import parse
from mammostyle.training.alignment import AlignmentWatch
from mammostyle.training.cadence import log_scalars
from mammostyle.training.divergence import DivergenceGuard
from mammostyle.training.hardware import Hardware
from mammostyle.training.loggers import Dashboard, open_loggers
from mammostyle.training.losses import LossLog
from mammostyle.training.pictures import SamplePictures
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.trainer import Schedule, build_trainer
from mammostyle.training.validation import Validation

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    config = request.config
    keys = parse(RunKeys, config)
    hardware = parse(Hardware, config["trainer"], "trainer")
    schedule = parse(Schedule, config["trainer"], "trainer")
    loading = parse(Loading, config["data"], "data")
    dashboard = parse(Dashboard, config["logger"], "logger")
    check_unused(keys.output_dir, ["checkpoints", "scores.json"])
    torch.manual_seed(keys.seed)
    model = build_model(config["model"])
    model.check_patch_size(preprocessing(config, "source").patch_size)

    records = [open_domain(config, side).records for side in SIDES]
    _check_distinct(*records)
    domains = dict(zip(SIDES, split_domains(records, keys.split_seed), strict=True))
    for side, parts in domains.items():
        require_people(parts, side)
    scorer = build_scorer(config, hardware.device)
    selection = _selection(config)
    counts = parse(Sampling, config["data"], "data").patches
    for split in SPLITS[1:]:
        scorer.check_count(counts[split], f"data.patches.{split}={counts[split]}")
    patches = open_patches(config, domains, SPLITS)
    for split, pair in patches.items():
        people = [len(set(each.people)) for each in pair]
        log.info(
            "%s: %d patches each, of %d source and %d target people", split, counts[split], *people
        )

    source, target = patches["train"]
    data = PatchDataModule(source, target, loading, keys.seed)
    steps = schedule.max_steps or data.steps(model.settings.epochs, hardware.devices)
    interval = schedule.val_check_interval or max(steps // 20, min(steps, 100))
    checkpoints = keys.output_dir / "checkpoints"
    held_out = (patches["validation"][0], patches["validation"][1])
    callbacks = [
        StepSeeding(keys.seed),
        LossLog(schedule.log_every_n_steps),
        DivergenceGuard(math.gcd(interval, schedule.log_every_n_steps), checkpoints / "last.ckpt"),
        AlignmentWatch(interval, held_out),
        SamplePictures(interval, held_out, keys.output_dir / "samples"),
        Validation(interval, scorer, held_out, selection, checkpoints),
    ]
    phantom = any(map(is_phantom, records))
    provenance = Provenance(anchored(config), HashedSplit.of(domains), phantom)
    save_config(provenance.config, keys.output_dir)
    log.info(
        "Training %s for %d steps on %s (%s); writing to %s",
        config["model"]["name"],
        steps,
        hardware.device,
        hardware.lightning_precision,
        keys.output_dir,
    )
    with open_loggers(dashboard, keys.output_dir) as loggers:
        trainer = build_trainer(hardware, steps, callbacks, loggers, provenance)
        trainer.fit(hardware.arrange(model), datamodule=data)
        checkpoint = read_checkpoint(checkpoints / f"{selection.checkpoint}.ckpt")
        log.info("Scoring %s.ckpt, from step %d", selection.checkpoint, checkpoint.step)
        results = score_checkpoint(config, checkpoint, scorer, domains, "test")
        publish(results, config)
        log_scalars(trainer, results.scorecard.scalars("test"))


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
