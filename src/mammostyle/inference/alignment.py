"""Whether a translator leaves tissue where it was, and bright where it was bright."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.datasets.record import Record
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.prepare import Located, Preprocessing
from mammostyle.metrics import estimate_shift, polarity
from mammostyle.metrics.shift import LEAST_SIDE
from mammostyle.patches.draw import WHITE, Draw, drawing_order, offer_patches
from mammostyle.translator import Translator

MAX_SHIFT_PX = 0.5
MAX_INVERTED_SHARE = 0.05
_BATCH_SIZE = 8
_IMAGES, _PATCHES_PER_IMAGE, _LARGEST_SIDE = 4, 32, 128


@dataclass(frozen=True)
class Alignment:
    """A translator's shift and inversion. NaN if every image or translation is constant."""

    shift_px: float
    polarity: float
    """The correlation of an image with its translation: near 1 is sound, and negative inverted."""
    inverted_share: float

    @classmethod
    def measure(cls, translator: Translator, source: Tensor) -> "Alignment":
        """On `[N, 1, H, W]` patches."""
        batches = torch.arange(len(source)).split(_BATCH_SIZE)
        translated = torch.cat([translator(source[each], seeds=each.tolist()) for each in batches])
        correlations = polarity(source, translated)
        return cls(
            float(estimate_shift(source, translated).norm(dim=1).nanquantile(0.5)),
            float(correlations.nanquantile(0.5)),
            float((correlations < 0).double().mean()),
        )

    def faults(self) -> list[str]:
        """A phrase for each limit that is exceeded."""
        faults = []
        if self.shift_px > MAX_SHIFT_PX:
            faults.append(f"shifts tissue by {self.shift_px:.2f} px")
        if self.inverted_share > MAX_INVERTED_SHARE:
            faults.append(f"inverts the intensities of {self.inverted_share:.0%} of patches")
        return faults


def faults_on(
    translator: Translator, records: Sequence[Record], settings: Preprocessing
) -> list[str]:
    """Any shift or inversion on patches of a few of `records`."""
    draw = Draw(_PATCHES_PER_IMAGE, None, seed=0)
    pixels = [
        candidate.pixels / np.float32(WHITE)
        for record in drawing_order(records, draw.seed)[:_IMAGES]
        for candidate in offer_patches(record, settings, draw, draw.count).candidates
    ]
    return _faults(translator, pixels)


def faults_in(translator: Translator, image: Located, settings: Preprocessing) -> list[str]:
    """Any shift or inversion on patches of one image."""
    origins = np.random.default_rng(0).permutation(patch_origins(image, settings))
    return _faults(
        translator, [*cut_patches(image, origins[: _IMAGES * _PATCHES_PER_IMAGE], settings)]
    )


def _faults(translator: Translator, patches: Sequence[NDArray[Any]]) -> list[str]:
    if not patches or len(patches[0]) < LEAST_SIDE:
        return []
    cropped = [each[None, :_LARGEST_SIDE, :_LARGEST_SIDE] for each in patches]
    # In the flatter half, added grain alone could decide the sign of a correlation.
    textured = sorted(cropped, key=lambda each: float(each.std()))[len(cropped) // 2 :]
    return Alignment.measure(translator, torch.from_numpy(np.array(textured, np.float32))).faults()
