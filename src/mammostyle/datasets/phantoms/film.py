"""What a scanned film shows beside the breast."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mammostyle.datasets.phantoms.cohort import Exposure, derive_seed
from mammostyle.datasets.phantoms.texture import Field

FOG = 0.06


def scan_film(exposure: Exposure) -> Field:
    """Add fog, a label and white borders. Tissue keeps its values, except under a border."""
    rng = np.random.default_rng(derive_seed(exposure.seed, "film"))
    film = FOG + 0.004 * rng.standard_normal(exposure.pixels.shape, dtype=np.float32)
    film[exposure.anatomy.breast] = exposure.pixels[exposure.anatomy.breast]
    height, width = film.shape

    label = _label(f"{exposure.side} {exposure.view}", (width // 5, height // 16))
    top, margin = int(height * rng.uniform(0.05, 0.09)), width // 16
    left = width - margin - label.shape[1] if exposure.side == "L" else margin
    film[top : top + label.shape[0], left : left + label.shape[1]] = label

    upper, lower, outer = np.ceil(height * rng.uniform(0.004, 0.014, 3)).astype(int)
    film[:upper] = film[-lower:] = 1
    film[:, slice(-outer, None) if exposure.side == "L" else slice(outer)] = 1
    return film


def _label(text: str, size: tuple[int, int]) -> Field:
    """Dark letters on a bright plate of `size` (width, height)."""
    plate = Image.new("L", (38, 15), 235)
    ImageDraw.Draw(plate).text((4, 2), text, fill=60, font=ImageFont.load_default_imagefont())
    return np.asarray(plate.resize(size, Image.Resampling.BILINEAR), np.float32) / np.float32(255)
