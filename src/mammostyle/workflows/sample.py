"""`sample`"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mammostyle.checkpoints.synthesis import SynthesisCheckpoint, read_synthesiser
from mammostyle.errors import UserError
from mammostyle.evaluation.sets.copies import most_draws, training_patterns, without_copies
from mammostyle.inference.samples import IMAGES, Samples
from mammostyle.metrics.likeness import LEAST_SIDE
from mammostyle.patches.whole import WholeImages
from mammostyle.progress import progress
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.outputs import save_settings
from mammostyle.workflows.results import Result
from mammostyle.workflows.settings import CheckpointSettings
from mammostyle.workflows.synthesis import reopen_run

log = logging.getLogger(__name__)

# The samples may be shared, and the other keys hold the paths of patients' images.
_SAVED = ("checkpoint", "output_dir", "count", "view", "size", "withhold_copies", "sets", "seed")


@dataclass(frozen=True, kw_only=True)
class SampleSettings(CheckpointSettings):
    """The keys of `sample`."""

    count: Annotated[int, Field(ge=1, le=1_000_000)]
    view: Annotated[str, Field(min_length=1)] | None
    size: Annotated[float, Field(gt=0, le=1)] | None
    withhold_copies: bool


@claiming("sample", [IMAGES])
def sample(settings: SampleSettings) -> Result:
    """Draw whole mammograms from a progressive GAN, and write those that copy no patient."""
    folder, count = settings.output_dir, settings.count
    checkpoint = read_synthesiser(settings.checkpoint)
    synthesiser = checkpoint.synthesiser.to(settings.trainer.device)
    draws = most_draws(count) if settings.withhold_copies else count
    view = settings.view and settings.view.upper()
    conditions = synthesiser.conditions.draw(draws, settings.seed, view, settings.size)
    samples = Samples(synthesiser, conditions, settings.seed, checkpoint.provenance.phantom)
    for warning in checkpoint.warnings:
        log.warning(warning)

    chosen: Iterable[tuple[int, NDArray[np.float32]]] = enumerate(samples)
    if settings.withhold_copies:
        training = training_patterns(_training_images(settings, checkpoint))
        chosen = without_copies(samples, count, training, settings.sets.copy_likeness)
    drawn = samples.write(folder, progress(chosen, "Drawing", count))[-1] + 1
    save_settings({key: getattr(settings, key) for key in _SAVED}, folder)

    lines = ["{:,} images of {}×{} px are in {}".format(count, *synthesiser.shape, folder)]
    if settings.withhold_copies:
        lines.append(
            f"{drawn - count:,} of the {drawn:,} drawn were withheld as copies of the "
            f"{len(training):,} training images"
        )
    else:
        log.warning("They were not searched for copies of patients. Treat them as patient data.")
    return Result(folder, lines)


def _training_images(settings: SampleSettings, checkpoint: SynthesisCheckpoint) -> WholeImages:
    unsearched = "withhold_copies=false writes the samples unsearched, as patient data."
    rows, columns = checkpoint.synthesiser.shape
    if min(rows, columns) < LEAST_SIDE:
        raise UserError(
            f"The model's images have {rows}×{columns} px, and below {LEAST_SIDE} px a side a copy "
            f"of a patient cannot be told from a stranger. {unsearched}"
        )
    try:
        _, images = reopen_run(settings, checkpoint, ["train"])
    except (UserError, OSError) as error:
        raise UserError(
            "Samples are searched for copies of the training images, which cannot be opened.\n"
            f"{error}\nOn another machine, give target.root=DIR and cache_dir=DIR. If you have "
            f"only the checkpoint, {unsearched}"
        ) from None
    return images["train"]
