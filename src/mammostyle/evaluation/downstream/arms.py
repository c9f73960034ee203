"""What each arm trains on. A batch depends only on the seed and the step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.digest import derive_seed
from mammostyle.evaluation.as_written import AsWritten
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.patches.draw import WHITE
from mammostyle.patches.labelled import LabelledPatch
from mammostyle.progress import progress
from mammostyle.translator import Translator

_GAMMA, _GAIN, _OFFSET = 1.5, 1.25, 0.1
_PIXELS_PER_BATCH = 2**18


@dataclass(frozen=True, eq=False)
class Arm:
    """The training data of one arm of the trial."""

    patches: Sequence[LabelledPatch]
    copies: Sequence[NDArray[np.uint16]] = ()
    """Restyled versions of all the patches, each `[N, P, P]`."""
    jitter: bool = False
    """Whether tones are changed at random instead."""

    @cached_property
    def _classes(self) -> list[NDArray[np.intp]]:
        positive = np.array([patch.positive for patch in self.patches])
        return [np.flatnonzero(~positive), np.flatnonzero(positive)]

    def batch(self, seed: int, step: int, size: int, share: float) -> tuple[Tensor, Tensor]:
        """`[B, 1, P, P]` in [0, 1] and `[B]` classes, half of each; about `share` are altered."""
        # Every arm draws all the numbers, whether it uses them or not, and so stays in step.
        lots = np.random.default_rng(derive_seed(seed, "batch", step)).random((size, 8))
        images = []
        for position, (which, turn, mirror, alter, copy, *tones) in enumerate(lots):
            members = self._classes[position % 2]
            index = members[int(which * len(members))]
            patch = self.patches[index]
            image = patch.pixels / WHITE
            if alter < share and self.copies:
                image = self.copies[int(copy * len(self.copies))][index] / WHITE
            elif alter < share and self.jitter:
                gamma, gain, offset = 2 * np.array(tones) - 1
                changed = _GAIN**gain * image ** (_GAMMA**gamma) + _OFFSET * offset
                image = np.where(patch.tissue, changed.clip(0, 1), image)
            images.append(np.rot90(image.T if mirror < 0.5 else image, int(4 * turn)))
        pixels = torch.from_numpy(np.array(images, dtype=np.float32))
        return pixels[:, None], (torch.arange(size) % 2).float()


def as_images(patches: Sequence[LabelledPatch]) -> Tensor:
    """`[N, 1, P, P]` in [0, 1]."""
    pixels = np.array([patch.pixels for patch in patches], dtype=np.float32)
    return torch.from_numpy(pixels / WHITE)[:, None]


def translated(
    patches: Sequence[LabelledPatch], trained: TrainedTranslator, variant: int
) -> NDArray[np.uint16]:
    """`[N, P, P]`, as they are in the dataset that `translate` writes. Variants count from 1."""
    if trained.patch_settings.equalise:
        seeds = [derive_seed(variant, each.record.fingerprint, each.origin) for each in patches]
        return restyle(patches, trained, seeds)
    places = [(each.record, each.origin) for each in patches]
    return restyle(patches, AsWritten(trained, places, variant))


def restyle(
    patches: Sequence[LabelledPatch], translator: Translator, seeds: Sequence[int] | None = None
) -> NDArray[np.uint16]:
    """`[N, P, P]`, with the background left black. By default a patch's seed is its index."""
    seeds = range(len(patches)) if seeds is None else seeds
    restyled = np.array([patch.pixels for patch in patches])
    size = max(1, _PIXELS_PER_BATCH // restyled[0].size)
    starts = range(0, len(patches), size)
    for start in progress(starts, "Restyling", len(starts)):
        batch = patches[start : start + size]
        images = translator(as_images(batch), seeds=seeds[start : start + size])[:, 0].numpy()
        tissue = np.array([patch.tissue for patch in batch])
        restyled[start : start + size][tissue] = np.rint(images[tissue] * WHITE)
    return restyled
