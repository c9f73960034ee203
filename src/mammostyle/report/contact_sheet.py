"""Thumbnails that show each image's mask and patch grid."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import binary_erosion

from mammostyle.patches.inventory import THUMBNAIL_SIDE, InventoryEntry

IMAGES_PER_SHEET = 48
_COLUMNS = 6
_CAPTION = 30
_CAPTION_LETTERS = 50
_MASK = (255, 170, 0)
_GRID = (0, 200, 255, 110)


def contact_sheet(images: Sequence[tuple[str, InventoryEntry]]) -> Image.Image:
    """Each image over its file name, with the mask's outline in orange and patches in blue."""
    width, height = THUMBNAIL_SIDE + 6, THUMBNAIL_SIDE + _CAPTION
    size = (min(len(images), _COLUMNS) * width, math.ceil(len(images) / _COLUMNS) * height)
    sheet = Image.new("RGB", size, (40, 40, 48))
    for index, (file, entry) in enumerate(images):
        left, top = index % _COLUMNS * width, index // _COLUMNS * height
        sheet.paste(outlined(entry), (left, top))
        name = file if len(file) <= _CAPTION_LETTERS else f"{file[:24]}...{file[-23:]}"
        status = f"{len(entry.patches)} patches" + ", see inventory.csv" * bool(entry.warnings)
        caption = f"{name.encode('ascii', 'replace').decode()}\n{status}"
        colour = _MASK if entry.warnings else "white"
        ImageDraw.Draw(sheet).text((left + 2, top + THUMBNAIL_SIDE), caption, colour, spacing=1)
    return sheet


def outlined(entry: InventoryEntry) -> Image.Image:
    """One thumbnail, with its mask and its patches."""
    grey = np.rint(255 * entry.pixels / (entry.pixels.max() or 1)).astype(np.uint8)
    picture = Image.fromarray(grey).convert("RGB")
    grid = Image.new("RGBA", picture.size)
    for x, y, width, height in entry.patches:
        ImageDraw.Draw(grid).rectangle((x, y, x + width, y + height), outline=_GRID)
    picture.paste(grid, mask=grid)
    picture.paste(_MASK, mask=Image.fromarray(entry.mask & ~binary_erosion(entry.mask)))
    return picture
