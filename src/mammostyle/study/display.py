"""One treatment for both sets, after which a picture shows nothing of the file it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from mammostyle.imaging.geometry import Shape, resize_mask
from mammostyle.imaging.prepare import Prepared, Preprocessing, prepare
from mammostyle.imaging.voi import parse_window
from mammostyle.study.overlap import Pattern, tissue_pattern

# Resampling softens grain even at a factor near 1, so a small difference is better left.
SAME_RESOLUTION = 0.9
# A tablet's browser refuses a canvas beyond 4096 × 4096.
_Side = Annotated[int, Field(ge=32, le=4096)]


@dataclass(frozen=True)
class Display:
    """The `images` keys."""

    height: _Side = 4096
    width: _Side = 4096
    mask: Literal["breast", "none"] = "breast"
    orient: Literal["pixels", "none"] = "pixels"
    window: str | int = "none"

    def __post_init__(self) -> None:
        parse_window(self.window, "images.window")

    def limit(self, shape: Shape) -> float:
        """The greatest scale, up to 1, at which `shape` is within the height and width."""
        return min(1.0, self.height / shape[0], self.width / shape[1])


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


def scales(shapes: Mapping[str, Sequence[Shape]], display: Display) -> dict[str, list[float]]:
    """The scale at which each breast of each set is stored; 1 keeps the file's own pixels.

    A set is reduced until its median breast is as many pixels long as the coarser set's. Otherwise
    the size of the pixels would tell the sets apart at full zoom.
    """

    def length(kind: str) -> float:
        return float(np.median([max(shape) * display.limit(shape) for shape in shapes[kind]]))

    coarsest = min(map(length, shapes))
    result = {}
    for kind, each in shapes.items():
        factor = coarsest / length(kind)
        factor = factor if factor < SAME_RESOLUTION else 1.0
        result[kind] = [factor * display.limit(shape) for shape in each]
    return result


def render(path: Path, display: Display, scale: float) -> NDArray[np.float32]:
    """`[H, W]` in [0, 1]: the breast's bounding box at `scale`, and 0 around the breast."""
    prepared = _prepare(path, display)
    bounds = _bounds(prepared.mask)
    pixels, mask = prepared.pixels[bounds], prepared.mask[bounds]
    if scale == 1:
        return pixels
    rows, columns = (max(1, round(side * scale)) for side in mask.shape)
    # A bilinear filter would take far more grain than coarser pixels do, and so mark this set.
    reduced = Image.fromarray(pixels).resize((columns, rows), Image.Resampling.LANCZOS)
    # Cut out again, or only the reduced set would have a smooth outline.
    inside = resize_mask(mask, (rows, columns))
    return np.where(inside, np.asarray(reduced).clip(0, 1), np.float32(0))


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
