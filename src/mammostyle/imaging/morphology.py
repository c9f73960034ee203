"""Operations on small binary images."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]


def dilated(mask: Mask, radius: float) -> Mask:
    """Dilation with an octagon, which is nearly a disc and far quicker."""
    steps, (height, width) = round(radius), mask.shape
    stride = width + 2 * steps  # Shifts of one flat array are quickest; the gap keeps rows apart.
    grown = np.zeros((height, stride), dtype=bool)
    grown[:, :width] = mask
    flat = grown.ravel()
    for step in range(steps):
        before = flat.copy()
        flat[stride:] |= before[:-stride]
        flat[:-stride] |= before[stride:]
        if step % 5 in (1, 3):  # Two squares to three crosses make a regular octagon.
            before = flat.copy()
        flat[1:] |= before[:-1]
        flat[:-1] |= before[1:]
    return grown[:, :width].copy()


def eroded(mask: Mask, radius: float) -> Mask:
    """Erosion in which the mask goes on beyond the image's edge."""
    return ~dilated(~mask, radius)


def opened(mask: Mask, radius: float) -> Mask:
    """The mask without the parts that are too thin for a disc of this radius."""
    return dilated(eroded(mask, radius), radius)


def closed(mask: Mask, radius: float) -> Mask:
    """The mask with the gaps filled that are too thin for a disc of this radius."""
    room = round(radius) + 1  # Or gaps between the mask and the image's edge would close.
    return eroded(dilated(np.pad(mask, room), radius), radius)[room:-room, room:-room]


def parts_of(mask: Mask) -> NDArray[np.int32]:
    """Connected components, numbered from 1."""
    return np.asarray(ndimage.label(mask)[0])


def touching(mask: Mask, seeds: Mask) -> Mask:
    """The connected components of `mask` that hold a seed."""
    parts = parts_of(mask)
    held = np.bincount(parts[seeds & mask], minlength=parts.max() + 1) > 0
    return held.take(parts)


def areas(mask: Mask) -> NDArray[np.int64]:
    """For each pixel of the mask, the area of its connected component; elsewhere 0."""
    parts = parts_of(mask)
    return np.asarray(np.bincount(parts[mask], minlength=1)[parts])


def margin(shape: tuple[int, ...]) -> Mask:
    """The pixels along an image's four edges."""
    edge = np.ones(shape, dtype=bool)
    edge[1:-1, 1:-1] = False
    return edge
