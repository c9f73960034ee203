"""What preprocessing makes of one image, for `inspect` to list and show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammostyle.datasets.record import Record
from mammostyle.imaging.geometry import resize, resize_mask
from mammostyle.imaging.grid import patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Preprocessing, locate
from mammostyle.imaging.texture import texture

THUMBNAIL_SIDE = 320
_CROP_SIDE = 128


@dataclass(frozen=True)
class InventoryEntry:
    """Thumbnails of an image, its mask and its patches, in the file's orientation and uncropped."""

    pixels: NDArray[np.float32]
    mask: NDArray[np.bool_]
    patches: NDArray[np.float64]
    """A row of x, y, width and height for each."""
    warnings: Sequence[str]
    texture: NDArray[np.float64]
    crop: NDArray[np.float32]
    """The middle of the breast at the file's own resolution, as a share of the image's white."""


def inventory_entry(record: Record, preprocessing: Preprocessing) -> InventoryEntry | UnusableImage:
    """Preprocess one image. An error is returned, since raising it would end the other jobs."""
    try:
        image = locate(record.path, preprocessing, side=record.side, spacing_mm=record.spacing_mm)
    except UnusableImage as error:
        return error
    scale = THUMBNAIL_SIDE / max(image.as_read.shape)
    rows, columns = (max(1, round(length * scale)) for length in image.as_read.shape)
    step = max(1, int(1 / (3 * scale)))  # Three samples a side average the grain well enough.
    size = preprocessing.patch_size
    boxes = [(x, y, size, size) for y, x in patch_origins(image, preprocessing)]
    pixels = resize(image.as_read[::step, ::step], (rows, columns))
    mask = resize_mask(image.geometry.undo_mask(image.mask), (rows, columns))
    middle = np.argwhere(mask | ~mask.any()).mean(axis=0) / scale
    top, left = np.maximum(middle - _CROP_SIDE / 2, 0).astype(int)
    return InventoryEntry(
        pixels,
        mask,
        image.geometry.undo_boxes(boxes) * scale,
        [*image.warnings, *["no patch holds enough tissue"] * (not boxes)],
        texture(image.as_read, image.tissue),
        image.as_read[top : top + _CROP_SIDE, left : left + _CROP_SIDE] / (pixels.max() or 1),
    )
