"""The display window with which a translated image opens in a viewer."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.read import read_mammogram

_QUANTILES = np.linspace(0.005, 0.995, 100)
_SAMPLES = 200_000
_DARKEST, _BRIGHTEST = 0.05, 0.9  # Room for the skin line, and for calcifications.


def tissue_window(
    pixels: NDArray[np.float32], tissue: NDArray[np.bool_] | None, source: Path | None
) -> tuple[float, float]:
    """The values of `[H, W]` pixels to show as black and as white.

    With a `source` of the same shape that has a window or a VOI table, the tissue looks as bright
    and as contrasted as it does there. Otherwise it fills the grey scale.
    """
    values = _quantiles(pixels, tissue)
    if source:
        with suppress(UnusableImage):
            image = read_mammogram(source, window="auto")
            shown = _quantiles(image.pixels, tissue)
            within = (shown > 0) & (shown < 1)
            if image.window != "none" and min(len({*x[within]}) for x in (shown, values)) > 1:
                width = values[within].std() / shown[within].std()
                black = values[within].mean() - width * shown[within].mean()
                return float(black), float(black + width)
    width = (values[-1] - values[0]) / (_BRIGHTEST - _DARKEST)
    if not width:
        return 0.0, 1.0
    black = values[0] - _DARKEST * width
    return float(black), float(black + width)


def _quantiles(
    pixels: NDArray[np.float32], tissue: NDArray[np.bool_] | None
) -> NDArray[np.float64]:
    values = pixels[tissue] if tissue is not None and tissue.any() else pixels.ravel()
    return np.asarray(np.quantile(values[:: 1 + len(values) // _SAMPLES], _QUANTILES))
