"""A breast in millimetres: the size of its pixels, and their depth below the skin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammostyle.imaging.geometry import Shape, resize
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Located

Pixels = NDArray[np.float32]
Mask = NDArray[np.bool_]

FRAME_MM = 260.0
"""The length of an image that states no spacing. Films and detectors are 230 to 300 mm long."""
CELL_MM = 1.0
LEAST_COVER = 0.3
"""A cell is measured if more than this share of it is breast."""
DEEP_MM = 1000.0
"""The depth of tissue whose skin is not in sight."""
_PLAUSIBLE_MM = (10, 600)
_CROP_SHARE = 0.97
_LEAST_AIR_MM = 4.0  # The radius of a gap that is air, and not a film's border that was masked.
_CHEST_WALL_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Breast:
    """`[H, W]` grey levels as they were read, with their mask.

    Attributes:
        background: The grey level of the air.
        whole: False for a patch, whose place below the skin is unknown.
        assumed: Whether `spacing_mm` comes from the image's length.
    """

    pixels: Pixels
    mask: Mask
    spacing_mm: float
    background: float = 0.0
    whole: bool = True
    assumed: bool = False

    @classmethod
    def of(cls, image: Located, *, by_length: bool = False) -> "Breast":
        """An image that states no spacing, or any `by_length`, is `FRAME_MM` long."""
        length_px, stated = max(image.geometry.original), image.spacing_mm and not by_length
        length_mm = (image.spacing_mm or 0) * max(image.geometry.resampled) if stated else FRAME_MM
        if not image.tissue.any():
            raise UnusableImage(image.name, "no breast found")
        if not _PLAUSIBLE_MM[0] <= length_mm <= _PLAUSIBLE_MM[1]:
            reason = "implausible pixel spacing; give it in mm in the spacing column of labels.csv"
            raise UnusableImage(image.name, reason, f"the image would be {length_mm:.0f} mm long")
        if not (stated or by_length) and image.tissue.mean() > _CROP_SHARE:
            reason = "a crop without a pixel spacing has no known scale; give source.spacing_mm"
            raise UnusableImage(image.name, reason)
        background = image.intensity_range.background
        spacing_mm = length_mm / length_px
        return cls(image.as_read, image.tissue, spacing_mm, background, assumed=not stated)

    @cached_property
    def grid(self) -> Shape:
        """The shape of the image in cells of `CELL_MM`."""
        rows, columns = (max(1, round(n * self.spacing_mm / CELL_MM)) for n in self.pixels.shape)
        return rows, columns

    @cached_property
    def cover(self) -> Pixels:
        """The share of each cell that is breast."""
        return resize(self.mask.astype(np.float32), self.grid)

    @cached_property
    def tones(self) -> Pixels:
        """The mean grey level of each cell's tissue."""
        sums = resize(self.pixels * self.mask, self.grid)
        return np.asarray(sums / np.maximum(self.cover, 1e-6), np.float32)

    @cached_property
    def depth_mm(self) -> Pixels:
        """Each cell's distance from the skin. The chest wall and the image's edges are no skin."""
        radius = _LEAST_AIR_MM / CELL_MM
        air = np.pad(~_with_chest(self.cover > 0.5), 1)
        open_air = ndimage.distance_transform_edt(air)[1:-1, 1:-1] > radius
        if not (self.whole and open_air.any()):
            return np.full(self.grid, DEEP_MM, np.float32)
        depth = (ndimage.distance_transform_edt(~open_air) - radius - 0.5) * CELL_MM
        # Smoothed, or the outline's steps would show as rays in whatever follows the depth.
        return np.asarray(ndimage.gaussian_filter(depth, 1.0, mode="nearest"), np.float32)


def _with_chest(mask: Mask) -> Mask:
    """The mask, and all that lies behind its straight side, where a padded image has black."""
    filled, best = mask.copy(), (_CHEST_WALL_SHARE, 0, 0)
    for turns in range(4 * bool(mask.any())):
        turned = np.rot90(mask, turns)
        first, last = np.flatnonzero(turned.any(axis=0))[[0, -1]]
        line = first + (last - first) // 25
        best = max(best, (turned[:, line].sum() / turned.any(axis=1).sum(), turns, line + 1))
    np.rot90(filled, best[1])[:, : best[2]] = True
    return filled
