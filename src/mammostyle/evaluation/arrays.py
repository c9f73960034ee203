"""Single images as NumPy arrays, for checks that must not depend on the batch or the device."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from torch import Tensor

from mammostyle.metrics.paired import checked_pair, require_side

Pixels = NDArray[np.float32]
Mask = NDArray[np.bool_]
Window = tuple[slice, slice]

LEAST_SIDE = 16
LONGEST_SHIFT_PX = 5
"""Along each axis. A longer shift is not followed."""
SHIFT_GAIN = 0.95
"""A shift is believed if undoing it leaves less than this share of the misfit."""


def array_pairs(source: Tensor, translated: Tensor, check: str) -> list[tuple[Pixels, Pixels]]:
    """Two batches [B, 1, H, W] in [0, 1] as pairs [H, W]. `check` names the caller in errors."""
    x, y = checked_pair(source, translated)
    require_side(x, LEAST_SIDE, check)
    return list(zip(as_arrays(x), as_arrays(y), strict=True))


def as_arrays(images: Tensor) -> Pixels:
    """A batch `[B, 1, H, W]` as float32 `[B, H, W]`."""
    return images.detach()[:, 0].float().cpu().numpy()


def tissue_of(image: Pixels) -> Mask:
    """The mask of all but the zero background. Lone zeros, which equalising makes, are tissue."""
    zero = image == 0
    if np.count_nonzero(zero) < 9:
        return np.ones(image.shape, dtype=bool)
    air: Mask = ndimage.binary_opening(zero, np.ones((3, 3), dtype=bool))
    return ~air


def overlap(source: Pixels, translated: Pixels) -> tuple[Window, Window]:
    """The parts of the two that show the same tissue, to the nearest pixel."""
    before, after = (fft.rfft2(_gradient(image)) for image in (source, translated))
    correlation = fft.irfft2((before.conj() * after).sum(axis=0), s=source.shape)
    # Zero comes first, so that it wins where nothing can be told.
    offsets = np.array(sorted(range(-LONGEST_SHIFT_PX, LONGEST_SHIFT_PX + 1), key=abs))
    nearby = np.abs(correlation[np.ix_(offsets, offsets)])
    down, right = (int(offsets[index]) for index in divmod(int(nearby.argmax()), len(offsets)))
    here, there = _trimmed(source.shape, -down, -right), _trimmed(source.shape, down, right)
    # Edges also move when a region grows. Only a true shift makes the grey levels agree better.
    if (down or right) and (
        _misfit(source[here], translated[there]) < SHIFT_GAIN * _misfit(source, translated)
    ):
        return here, there
    return _trimmed(source.shape, 0, 0), _trimmed(source.shape, 0, 0)


def _misfit(source: Pixels, translated: Pixels) -> float:
    """One less the squared correlation."""
    (first, both), (_, second) = np.cov(source.ravel(), translated.ravel())
    return float(1 - both**2 / (first * second)) if first * second > 0 else 1.0


def _gradient(image: Pixels) -> Pixels:
    return np.asarray(np.gradient(image))


def _trimmed(shape: tuple[int, ...], down: int, right: int) -> Window:
    return np.s_[max(down, 0) : shape[0] + min(down, 0), max(right, 0) : shape[1] + min(right, 0)]
