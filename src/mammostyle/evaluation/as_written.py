"""The whole images that `translate` writes, and their patches, for scoring.

A network that normalises over its input, or that sees past a patch's edge, does something else to
a patch alone than to the same tissue within its image.
"""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.evaluation.fidelity.examination import Case
from mammostyle.evaluation.fidelity.examiner import Examiner, marked_lesions
from mammostyle.evaluation.fidelity.tiles import Pair
from mammostyle.evaluation.views import View
from mammostyle.imaging.prepare import Located, Preprocessing, locate
from mammostyle.inference.trained import TrainedTranslator, image_seed
from mammostyle.patches.array_file import ArrayFile
from mammostyle.translator import Origins, Seeds, Translator

Place = tuple[Record, tuple[int, int]]
"""An image, and a patch's first row and column in it once it is prepared."""

_DECODERS = 4
_ROUNDING = 1e-4  # Stored patches have 16 bits.


class AsWritten:
    """A Translator that is asked for `places` by their index, in place of a seed.

    Each image is translated when it is first needed, so ranks share the work. A patch that has
    been altered, as by a planted lesion, also gets the network's answer to the alteration.
    """

    def __init__(
        self, trained: TrainedTranslator, places: Sequence[Place], variant: int = 1
    ) -> None:
        self.trained = trained
        self.places = places
        self.variant = variant
        self.indices: dict[Record, list[int]] = defaultdict(list)
        for index, (record, _) in enumerate(places):
            self.indices[record].append(index)
        self.networks: dict[Record, Translator] = {}
        self.origins: dict[int, tuple[int, int]] = {}
        size = trained.patch_settings.patch_size
        # On disk, since the paper's 3,500 patches take gigabytes.
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _discard, file)
        self.pairs = ArrayFile(file, (len(places), 2, 1, size, size), np.float32)

    def __call__(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        assert seeds is not None
        records = [self.places[index][0] for index in seeds]
        self._translate([each for each in dict.fromkeys(records) if each not in self.networks])
        pairs = np.stack([self.pairs[index] for index in seeds])
        before, after = torch.from_numpy(pairs).to(images).unbind(1)
        for row, (index, record) in enumerate(zip(seeds, records, strict=True)):
            if (images[row] - before[row]).abs().max() > _ROUNDING:
                altered, plain = self.networks[record](
                    torch.stack([images[row], before[row]]),
                    seeds=[image_seed(record.fingerprint, self.variant)] * 2,
                    origins=[self.origins[index]] * 2,
                )
                after[row] += altered - plain
        return after.clamp(0, 1)

    def _translate(self, records: Sequence[Record]) -> None:
        with ThreadPoolExecutor(_DECODERS) as pool:
            for start in range(0, len(records), _DECODERS):
                wave = records[start : start + _DECODERS]
                for record, image in zip(wave, list(pool.map(self._locate, wave)), strict=True):
                    self._cut(record, image)

    def _locate(self, record: Record) -> Located:
        settings = self.trained.patch_settings
        return locate(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)

    def _cut(self, record: Record, framed: Located) -> None:
        indices, size = self.indices[record], self.pairs.shape[-1]
        top, left = framed.geometry.corner
        for index in indices:
            row, column = self.places[index][1]
            self.origins[index] = (top + row, left + column)
        image, seed = (
            framed.framed(self.trained.image_settings),
            image_seed(record.fingerprint, self.variant),
        )
        network = self.networks[record] = self.trained.fitted(image, seed)
        origins = [self.origins[index] for index in indices]
        for index, after in zip(
            indices, self.trained.cut(image, network, origins, seed), strict=True
        ):
            self.pairs[index] = np.stack([framed.patch(*self.places[index][1], size), after])


def _discard(file: BinaryIO) -> None:
    with suppress(OSError):  # On a full disk, closing fails as the last write did.
        file.close()


@dataclass(frozen=True, eq=False)
class Written:
    """One whole translation: the `case` to examine, and the `view` to show."""

    case: Case
    view: View


def real_view(record: Record, settings: Preprocessing) -> View:
    """A whole mammogram of the target, as it is stored."""
    image = locate(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)
    return View(record, torch.from_numpy(image.as_read)[None], torch.from_numpy(image.tissue))


def written_case(trained: TrainedTranslator, record: Record) -> Written:
    """A whole mammogram as it is stored, beside what `translate` writes for it."""
    image = locate(
        record.path, trained.image_settings, side=record.side, spacing_mm=record.spacing_mm
    )
    written = trained.translate(image, image_seed(record.fingerprint)).clip(0, 1)
    # Each up to its own white, since 12 bits may lie in a file of 16.
    source, output = (
        torch.from_numpy(each / np.float32(each.max(where=image.tissue, initial=1e-6))).clamp(0, 1)
        for each in (image.as_read, written)
    )
    pair = Pair(source, output, torch.from_numpy(image.tissue))
    return Written(
        Examiner().case(record, identity(record), pair, marked_lesions(record, pair)),
        View(record, torch.from_numpy(np.stack([image.as_read, written])), pair.tissue),
    )
