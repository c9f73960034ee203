"""Random changes of style that know nothing of the target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from mammostyle.patches.draw import WHITE
from mammostyle.patches.labelled import LabelledPatch

Image = NDArray[np.float64]
Augmentation = Callable[[Image, np.random.Generator], Image]


def intensity(image: Image, random: np.random.Generator) -> Image:
    """The usual mild jitter of gamma, gain and offset."""
    gamma, gain, offset = random.uniform(-1, 1, 3)
    return np.asarray(1.25**gain * image ** (1.5**gamma) + 0.1 * offset)


def wide(image: Image, random: np.random.Generator) -> Image:
    """Tone, then blur or sharpening, then grain, each over more than scanners commonly differ."""
    gamma, contrast, offset, detail = random.uniform(-1, 1, 4)
    toned = 0.5 + 1.5**contrast * (image ** (2**gamma) - 0.5) + 0.1 * offset
    smooth = gaussian_filter(toned, random.uniform(0.5, 2))
    sharpness = 1 + detail if detail < 0 else 1 + 2 * detail
    grain = gaussian_filter(random.standard_normal(image.shape), random.uniform(0, 1.5))
    grain *= 0.06 * random.random() ** 2 / grain.std()
    return np.asarray(smooth + sharpness * (toned - smooth) + grain)


def augmented(patch: LabelledPatch, change: Augmentation, seed: int) -> LabelledPatch:
    """A changed copy, with the background as it was."""
    image = change(patch.pixels / WHITE, np.random.default_rng(seed)).clip(0, 1)
    pixels = np.where(patch.tissue, np.rint(image * WHITE), patch.pixels)
    return replace(patch, pixels=pixels.astype(np.uint16))
