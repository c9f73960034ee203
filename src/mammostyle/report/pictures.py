"""Arrays as the data URIs of pictures."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.float32]

FAINTEST = 0.01
"""No picture is stretched so far that a smaller range fills it."""


@dataclass(frozen=True)
class Panel:
    """A captioned picture."""

    caption: str
    uri: str
    shape: tuple[int, ...]
    is_exact: bool = True
    """Whether it is lossless, and is enlarged without smoothing."""
    detail: str = ""
    is_signed: bool = False


@dataclass(frozen=True)
class Strip:
    """One row of pictures."""

    panels: Sequence[Panel]
    caption: str = ""
    files: Sequence[str] = ()
    mark: tuple[float, float] | None = None
    """A place's distance from the top and from the left, in per cent."""


def grey(caption: str, pixels: Pixels, *, exact: bool = True, detail: str = "") -> Panel:
    """`[H, W]` in [0, 1], in 8 bits. Unless it is `exact`, it is a JPEG."""
    image = Image.fromarray(_levels(pixels, 255))
    return Panel(caption, uri(image, exact=exact), pixels.shape, exact, detail)


def signed(caption: str, change: Pixels, limit: float, *, exact: bool = True) -> Panel:
    """`[H, W]` from blue at `-limit` through white to red at `limit`."""
    # An odd number of colours, so that no change has one of its own.
    image = Image.fromarray(_levels(0.5 + change / (2 * limit), 254))
    image.putpalette(colormaps["RdBu_r"](np.linspace(0, 1, 255), bytes=True)[:, :3].tobytes())
    picture = uri(image if exact else image.convert("RGB"), exact=exact)
    return Panel(caption, picture, change.shape, exact, f"±{limit:.2g}", is_signed=True)


def windowed(crops: Sequence[Pixels]) -> list[Pixels]:
    """All at the one contrast that the widest of them allows, each about its own grey."""
    ends = np.array([np.percentile(each, [0.2, 99.8]) for each in crops])
    width = max(1.1 * float(np.ptp(ends, axis=1).max()), FAINTEST)
    blacks = np.maximum(ends.mean(axis=1) - width / 2, 0).tolist()
    return [(each - black) / np.float32(width) for each, black in zip(crops, blacks, strict=True)]


def uri(image: Image.Image, *, exact: bool) -> str:
    """As a PNG if `exact`, and otherwise as a JPEG."""
    file, kind = io.BytesIO(), "png" if exact else "jpeg"
    image.save(file, format=kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _levels(pixels: NDArray[np.floating], top: int) -> NDArray[np.uint8]:
    return np.asarray(np.rint(np.nan_to_num(pixels).clip(0, 1) * top), dtype=np.uint8)
