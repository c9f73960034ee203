"""Three scanner models, which turn the same anatomy into differently styled images."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from mammostyle.datasets.phantoms.anatomy import Anatomy
from mammostyle.datasets.phantoms.texture import Field


@dataclass(frozen=True)
class Scanner:
    """A scanner model. Lengths are Gaussian sigmas in pixels, so a style shows at any size."""

    blur_px: float
    edge_gain: float
    """Strength of the unsharp mask."""
    grain: float
    """Standard deviation of the noise, in units of attenuation."""
    grain_px: float
    """0 is white noise."""
    midtone: float
    """The attenuation that the tone curve, a logistic function, shows as mid-grey."""
    contrast: float
    """Steepness of that curve."""


SCANNERS = {
    # Digital and crisp, with strong edge enhancement.
    "vdm": Scanner(blur_px=0, edge_gain=1.4, grain=0.003, grain_px=0, midtone=0.52, contrast=4.5),
    # Digital, soft and dark, under fine grain.
    "cmmd": Scanner(blur_px=0.8, edge_gain=0, grain=0.009, grain_px=0, midtone=0.6, contrast=3.6),
    # Scanned film: blurred and bright, with clumped grain.
    "cbis": Scanner(blur_px=1.5, edge_gain=0, grain=0.006, grain_px=1, midtone=0.44, contrast=5),
}
EDGE_PX = 1.5
DARKEST_TISSUE = 0.01
"""Above half a grey level of 8 bits, so that no tissue is stored as background."""


def render(anatomy: Anatomy, scanner: Scanner, seed: int) -> Field:
    """Return float32 [H, W] in [0, 1], with bright tissue on a background of exactly 0.

    Nothing moves, so renderings of one anatomy align pixel by pixel. `seed` decides the grain.
    """
    signal = ndimage.gaussian_filter(anatomy.attenuation, scanner.blur_px)
    signal += scanner.edge_gain * (signal - ndimage.gaussian_filter(signal, EDGE_PX))
    white = np.random.default_rng(seed).standard_normal(signal.shape, dtype=np.float32)
    grain = ndimage.gaussian_filter(white, scanner.grain_px)
    signal += scanner.grain * grain / grain.std()
    grey = special.expit(scanner.contrast * (signal - scanner.midtone))
    return np.asarray(np.clip(grey, DARKEST_TISSUE, 1) * anatomy.breast, dtype=np.float32)
