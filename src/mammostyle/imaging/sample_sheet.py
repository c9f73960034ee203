"""A picture of a few translations or samples."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

_SIDE = 128
_GAP = 4
_CAPTION = 16


def sample_sheet(rows: Mapping[str, NDArray[np.float32]]) -> Image.Image:
    """A captioned row for each `[N, 1, H, W]` array in [0, 1]; small images are magnified."""
    count, _, *shape = next(iter(rows.values())).shape
    height, width = (length * max(1, _SIDE // shape[1]) for length in shape)
    sheet = Image.new(
        "L", (count * (width + _GAP) + _GAP, len(rows) * (height + _CAPTION) + _GAP), 255
    )
    for row, (caption, patches) in enumerate(rows.items()):
        top = row * (height + _CAPTION)
        ImageDraw.Draw(sheet).text((_GAP, top + 2), caption, fill=0)
        for column, patch in enumerate(patches):
            tile = Image.fromarray(np.rint(patch[0] * 255).astype(np.uint8))
            corner = (_GAP + column * (width + _GAP), top + _CAPTION)
            sheet.paste(tile.resize((width, height), Image.Resampling.NEAREST), corner)
    return sheet
