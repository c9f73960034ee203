"""`mammostyle sample`"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mammostyle.checkpoints.synthesis import SynthesisCheckpoint, read_synthesiser
from mammostyle.cli.config import Request
from mammostyle.cli.inheritance import from_run
from mammostyle.cli.outputs import check_unused, save_config
from mammostyle.cli.synthesis_inputs import reopen_run
from mammostyle.errors import UserError
from mammostyle.evaluation.sets.copies import most_draws, training_patterns, without_copies
from mammostyle.evaluation.sets.verdict import SetSettings
from mammostyle.inference.samples import IMAGES, LABELS, Samples
from mammostyle.metrics.likeness import LEAST_SIDE
from mammostyle.patches.whole import WholeImages
from mammostyle.progress import progress
from mammostyle.settings import Seed, parse
from mammostyle.training.hardware import Hardware

log = logging.getLogger(__name__)

_SAVED = ("checkpoint", "output_dir", "count", "view", "size", "withhold_copies", "sets")


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path | None
    output_dir: Path
    count: Annotated[int, Field(ge=1, le=1_000_000)]
    view: Annotated[str, Field(min_length=1)] | None
    size: Annotated[float, Field(gt=0, le=1)] | None
    seed: Seed
    withhold_copies: bool
    trainer: Hardware


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    if keys.checkpoint is None:
        raise UserError("Give checkpoint=RUN/checkpoints/best.ckpt, from a run with model=progan.")
    folder = keys.output_dir
    check_unused(folder, [IMAGES, LABELS, "config.yaml"])
    checkpoint = read_synthesiser(keys.checkpoint)
    config = from_run(request, checkpoint.provenance)
    root = Path(config["target"]["root"])
    if folder.resolve().is_relative_to(root.resolve()):
        raise UserError(
            f"output_dir={folder} lies inside the run's target.root={root}, where samples would "
            "pass for real images. Set output_dir to a folder outside it."
        )
    synthesiser = checkpoint.synthesiser.to(keys.trainer.device)
    draws = most_draws(keys.count) if keys.withhold_copies else keys.count
    view = keys.view and keys.view.upper()
    conditions = synthesiser.conditions.draw(draws, keys.seed, view, keys.size)
    samples = Samples(synthesiser, conditions, keys.seed, checkpoint.provenance.phantom)
    for warning in checkpoint.warnings:
        log.warning(warning)

    chosen: Iterable[tuple[int, NDArray[np.float32]]] = enumerate(samples)
    if keys.withhold_copies:
        likeness = parse(SetSettings, config["sets"], "sets").copy_likeness
        training = training_patterns(_training_images(request, checkpoint))
        chosen = without_copies(samples, keys.count, training, likeness)
    places = samples.write(folder, progress(chosen, "Drawing", keys.count))
    # The run's seed is not the samples'.
    save_config({key: config[key] for key in _SAVED} | {"seed": keys.seed}, folder)

    rows, columns = synthesiser.shape
    print(f"{keys.count:,} images of {rows}×{columns} px are in {folder.resolve()}")
    if keys.withhold_copies:
        drawn = places[-1] + 1
        print(
            f"{drawn - keys.count:,} of the {drawn:,} drawn were withheld as copies of the "
            f"{len(training):,} training images"
        )
    else:
        log.warning("They were not searched for copies of patients. Treat them as patient data.")


def _training_images(request: Request, checkpoint: SynthesisCheckpoint) -> WholeImages:
    unsearched = "withhold_copies=false writes the samples unsearched, as patient data."
    rows, columns = checkpoint.synthesiser.shape
    if min(rows, columns) < LEAST_SIDE:
        raise UserError(
            f"The model's images have {rows}×{columns} px, and below {LEAST_SIDE} px a side a copy "
            f"of a patient cannot be told from a stranger. {unsearched}"
        )
    try:
        _, _, images = reopen_run(request, checkpoint, ["train"], None)
    except (UserError, OSError) as error:
        raise UserError(
            "Samples are searched for copies of the training images, which cannot be opened.\n"
            f"{error}\nOn another machine, give target.root=DIR and cache_dir=DIR. If you have "
            f"only the checkpoint, {unsearched}"
        ) from None
    return images["train"]
