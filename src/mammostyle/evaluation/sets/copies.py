"""Withholding the samples that copy a training image, as they are drawn."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.evaluation.batches import Batches
from mammostyle.metrics.likeness import nearest, patterns
from mammostyle.patches.image_set import ImageSet

_BATCH_SIZE = 16
# How far copies may outnumber the other samples, so that a few unlucky draws refuse nothing.
_MARGIN = 50


def training_patterns(images: ImageSet) -> Tensor:
    """All that the search keeps of the training images."""
    batches = Batches(_BATCH_SIZE, torch.device("cpu"))
    return torch.cat(batches.map(lambda _, x: patterns(x), images, "Reading training images"))


def most_draws(count: int) -> int:
    """How many samples `without_copies` can need to give `count`."""
    return 2 * count + _MARGIN


def without_copies(
    samples: Iterable[NDArray[np.float32]], count: int, training: Tensor, copy_likeness: float
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """The first `count` of the `[1, H, W]` samples that copy nothing, each with its place.

    A model that mostly copies is refused: the rest are then likely to be copies that were missed.
    """
    numbered, kept, withheld = enumerate(samples), 0, 0
    while batch := list(islice(numbered, min(_BATCH_SIZE, count - kept))):
        pixels = torch.from_numpy(np.stack([image for _, image in batch]))
        copies = nearest(patterns(pixels), training).likeness >= copy_likeness
        for sample, is_copy in zip(batch, copies.tolist(), strict=True):
            if is_copy:
                withheld += 1
            else:
                kept += 1
                yield sample
            if withheld >= kept + _MARGIN:
                raise UserError(
                    f"{withheld:,} of the first {withheld + kept:,} samples copy a training image, "
                    f"at sets.copy_likeness={copy_likeness:g}, so none was written. The model has "
                    "memorised its patients: give an earlier checkpoint, or train on more images. "
                    "`mammostyle evaluate checkpoint=C` shows the pairs."
                )
