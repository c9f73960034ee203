"""What is measured in one image: grey levels by depth, and the spectra of small windows."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from mammostyle.models.physical.breast import CELL_MM, LEAST_COVER, Breast

Values = NDArray[np.float64]

FREQUENCIES = 2.0 ** np.arange(-3, 4, 0.5)
"""The centres of the bands of detail, in cycles a millimetre: half an octave apart."""
WINDOW_MM = 16.0
TOO_SMALL = f"too small or too coarse for a window of {WINDOW_MM:g} mm of tissue"
_LEAST_WINDOW_PX = 8
_RIM_MM = 12.0
_LEAST_CELLS, _WINDOWS = 2000, 160


@dataclass(frozen=True, eq=False)
class Sample:
    """Random places in one breast.

    Attributes:
        tones, depths_mm: `[N]`, of cells anywhere in the breast.
        inner: `[N]`, whether a cell lies inside the rim, where the breast has its full thickness.
        window_tones: `[M]`, the mean grey level of windows inside the rim.
        powers: `[M, bands]`, their power spectral density, in grey levels² × mm². It is NaN in the
            bands that the pixels are too coarse for.
    """

    tones: Values
    depths_mm: Values
    inner: NDArray[np.bool_]
    window_tones: Values
    powers: Values
    background: float
    peak: float

    @classmethod
    def of(cls, breast: Breast) -> "Sample | None":
        """None if no window fits into the breast."""
        random, side = np.random.default_rng(0), round(WINDOW_MM / breast.spacing_mm)
        if not _LEAST_WINDOW_PX <= side <= min(breast.pixels.shape):
            return None
        inside, depths = breast.cover > 0.9, breast.depth_mm
        inner = inside & (depths >= min(_RIM_MM, depths[inside].max(initial=0) / 3))
        across = round(WINDOW_MM / CELL_MM)
        fits = inner & ndimage.minimum_filter(inside, across, mode="nearest")
        if not fits.any():
            return None
        centres = (np.argwhere(fits) + 0.5) * np.divide(breast.pixels.shape, breast.grid)
        corners = np.rint(centres - side / 2).clip(0, np.subtract(breast.pixels.shape, side))
        # Windows that overlap by more than three quarters would say the same.
        count = min(_WINDOWS, 1 + len(np.unique(corners, axis=0)) * 16 // across**2)
        rows, columns = random.permutation(corners.astype(int))[:count].T
        windows = sliding_window_view(breast.pixels, (side, side))[rows, columns]
        cells = random.permutation(np.flatnonzero(breast.cover > LEAST_COVER))
        cells = cells[: max(_LEAST_CELLS, len(cells) // 3)]  # So a breast counts by its area.
        return cls(
            breast.tones.ravel()[cells].astype(float),
            depths.ravel()[cells].astype(float),
            inner.ravel()[cells],
            *_spectra(windows, breast.spacing_mm),
            breast.background,
            float(breast.pixels.max(where=breast.mask, initial=0)),
        )

    @property
    def exposure(self) -> float:
        """The median grey level."""
        return float(np.median(self.tones))

    def scaled(self, factor: float) -> "Sample":
        """As if every grey level had been multiplied by `factor`."""
        linear = ("tones", "window_tones", "background", "peak")
        scaled = {name: factor * getattr(self, name) for name in linear}
        return replace(self, powers=factor**2 * self.powers, **scaled)


def _spectra(windows: NDArray[np.float32], spacing_mm: float) -> tuple[Values, Values]:
    """The mean of each `[M, side, side]` window under a Hann taper, and its power in each band."""
    side = windows.shape[-1]
    place = ((np.arange(side) + 0.5) / side - 0.5).astype(np.float32)
    taper = np.cos(np.pi * place) ** 2
    taper /= taper.sum()
    by_row, by_column = windows @ taper, taper @ windows
    means = by_row @ taper
    # A slope would leak into every band.
    slope = taper * place / (taper @ place**2)
    flat = windows - (means[:, None] + np.outer(by_row @ slope, place))[:, :, None]
    flat -= np.outer(by_column @ slope, place)[:, None, :]
    flat *= np.outer(taper, taper)
    power = np.abs(fft.rfft2(flat)).reshape(len(windows), -1) ** 2
    density = power @ _rings(side, spacing_mm) * (spacing_mm / (taper @ taper)) ** 2
    return means.astype(float), density.astype(float)


@lru_cache(maxsize=4)
def _rings(side: int, spacing_mm: float) -> NDArray[np.float32]:
    """`[frequencies of rfft2, bands]`: the weights of each band's mean."""
    radius = np.hypot(fft.fftfreq(side, spacing_mm)[:, None], fft.rfftfreq(side, spacing_mm))
    octaves = np.log2(np.maximum(radius.reshape(-1, 1), 1e-9) / FREQUENCIES)
    weights = np.maximum(1 - 2 * np.abs(octaves), 0)
    weights[:, 2 * spacing_mm * FREQUENCIES > 1.1] = np.nan
    return np.asarray(weights / weights.sum(axis=0), np.float32)
