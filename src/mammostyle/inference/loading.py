"""Opening a checkpoint as a trained translator, with a range that it does not record measured."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from mammostyle.checkpoints.loading import Checkpoint, checkpoint_file, read_checkpoint
from mammostyle.checkpoints.profile import FILE, UNSCALED, StoredProfile, is_profile
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing, locate
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.physical.survey import Survey
from mammostyle.patches.draw import drawing_order
from mammostyle.progress import progress
from mammostyle.translator import Direction

_IMAGES = 24
Site = str | os.PathLike[str] | Sequence[Record]
"""A site's profile, a folder of its mammograms, or their records."""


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


def profile_of(site: Site, settings: Preprocessing = UNSCALED) -> StoredProfile:
    """Read a site's profile, or measure it."""
    if isinstance(site, str | os.PathLike):
        path = Path(site).expanduser()
        if is_profile(file := path / FILE if (path / FILE).is_file() else path):
            return StoredProfile.read(file)
        site = read_domain("folder", path, key="source").records
    return StoredProfile.of(Survey.of_files(site, settings), "The source")


def load_translator(
    path: str | os.PathLike[str],
    *,
    direction: Direction = "forward",
    device: str | torch.device = "cpu",
    source: Site | None = None,
) -> TrainedTranslator:
    """The translator in a checkpoint or a run's folder, for patches prepared as in its training.

    If `path` is a site's profile, `source` is the site whose images will be translated: its
    profile, or a folder of its mammograms. Without it, each image is measured by itself.
    """
    checkpoint = read_checkpoint(checkpoint_file(path), direction)
    if torch.device(device).type == "cuda" and not torch.cuda.is_available():
        raise UserError(f"device={device}, but torch finds no CUDA device. Give device='cpu'.")
    trained = replace(TrainedTranslator.of(checkpoint), target_range=output_range(checkpoint))
    if source is not None:
        if checkpoint.profile is None:
            raise UserError(f"source= goes with a profile, and {path} knows its source. Omit it.")
        trained = trained.from_site(profile_of(source))
    return trained.to(device)
