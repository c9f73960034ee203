"""A picture of a few translations."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

_SIDE = 128
_GAP = 4
_CAPTION = 16


def sample_sheet(rows: Mapping[str, NDArray[np.float32]]) -> Image.Image:
    """A captioned row for each `[N, 1, P, P]` array in [0, 1]; small patches are magnified."""
    count, _, size, _ = next(iter(rows.values())).shape
    side = size * max(1, _SIDE // size)
    sheet = Image.new(
        "L", (count * (side + _GAP) + _GAP, len(rows) * (side + _CAPTION) + _GAP), 255
    )
    for row, (caption, patches) in enumerate(rows.items()):
        top = row * (side + _CAPTION)
        ImageDraw.Draw(sheet).text((_GAP, top + 2), caption, fill=0)
        for column, patch in enumerate(patches):
            tile = Image.fromarray(np.rint(patch[0] * 255).astype(np.uint8))
            corner = (_GAP + column * (side + _GAP), top + _CAPTION)
            sheet.paste(tile.resize((side, side), Image.Resampling.NEAREST), corner)
    return sheet
