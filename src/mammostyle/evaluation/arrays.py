"""Single images as NumPy arrays, for checks that must not depend on the batch or the device."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor

from mammostyle.metrics.checked import Checked, Images, checked_pair, once, require_side

Pixels = NDArray[np.float32]
Mask = NDArray[np.bool_]
Window = tuple[slice, slice]

LEAST_SIDE = 16
LONGEST_SHIFT_PX = 5
"""Along each axis. A longer shift is not followed."""
SHIFT_GAIN = 0.95
"""A shift is believed if undoing it leaves less than this share of the misfit."""


def single_pairs(source: Images, translated: Images, check: str) -> list[tuple[Checked, Checked]]:
    """Two batches [B, 1, H, W] in [0, 1] pair by pair, on the CPU. `check` names the caller."""
    x, y = checked_pair(source, translated)
    require_side(x, LEAST_SIDE, check)
    return list(zip(_singles(x), _singles(y), strict=True))


@once
def _singles(images: Checked) -> list[Checked]:
    return [Checked(image) for image in images.given.detach().float().cpu().split(1)]


def pixels_of(image: Checked) -> Pixels:
    """One of `single_pairs` as `[H, W]`."""
    return image.given[0, 0].numpy()


def as_arrays(images: Tensor) -> Pixels:
    """A batch `[B, 1, H, W]` as float32 `[B, H, W]`."""
    return images.detach()[:, 0].float().cpu().numpy()


def tissue_of(image: Pixels) -> Mask:
    """The mask of all but the zero background. Lone zeros, which equalising makes, are tissue."""
    zero = image == 0
    if np.count_nonzero(zero) < 9 or min(image.shape) < 3:
        return np.ones(image.shape, dtype=bool)
    # An opening by 3 × 3, over which SciPy is far slower.
    rows = zero[:-2] & zero[1:-1] & zero[2:]
    cores = np.pad(rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:], 2)
    rows = cores[:-2] | cores[1:-1] | cores[2:]
    return np.asarray(~(rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]))


def overlap(source: Checked, translated: Checked) -> tuple[Checked, Window, Window]:
    """The part of `source` that both show, to the nearest pixel, and where it lies in each."""
    down, right = (0, 0) if source is translated else _offset(translated, source)
    shape = source.given.shape[2:]
    here, there = _trimmed(shape, -down, -right), _trimmed(shape, down, right)
    return Checked(source.given[:, :, *here]) if down or right else source, here, there


@once
def _offset(translated: Checked, source: Checked) -> tuple[int, int]:
    before, after = pixels_of(source), pixels_of(translated)
    spectrum = (_gradient_spectra(source).conj() * _gradient_spectra(translated)).sum(axis=0)
    correlation = fft.irfft2(spectrum, s=before.shape)
    # Zero comes first, so that it wins where nothing can be told.
    offsets = np.array(sorted(range(-LONGEST_SHIFT_PX, LONGEST_SHIFT_PX + 1), key=abs))
    nearby = np.abs(correlation[np.ix_(offsets, offsets)])
    down, right = (int(offsets[index]) for index in divmod(int(nearby.argmax()), len(offsets)))
    here, there = _trimmed(before.shape, -down, -right), _trimmed(before.shape, down, right)
    # Edges also move when a region grows. Only a true shift makes the grey levels agree better.
    if (down or right) and (
        _misfit(before[here], after[there]) < SHIFT_GAIN * _misfit(before, after)
    ):
        return down, right
    return 0, 0


def _misfit(source: Pixels, translated: Pixels) -> float:
    """One less the squared correlation."""
    (first, both), (_, second) = np.cov(source.ravel(), translated.ravel())
    return float(1 - both**2 / (first * second)) if first * second > 0 else 1.0


@once
def _gradient_spectra(image: Checked) -> NDArray[np.complex64]:
    return np.asarray(fft.rfft2(np.asarray(np.gradient(pixels_of(image)))))


def _trimmed(shape: tuple[int, ...], down: int, right: int) -> Window:
    return np.s_[max(down, 0) : shape[0] + min(down, 0), max(right, 0) : shape[1] + min(right, 0)]
