"""One treatment for both sets, after which a picture shows nothing of the file it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mammostyle.imaging.geometry import Shape, resize, resize_mask
from mammostyle.imaging.prepare import Prepared, Preprocessing, prepare
from mammostyle.imaging.voi import parse_window
from mammostyle.study.overlap import Pattern, tissue_pattern

# Resampling blurs even at a factor near 1, so a small difference is better left than removed.
SAME_RESOLUTION = 0.8
# A tablet's browser refuses a canvas beyond 4096 × 4096.
_Side = Annotated[int, Field(ge=32, le=4096)]


@dataclass(frozen=True)
class Display:
    """The `images` keys; docs/study.md describes each."""

    height: _Side = 1280
    width: _Side = 1024
    mask: Literal["breast", "none"] = "breast"
    orient: Literal["pixels", "none"] = "pixels"
    window: str | int = "none"

    def __post_init__(self) -> None:
        parse_window(self.window, "images.window")

    def zoom_to_fit(self, shape: Shape) -> float:
        """The largest scale at which `shape` fits the display."""
        return min(self.height / shape[0], self.width / shape[1])


@dataclass(frozen=True, eq=False)
class Breast:
    """A measured breast. `shape` is its bounding box's, in pixels; `warnings` doubt its mask."""

    shape: Shape
    pattern: Pattern
    warnings: tuple[str, ...]


def measure(path: Path, display: Display) -> Breast:
    """The size and tissue pattern of the breast in one file."""
    prepared = _prepare(path, display)
    rows, columns = prepared.mask[_bounds(prepared.mask)].shape
    return Breast((rows, columns), tissue_pattern(prepared), prepared.warnings)


def reductions(zooms: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """For each set, the factor that leaves its median breast as few pixels as the coarsest set's.

    `zooms` holds the factors by which each set's breasts fill the frame.
    """
    medians = {kind: float(np.median(each)) for kind, each in zooms.items()}
    factors = {kind: median / max(medians.values()) for kind, median in medians.items()}
    return {kind: factor if factor < SAME_RESOLUTION else 1.0 for kind, factor in factors.items()}


def render(path: Path, display: Display, reduction: float) -> NDArray[np.float32]:
    """`[height, width]` in [0, 1]: the breast alone, as large as fits, at the left edge.

    It passes through its set's `reduction` first, so that neither set is the sharp one.
    """
    prepared = _prepare(path, display)
    bounds = _bounds(prepared.mask)
    pixels, mask = prepared.pixels[bounds], prepared.mask[bounds]
    native = (pixels.shape[0], pixels.shape[1])
    zoom = display.zoom_to_fit(native)
    if reduction < zoom:
        # Cut out again, or only the reduced set would have a smooth outline.
        reduced = _scaled(native, reduction)
        pixels = resize(pixels, reduced) * resize_mask(mask, reduced)
    rows, columns = _scaled(native, zoom)
    frame = np.zeros((display.height, display.width), np.float32)
    top = (display.height - rows) // 2
    frame[top : top + rows, :columns] = resize(pixels, (rows, columns))
    return frame


def _prepare(path: Path, display: Display) -> Prepared:
    settings = Preprocessing(
        window=display.window,
        mask=display.mask,
        orient=display.orient,
        normalise="percentile",
        fit="none",
    )
    return prepare(path, settings)


def _bounds(mask: NDArray[np.bool_]) -> tuple[slice, slice]:
    # A blank sample is shown blank: to leave it out would flatter its generator.
    if not mask.any():
        return slice(None), slice(None)
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _scaled(shape: Shape, factor: float) -> Shape:
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))
