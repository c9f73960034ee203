"""Thumbnails that show each image's mask and patch grid."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import binary_erosion

from mammostyle.patches.survey import THUMBNAIL_SIDE, Survey

IMAGES_PER_SHEET = 48
_COLUMNS = 6
_CAPTION = 30
_CAPTION_LETTERS = 50
_MASK = (255, 170, 0)
_GRID = (0, 200, 255, 110)


def contact_sheet(images: Sequence[tuple[str, Survey]]) -> Image.Image:
    """Each survey over its file name, with the mask's outline in orange and patches in blue."""
    width, height = THUMBNAIL_SIDE + 6, THUMBNAIL_SIDE + _CAPTION
    size = (min(len(images), _COLUMNS) * width, math.ceil(len(images) / _COLUMNS) * height)
    sheet = Image.new("RGB", size, (40, 40, 48))
    for index, (file, survey) in enumerate(images):
        left, top = index % _COLUMNS * width, index // _COLUMNS * height
        sheet.paste(_thumbnail(survey), (left, top))
        name = file if len(file) <= _CAPTION_LETTERS else f"{file[:24]}...{file[-23:]}"
        status = f"{len(survey.patches)} patches" + ", see inventory.csv" * bool(survey.warnings)
        caption = f"{name.encode('ascii', 'replace').decode()}\n{status}"
        colour = _MASK if survey.warnings else "white"
        ImageDraw.Draw(sheet).text((left + 2, top + THUMBNAIL_SIDE), caption, colour, spacing=1)
    return sheet


def _thumbnail(survey: Survey) -> Image.Image:
    grey = np.rint(255 * survey.pixels / (survey.pixels.max() or 1)).astype(np.uint8)
    picture = Image.fromarray(grey).convert("RGB")
    grid = Image.new("RGBA", picture.size)
    for x, y, width, height in survey.patches:
        ImageDraw.Draw(grid).rectangle((x, y, x + width, y + height), outline=_GRID)
    picture.paste(grid, mask=grid)
    picture.paste(_MASK, mask=Image.fromarray(survey.mask & ~binary_erosion(survey.mask)))
    return picture
