"""Opening a checkpoint as a trained translator, with a range that it does not record measured."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from mammostyle.checkpoints.loading import Checkpoint, checkpoint_file, read_checkpoint
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing, locate
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.patches.draw import drawing_order
from mammostyle.progress import progress
from mammostyle.translator import Direction

_IMAGES = 24


def measure_range(records: Sequence[Record], settings: Preprocessing) -> IntensityRange | None:
    """The typical range of a few of `records`, or None if none can be read."""
    unscaled = replace(settings, spacing_mm=None, long_side=None, fit="none")
    sample, ranges = drawing_order(records, seed=0)[:_IMAGES], []
    for record in progress(sample, "Measuring the target's grey levels"):
        with suppress(UnusableImage):
            ranges.append(locate(record.path, unscaled, side=record.side).intensity_range)
    return IntensityRange.typical(ranges) if ranges else None


def output_range(checkpoint: Checkpoint) -> IntensityRange | None:
    """The recorded range or, failing that, that of the run's images if they are still there."""
    card, run = checkpoint.card, checkpoint.provenance
    if card and checkpoint.direction in card.output_ranges:
        return card.output_ranges[checkpoint.direction]
    if not (card and run) or card.source.equalise:
        return None
    side = checkpoint.sides[1]
    try:
        layout, root = run.config[side]["layout"], Path(run.config[side]["root"])
        domain = read_domain(layout, root, reading=Reading(special_images=True))
    except UserError:
        return None
    used = [record for record in domain.records if run.split.count_images([record], side)]
    return measure_range(used, getattr(card, side))


def load_translator(
    path: str | os.PathLike[str],
    *,
    direction: Direction = "forward",
    device: str | torch.device = "cpu",
) -> TrainedTranslator:
    """The translator in a checkpoint or a run's folder, for patches prepared as in its training."""
    checkpoint = read_checkpoint(checkpoint_file(path), direction)
    if torch.device(device).type == "cuda" and not torch.cuda.is_available():
        raise UserError(f"device={device}, but torch finds no CUDA device. Give device='cpu'.")
    trained = replace(TrainedTranslator.of(checkpoint), target_range=output_range(checkpoint))
    return trained.to(device)
