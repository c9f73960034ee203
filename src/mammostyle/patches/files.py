"""Image files that are scored as they are, with no preprocessing."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.state import file_state
from mammostyle.datasets.written import portable_stem
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.imaging.geometry import Geometry
from mammostyle.imaging.header import UnusableImage, read_header
from mammostyle.imaging.read import read_mammogram
from mammostyle.patches.annotated import LesionPatch, outlines
from mammostyle.patches.image_set import ImageSet
from mammostyle.patches.store import STORE_VERSION

log = logging.getLogger(__name__)

_RANGE_SAMPLE = 32


@dataclass(frozen=True)
class ImageFiles:
    """An ImageSet that decodes its files each time they are read."""

    records: Sequence[Record]
    shapes: Sequence[tuple[int, int]]
    data_range: float | None
    """The stored value that is white, in files that can hold it; otherwise their largest is."""

    @classmethod
    def open(
        cls, records: Sequence[Record], data_range: float | None, key: str = "source"
    ) -> "ImageFiles":
        """Read the headers, and refuse 16-bit files that seem to hold fewer bits.

        `key` is the folder's name in the settings, for the message.
        """
        files = cls(records, [read_header(record.path).shape for record in records], data_range)
        files._check_range(key)
        return files

    def __len__(self) -> int:
        return len(self.records)

    @property
    def key(self) -> str:
        states = [file_state(record) for record in self.records]
        return digest(STORE_VERSION, states, self.data_range)

    @property
    def origins(self) -> list[tuple[int, int]]:
        return [(0, 0)] * len(self)

    @property
    def people(self) -> list[str]:
        return [identity(record) for record in self.records]

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        return np.stack([self._pixels(self.records[index]) for index in indices])[:, None]

    def _pixels(self, record: Record) -> NDArray[np.float32]:
        image = read_mammogram(record.path)
        largest = 2**image.header.bits - 1
        if self.data_range is None or image.header.bits > 16 or self.data_range >= largest:
            return image.pixels
        stored = np.rint(image.pixels * largest)
        if stored.max() > self.data_range:
            raise UserError(
                f"{record.path} holds the value {stored.max():.0f}, above "
                f"data_range={self.data_range:g}. Give the value that means white, for each "
                "folder by itself if they differ, as in source.data_range=4095."
            )
        return np.asarray(stored / self.data_range, np.float32)

    def _check_range(self, key: str) -> None:
        """12-bit data scored over 16 bits is nearly black, and any translation looks perfect."""
        if self.data_range is not None:
            return
        sample = self.records[:: max(1, len(self) // _RANGE_SAMPLE)]
        images = (read_mammogram(record.path) for record in sample)
        # Percentiles, since a burnt-in marker may be white at any depth.
        ends = [np.percentile(each.pixels, [0, 99]) for each in images if each.header.bits == 16]
        if not ends:
            return
        darkest, brightest = np.transpose(ends)
        low, high = round(65535 * darkest.min()), round(65535 * np.percentile(brightest, 90))
        if 0 < high < 2**14:
            raise UserError(
                f"16-bit files such as {sample[0].path} reach only about {high} of 65535, so they "
                "probably hold fewer bits. Say which value is white in that folder: "
                f"{key}.data_range={2 ** max(8, high.bit_length()) - 1}, or 65535 if they are "
                "really that dark."
            )
        # Signed or inverted storage moves the same narrow band away from black.
        if 0 < high - low < 2**12:
            raise UserError(
                f"16-bit files such as {sample[0].path} span only {low} to {high} of 65535, so "
                "they probably hold fewer bits. Save them over the full range, or set "
                "data_range=65535 if they are really that flat."
            )


def whole_image_lesions(images: ImageSet) -> Iterator[tuple[int, LesionPatch]]:
    """Each mask and box of whole, unprepared images, with its image's index."""
    for index, record in enumerate(map(Record.only_lesions, images.records)):
        if record.masks or record.boxes:
            pixels = images.read([index])[0, 0]
            shape = pixels.shape
            for outline in outlines(record, Geometry(shape, False, shape, shape)):
                if isinstance(outline, UnusableImage):
                    log.warning("Left out of the lesion check: %s", outline)
                else:
                    yield index, LesionPatch(record, (0, 0), pixels, outline)


def pair_files(
    source: Domain, translated: Domain, data_ranges: tuple[float | None, float | None]
) -> tuple[ImageFiles, ImageFiles]:
    """Each source with its translation, which has the same relative path but for the extension."""
    sources, translations = _by_stem(source), _by_stem(translated)
    if missing := sorted(sources.keys() - translations.keys()):
        # Leaving out the images on which a tool failed would flatter it.
        reasons = {portable_stem(each.file): f" ({each.reason})" for each in translated.skipped}
        raise UserError(
            f"{len(missing)} of {len(sources)} images in source.root have no usable partner in "
            f"translated.root={translated.root}, such as {sources[missing[0]].file}"
            f"{reasons.get(missing[0], '')}. Images pair by relative path without extension; that "
            f"folder holds, for one, {translated.records[0].file}. source.where leaves images out."
        )
    if spare := translations.keys() - sources.keys():
        log.warning("%d translated images have no source, such as %s.", len(spare), min(spare))
    before = ImageFiles.open(list(sources.values()), data_ranges[0])
    after = ImageFiles.open([translations[stem] for stem in sources], data_ranges[1], "translated")
    for record, one, other in zip(after.records, before.shapes, after.shapes, strict=True):
        if one != other:
            raise UserError(
                f"{record.path} is {other[0]}×{other[1]}, but its source is {one[0]}×{one[1]}. "
                "They are compared pixel by pixel: save translations at their source's size."
            )
    return before, after


def _by_stem(domain: Domain) -> dict[str, Record]:
    found = defaultdict(list)
    for record in domain.records:
        found[portable_stem(record.file)].append(record)
    for first, *others in found.values():
        if others:
            raise UserError(
                f"{first.path} and {others[0].path} differ only in their extension, so it is "
                "unclear which to pair. Remove one."
            )
    return {stem: record for stem, (record,) in found.items()}
