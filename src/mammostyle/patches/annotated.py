"""Patches around the lesions that a dataset's masks and boxes mark."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import ndimage

from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.imaging.geometry import Geometry
from mammostyle.imaging.grid import cut_patches
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Prepared, Preprocessing, prepare
from mammostyle.imaging.read import read_lesion_mask
from mammostyle.patches.draw import drawing_order
from mammostyle.progress import progress

log = logging.getLogger(__name__)

WIDEST_CENTRED = 0.9
"""As a share of the patch's side. A wider lesion would leave little tissue to compare it with."""
BALANCE = 0.8
"""How near a patch across a margin must come to the most even one, in lesion and other tissue."""


@dataclass(frozen=True, eq=False)
class LesionPatch:
    """A patch that shows an annotated lesion."""

    record: Record
    origin: tuple[int, int]
    """Its first row and column in the prepared image."""
    pixels: NDArray[np.float32]
    """`[P, P]` in [0, 1]."""
    mask: NDArray[np.bool_]
    """`[P, P]`: the part of the lesion that lies in the patch and in the breast."""


def lesion_patches(
    records: Sequence[Record],
    preprocessing: Preprocessing,
    *,
    limit: int = 200,
    seed: int = 0,
    workers: int = -1,
) -> list[LesionPatch]:
    """A patch for each mask or box, up to `limit`, from as many patients as possible.

    A patch is centred on its lesion as far as the image allows. Where the lesion is too large, the
    patch lies across its margin instead: shrinking it would show a translator an unfamiliar scale.
    """
    if limit < 0:
        raise UserError(f"limit={limit}: give the most lesions to cut, 0 or more.")
    marked = map(Record.only_lesions, records)
    waiting = drawing_order([each for each in marked if each.masks or each.boxes], seed)
    patches: list[LesionPatch] = []
    while waiting and len(patches) < limit:
        offered = np.cumsum([len(each.masks) + len(each.boxes) for each in waiting])
        count = 1 + int(offered.searchsorted(limit - len(patches)))
        wave, waiting = waiting[:count], waiting[count:]
        jobs = (delayed(_cut_lesions)(record, preprocessing) for record in wave)
        results = Parallel(workers, return_as="generator")(jobs)
        for cut, problems in progress(results, "Cutting lesions", len(wave)):
            patches += cut
            for problem in problems:
                log.warning("Left out of the lesion check: %s", problem)
    return patches[:limit]


def _cut_lesions(record: Record, settings: Preprocessing) -> tuple[list[LesionPatch], list[str]]:
    """Problems are returned, since a worker's log reaches nobody."""
    try:
        prepared = prepare(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)
    except UnusableImage as error:
        return [], [str(error)]
    size = settings.patch_size
    if min(prepared.pixels.shape) < size:
        return [], [f"{record.path}: smaller than one patch"]
    patches, problems = [], []
    for outline in outlines(record, prepared.geometry):
        if isinstance(outline, UnusableImage):
            problems.append(str(outline))
        elif not (lesion := outline & prepared.mask).any():
            problems.append(f"{record.path}: a lesion covers no pixel of the breast")
        else:
            row, column = origin = _origin(lesion, prepared, size)
            pixels = cut_patches(prepared, np.array([origin]), settings)[0]
            mask = lesion[row : row + size, column : column + size].copy()
            patches.append(LesionPatch(record, origin, pixels, mask))
    return patches, problems


def outlines(record: Record, geometry: Geometry) -> Iterator[NDArray[np.bool_] | UnusableImage]:
    """Each mask and box in the prepared image's frame, or why it could not be read."""
    for path in record.masks:
        try:
            yield geometry.apply_mask(read_lesion_mask(path, geometry.original))
        except UnusableImage as error:
            yield error
    for x, y, width, height in geometry.apply_boxes(record.boxes):
        box = np.zeros(geometry.shape, dtype=bool)
        box[_touched(y, height), _touched(x, width)] = True
        yield box


def _touched(start: float, length: float) -> slice:
    return slice(max(0, math.floor(start)), max(0, math.ceil(start + length)))


def _origin(lesion: NDArray[np.bool_], prepared: Prepared, size: int) -> tuple[int, int]:
    pixels = np.argwhere(lesion)
    first, end = pixels.min(axis=0), pixels.max(axis=0) + 1
    if (end - first).max() <= WIDEST_CENTRED * size:
        centre = (first + end) // 2
    else:
        corner = np.maximum(first - size, 0)
        near = np.s_[corner[0] : end[0] + size, corner[1] : end[1] + size]
        around = prepared.mask[near] & ~lesion[near]
        centre = pixels[_clearest_margin(prepared.pixels[near], lesion[near], around, size)]
    # Padding is kept out where possible, as it would change the patch's equalisation.
    geometry = prepared.geometry
    filled = np.minimum(geometry.shape, np.subtract(geometry.resampled, geometry.corner))
    row, column = np.clip(centre - size // 2, 0, np.maximum(filled - size, 0))
    return int(row), int(column)


def _clearest_margin(
    image: NDArray[np.float32], lesion: NDArray[np.bool_], around: NDArray[np.bool_], size: int
) -> int:
    """Which of the lesion's pixels centres a patch of about half lesion, with the most contrast."""
    inside, outside, inside_light, outside_light = (
        ndimage.uniform_filter(layer.astype(np.float64), size, mode="constant")[lesion]
        for layer in (lesion, around, image * lesion, image * around)
    )
    balance = np.minimum(inside, outside)
    contrast = inside_light / inside - outside_light / np.maximum(outside, 1 / size**2)
    return int(np.where(balance >= BALANCE * balance.max(), contrast, -np.inf).argmax())
