"""Whether a translator leaves tissue where it was, and bright where it was bright."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mammostyle.datasets.record import Record
from mammostyle.imaging.prepare import Preprocessing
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
        candidate.pixels[None, :_LARGEST_SIDE, :_LARGEST_SIDE]
        for record in drawing_order(records, draw.seed)[:_IMAGES]
        for candidate in offer_patches(record, settings, draw, draw.count).candidates
    ]
    if not pixels or settings.patch_size < LEAST_SIDE:
        return []
    # In the flatter half, added grain alone could decide the sign of a correlation.
    textured = sorted(pixels, key=lambda each: float(each.std()))[len(pixels) // 2 :]
    source = torch.from_numpy(np.array(textured, np.float32) / WHITE)
    return Alignment.measure(translator, source).faults()
