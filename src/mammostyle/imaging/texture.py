"""A few numbers on how one mammogram looks, cheap enough to take from every file of a folder."""

import numpy as np
from numpy.typing import NDArray

TRAITS = ("grain", "sharpness", "contrast", "brightness")
_SIDE, _SQUARES = 32, 96
_BANDS = ((0.25, 0.5), (0.1, 0.25), (0.02, 0.1))  # Cycles per pixel.
_LEAST = 1e-6


def texture(pixels: NDArray[np.float32], tissue: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The logarithm of each of `TRAITS`, from squares of tissue; NaN if none fits.

    Grain and sharpness are each a band's amplitude over the next coarser band's. Contrast and
    brightness are shares of the image's own white, so a file's bit depth changes none of them.
    """
    corners = tissue[::_SIDE, ::_SIDE]
    inside = np.argwhere(corners[:-1, :-1] & corners[1:, :-1] & corners[:-1, 1:] & corners[1:, 1:])
    if not len(inside):
        return np.full(len(TRAITS), np.nan)
    chosen = _SIDE * inside[:: -(-len(inside) // _SQUARES)]
    squares = np.stack([pixels[y : y + _SIDE, x : x + _SIDE] for y, x in chosen]).astype(float)
    squares /= max(float(np.percentile(squares, 99.5)), _LEAST)
    levels = squares.mean(axis=(1, 2), keepdims=True)
    window = np.outer(*[np.hanning(_SIDE)] * 2)
    power = np.abs(np.fft.fft2((squares - levels) * window)) ** 2
    cycles = np.hypot(*np.meshgrid(*[np.fft.fftfreq(_SIDE)] * 2))
    fine, middle, coarse = (
        np.log(power[:, (low < cycles) & (cycles <= high)].sum(axis=1) + _LEAST) / 2
        for low, high in _BANDS
    )
    traits = [fine - middle, middle - coarse, coarse, np.log(levels.ravel() + _LEAST)]
    return np.asarray(np.median(traits, axis=1))
