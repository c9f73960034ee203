"""The grey levels that an image's tissue and background occupy."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from mammostyle.imaging.geometry import extent

_BACKGROUND_STRIDE = 8


@dataclass(frozen=True)
class IntensityRange:
    """On the scale of `read_mammogram`. The default is the full range, on black.

    Attributes:
        low, high: The values that a network sees as 0 and 1.
        background: The median outside the breast.
    """

    low: float = 0.0
    high: float = 1.0
    background: float = 0.0

    @classmethod
    def measure(
        cls, pixels: NDArray[np.float32], breast: NDArray[np.bool_], normalise: str
    ) -> "IntensityRange":
        """Of one `[H, W]` image. `normalise` is "minmax" or "percentile"."""
        box = extent(breast)
        tissue = pixels[box][breast[box]]
        if tissue.size == 0:
            return cls()
        low, high = float(tissue.min()), float(tissue.max())
        if normalise == "percentile":
            dark, bright = map(float, np.percentile(tissue, [0.5, 99.5]))
            if bright > dark:  # Calcifications are among the brightest 0.5%, so they get headroom.
                low, high = dark, dark + (bright - dark) / 0.9
        if high <= low:
            low, high = 0.0, high or 1.0
        sparse = np.s_[::_BACKGROUND_STRIDE, ::_BACKGROUND_STRIDE]
        outside = pixels[sparse][~breast[sparse]]
        # Beside a breast that fills its film, most of what is left may be white border.
        air = outside[outside < (low + high) / 2]
        return cls(low, high, float(np.median(air)) if air.size else 0.0)

    @classmethod
    def typical(cls, ranges: Sequence["IntensityRange"]) -> "IntensityRange":
        """The medians over a site's images."""
        return cls(*np.median([astuple(each) for each in ranges], axis=0).tolist())

    def normalise(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """`low` becomes 0 and `high` 1. Nothing is clipped."""
        return (pixels - np.float32(self.low)) / np.float32(self.high - self.low)

    def restore(self, normalised: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of `normalise`."""
        return np.float32(self.low) + np.float32(self.high - self.low) * normalised
