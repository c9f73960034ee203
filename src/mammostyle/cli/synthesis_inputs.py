"""From a progressive GAN's configuration or checkpoint to its real images."""

import logging
from collections.abc import Sequence

from mammostyle.checkpoints.synthesis import SynthesisCheckpoint
from mammostyle.cli.config import Config, Request
from mammostyle.cli.inheritance import from_run
from mammostyle.cli.inputs import Parts, RunKeys, open_domain, preprocessing, warn_of
from mammostyle.datasets.splits import Split, split_domains
from mammostyle.errors import UserError
from mammostyle.models.progan import ProGANSettings
from mammostyle.patches.whole import WholeImages, WholeImageStore
from mammostyle.settings import parse

log = logging.getLogger(__name__)


def open_whole_images(
    config: Config, parts: Parts, splits: Sequence[Split], held_out_limit: int | None = None
) -> dict[Split, WholeImages]:
    """Each split's images of the target, as the model sees them."""
    keys, frame = parse(RunKeys, config), parse(ProGANSettings, config["model"], "model").frame
    store = WholeImageStore(
        keys.cache_dir / "whole",
        preprocessing(config, "target"),
        frame,
        keys.split_seed,
        keys.workers or -1,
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
    request: Request, checkpoint: SynthesisCheckpoint, splits: Sequence[Split], limit: int | None
) -> tuple[Config, Parts, dict[Split, WholeImages]]:
    """The run's settings, people and images. A copy is found only of an image seen as it was."""
    fixed = ("model", "data", "experiment", "target.mask", "source", "direction")
    for key in request.named:
        if any(f"{key}.".startswith(f"{name}.") for name in fixed):
            raise UserError(f"{key}: a progressive GAN's images are those of its run. Omit it.")
    run = checkpoint.provenance
    config = from_run(request, run)
    records = open_domain(config, "target").records
    (parts,) = split_domains([records], parse(RunKeys, config).split_seed, run.split)
    images = open_whole_images(config, parts, splits, limit)
    found = run.split.count_images(images["train"].records, "target")
    if found < (trained := sum(checkpoint.synthesiser.conditions.seen.values())):
        raise UserError(
            f"The model trained on {trained} images, and target.root={config['target']['root']} "
            f"holds {found} of them, so a copy of another would be missed. Restore them, or give "
            "the folder that the run used."
        )
    return config, parts, images
