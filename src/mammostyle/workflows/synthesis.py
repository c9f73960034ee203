"""A progressive GAN's real images, and the scoring of its samples against them."""

import logging
from collections.abc import Mapping, Sequence

from mammostyle.checkpoints.synthesis import SynthesisCheckpoint
from mammostyle.datasets.record import SPLITS, Split
from mammostyle.datasets.splits import split_domains
from mammostyle.errors import UserError
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets.assessment import SetTrial, assess_sets
from mammostyle.inference.samples import Samples
from mammostyle.patches.whole import WholeImages, WholeImageStore
from mammostyle.workflows.inputs import Parts, open_domain, warn_of
from mammostyle.workflows.scoring import describe_training
from mammostyle.workflows.settings import RunSettings

log = logging.getLogger(__name__)


def open_whole_images(
    settings: RunSettings, parts: Parts, splits: Sequence[Split], held_out_limit: int | None = None
) -> dict[Split, WholeImages]:
    """Each split's images of the target, as the model sees them."""
    frame = settings.model.settings.frame
    store = WholeImageStore(
        settings.cache_dir / "whole",
        settings.preprocessing("target"),
        frame,
        settings.split_seed,
        settings.jobs,
    )
    images = {
        split: store.open(parts[split], None if split == "train" else held_out_limit)
        for split in splits
    }
    warn_of(each.warnings for each in images.values())
    for split, each in images.items():
        if not len(each):
            raise UserError(
                f"None of the target's {split} images is usable. `mammostyle inspect` says why."
            )
        counts = (len(each), *frame.shape(), len(set(each.people)))
        log.info("%s: %d whole images at %d×%d, of %d people", split, *counts)
    return images


def reopen_run(
    settings: RunSettings,
    checkpoint: SynthesisCheckpoint,
    splits: Sequence[Split],
    limit: int | None = None,
) -> tuple[Parts, dict[Split, WholeImages]]:
    """The run's patients and images. A copy is found only of an image seen as it was."""
    known, records = checkpoint.provenance.split, open_domain(settings, "target").records
    (parts,) = split_domains([records], settings.split_seed, known)
    images = open_whole_images(settings, parts, splits, limit)
    found = known.count_images(images["train"].records, "target")
    if found < (trained := sum(checkpoint.synthesiser.conditions.seen.values())):
        raise UserError(
            f"The model trained on {trained} images, and target.root={settings.target.root} "
            f"holds {found} of them, so a copy of another would be missed. Restore them, or give "
            "the folder that the run used."
        )
    return parts, images


def check_counts(scorer: Scorer, images: Mapping[Split, WholeImages], split: Split) -> None:
    """Refuse sets that are too small to be scored."""
    for each in ("train", split):
        count = len(images[each])
        scorer.check_count(count, f"The number of the target's {each} images, {count},")


def score_synthesiser(
    settings: RunSettings,
    checkpoint: SynthesisCheckpoint,
    scorer: Scorer,
    parts: Parts,
    images: Mapping[Split, WholeImages],
    split: Split,
) -> Results:
    """Distances shrink as sets grow, so samples are only as many as the real baseline can match."""
    seed, run = settings.split_seed, checkpoint.provenance
    real = images["train"].first(run.config["selection"]["images"])
    synthesiser = checkpoint.synthesiser.to(scorer.batches.device)
    trial = SetTrial(
        Samples(synthesiser, synthesiser.conditions.draw(len(real), seed), seed, run.phantom),
        target=images[split],
        real=real,
        trained_on=images["train"],
        cohorts=[cohort("target", each, parts[each]) for each in SPLITS],
        settings={
            "phantom": run.phantom,
            "model": run.config["model"],
            "step": checkpoint.step,
            **describe_training(run.config),
            "split": split,
            "split_seed": seed,
            "target": settings.describe("target"),
        },
        warnings=checkpoint.warnings,
    )
    return assess_sets(trial, scorer, settings.sets)
