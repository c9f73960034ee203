"""One pass over a set, which keeps what the scores need of its images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.digest import digest
from mammostyle.evaluation.batches import Batches
from mammostyle.evaluation.sets.framing import Framed, shrunk
from mammostyle.metrics.likeness import patterns
from mammostyle.metrics.moments import image_moments
from mammostyle.metrics.sliced_wasserstein import PATCH, band_patches, draw_places

MOST_SLICED = 4096
MOST_PAIRED = 512
PAIRED_SIDE = 320
"""MS-SSIM's cost grows with the pixels, and variety shows in coarse structure."""


@dataclass(frozen=True, eq=False)
class SetStatistics:
    """What the set scores need of one set. `moments` and `patterns` have a row an image."""

    people: Sequence[str]
    moments: Tensor
    patterns: Tensor
    patches: Tensor
    """The `band_patches` of up to `MOST_SLICED` images; empty if those are too small."""
    paired: Tensor
    """Up to `MOST_PAIRED` images, at most `PAIRED_SIDE` long."""
    paired_people: Sequence[str]
    sample: str
    """A digest of the pixels and their order."""


def set_statistics(images: Framed, people: Sequence[str], batches: Batches) -> SetStatistics:
    """Read `images` once. In a process group, every rank must call this."""
    order = np.random.default_rng(0).permutation(len(images)).tolist()
    paired = set(order[:MOST_PAIRED])
    sliced = set(order[:MOST_SLICED]) if min(images.shape) >= PATCH else set()

    def work(indices: range, pixels: Tensor) -> list[dict[str, NDArray[np.generic]]]:
        found = []
        for index, image in zip(indices, pixels.cpu().split(1), strict=True):
            parts = {"moments": image_moments(image), "patterns": patterns(image)}
            if index in sliced:
                parts["patches"] = band_patches(image, draw_places([index]))
            if index in paired:
                parts["paired"] = shrunk(image, PAIRED_SIDE)
            arrays = {name: part.numpy().copy() for name, part in parts.items()}
            found.append(arrays | {"hash": np.array(hashlib.sha256(image.numpy()).hexdigest())})
        return found

    each = [image for batch in batches.map(work, images, "Surveying") for image in batch]

    def joined(name: str) -> Tensor:
        parts = [image[name] for image in each if name in image]
        return torch.from_numpy(np.concatenate(parts)) if parts else torch.empty(0)

    return SetStatistics(
        people,
        moments=joined("moments"),
        patterns=joined("patterns"),
        patches=joined("patches"),
        paired=joined("paired"),
        paired_people=[people[index] for index in sorted(paired)],
        sample=digest(images.shape, [str(image["hash"]) for image in each]),
    )
