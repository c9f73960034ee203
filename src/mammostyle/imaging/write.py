"""Write an image."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from mammostyle.atomic import atomic_path
from mammostyle.imaging.header import PHANTOM_MARK


def write_png(
    path: str | Path, pixels: NDArray[Any], *, bits: int = 16, phantom: bool = False
) -> None:
    """Write `[H, W]` values in [0, 1] over the full range of 8 or 16 bits, atomically.

    Values outside [0, 1] are clipped. With `phantom`, the file's header says that it is one.
    """
    if bits not in (8, 16):
        raise ValueError(f"bits must be 8 or 16, not {bits}")
    if pixels.ndim != 2 or pixels.dtype.kind not in "fb":
        raise ValueError(f"{path}: expected [H, W] floats, not {pixels.shape} {pixels.dtype}")
    if not np.isfinite(pixels).all():
        raise ValueError(f"{path}: the pixels include NaN or infinity")
    levels = np.clip(pixels, 0, 1, dtype=np.float32)
    levels *= 2**bits - 1
    image = Image.fromarray(np.rint(levels, out=levels).astype(f"uint{bits}"))
    del levels
    text = PngImagePlugin.PngInfo()
    if phantom:
        text.add_text("Comment", PHANTOM_MARK)
    with atomic_path(Path(path)) as draft:
        # Grain never repeats, so runs alone give as small a file in half the time.
        image.save(draft, format="PNG", pnginfo=text, compress_type=zlib.Z_RLE)
