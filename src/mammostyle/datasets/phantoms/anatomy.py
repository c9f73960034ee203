"""A compressed breast as the X-rays see it, before any scanner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from mammostyle.datasets.phantoms.lesions import LARGEST_REACH_MM, Finding, Lesion, grow_lesion
from mammostyle.datasets.phantoms.texture import Field, power_law_noise, strands
from mammostyle.errors import UserError

HEIGHT_MM, WIDTH_MM = 240.0, 192.0
LONG_SIDES = range(128, 4097)
VIEWS = ("CC", "MLO")
SIDES = ("L", "R")
DENSITIES = "ABCD"


@dataclass(frozen=True, eq=False)
class Anatomy:
    """One view of one breast. A left breast has its chest wall on the left."""

    attenuation: Field
    """[H, W]: 0 in air, about 0.35 in fat and 0.7 in dense tissue."""
    breast: NDArray[np.bool_]
    lesions: tuple[Lesion, ...]
    density: str
    """`A` (fatty) to `D` (dense)."""
    spacing_mm: float

    def mirrored(self) -> "Anatomy":
        """The same breast, flipped left to right."""
        return replace(
            self,
            attenuation=self.attenuation[:, ::-1].copy(),
            breast=self.breast[:, ::-1].copy(),
            lesions=tuple(replace(one, mask=one.mask[:, ::-1].copy()) for one in self.lesions),
        )


def grow_anatomy(
    seed: int,
    *,
    long_side: int = 512,
    view: str = "CC",
    side: str = "L",
    findings: Sequence[Finding] = (Finding("mass", True), Finding("calcification", False)),
) -> Anatomy:
    """Grow a breast in a field of 240 × 192 mm, `long_side` pixels high.

    The seed is the person: every view and side shares their size and density. The findings leave
    the rest of the tissue as it is, so `findings=()` gives a healthy twin.
    """
    if long_side not in LONG_SIDES:
        raise UserError(f"Phantoms need a long_side of 128 to 4096 pixels, not {long_side}.")
    if view not in VIEWS or side not in SIDES:
        raise UserError(f"Phantoms have view CC or MLO and side L or R, not {view} and {side}.")
    person = np.random.default_rng(seed)
    size, glandularity = person.random(2)
    rng = np.random.default_rng([seed, 1 + VIEWS.index(view), SIDES.index(side)])

    spacing_mm = HEIGHT_MM / long_side
    y = (np.arange(long_side, dtype=np.float32)[:, None] + 0.5) * spacing_mm
    skin_x = _outline(rng, y[:, 0], size, view)
    nipple = (float(y[skin_x.argmax(), 0]), float(skin_x.max()))
    # The air beyond the nipple is added last, which saves a third of the work.
    shape = (long_side, int(nipple[1] / spacing_mm) + 4)
    air = ((0, 0), (0, round(WIDTH_MM / spacing_mm) - shape[1]))
    x = (np.arange(shape[1], dtype=np.float32)[None, :] + 0.5) * spacing_mm
    breast = x < skin_x[:, None]
    # Smoothing removes the steps that the pixel grid leaves in the distance.
    depth_mm = ndimage.gaussian_filter(
        (ndimage.distance_transform_edt(breast) * spacing_mm).astype(np.float32), 1.0
    )

    # The paddle flattens the breast, but for a rim that is round in section.
    thickness = np.sqrt(1 - np.clip(1 - depth_mm / 22, 0, 1) ** 2)
    skin = 0.13 * np.exp(-((depth_mm / max(1.8, 1.5 * spacing_mm)) ** 2))
    muscle = _pectoral_muscle(rng, y, x) if view == "MLO" else np.zeros(shape, np.float32)
    # Glands lie behind the nipple, with fat under the skin and in front of the chest wall.
    glands = (
        special.expit((depth_mm - 13) / 4)
        * special.expit((x - 14) / 8)
        * np.exp(-(((y - nipple[0]) / 80) ** 4))
        * (1 - muscle)
    )
    tissue = _tissue(rng, glands, glandularity, nipple, spacing_mm)
    attenuation = (0.3 + 0.7 * thickness) * (tissue + 0.24 * muscle) + skin

    lesions = []
    margin_mm = LARGEST_REACH_MM + 2
    free = (depth_mm > margin_mm) & (muscle < 0.05) & (np.minimum(x, HEIGHT_MM - y) > margin_mm)
    free &= y > margin_mm
    for finding in findings:
        if not free.any():
            raise UserError(f"{len(findings)} findings do not fit in one breast; ask for fewer.")
        row, column = divmod(int(rng.choice(np.flatnonzero(free))), shape[1])
        added, lesion = grow_lesion(rng, finding, shape, (row, column), spacing_mm)
        attenuation += added
        lesions.append(replace(lesion, mask=np.pad(lesion.mask, air)))
        free &= np.hypot(y - y[row, 0], x - x[0, column]) > 1.6 * LARGEST_REACH_MM

    anatomy = Anatomy(
        attenuation=np.pad(attenuation * breast, air).astype(np.float32),
        breast=np.pad(breast, air),
        lesions=tuple(lesions),
        density=DENSITIES[int(4 * glandularity)],
        spacing_mm=spacing_mm,
    )
    return anatomy if side == "L" else anatomy.mirrored()


def _outline(rng: np.random.Generator, y: Field, size: float, view: str) -> Field:
    """The skin's distance from the chest wall at each height `y`, in mm."""
    depth = 108 + 32 * size + rng.uniform(-4, 4)
    if view == "CC":
        level = 120 + rng.uniform(-6, 6)
        above = below = 90 + 16 * size
        axilla = np.zeros_like(y)
    else:
        # The breast hangs low, and runs into the axilla above.
        level = 146 + rng.uniform(-6, 6)
        above, below = 128 + 14 * size, 66 + 10 * size
        axilla = (rng.uniform(62, 72) + 0.15 * y) * special.expit((level - y) / 16)
    height = np.abs(y - level) / np.where(y < level, above, below)
    dome = depth * np.clip(1 - height**2, 0, 1) ** np.where(y < level, 0.75, 0.62)
    nipple = 5 * np.exp(-(((y - level) / 5.5) ** 4))
    return np.asarray((dome**4 + axilla**4) ** 0.25 + nipple - 3, dtype=np.float32)


def _pectoral_muscle(rng: np.random.Generator, y: Field, x: Field) -> Field:
    """A wedge in the upper corner, 1 at its thickest."""
    inside_mm = rng.uniform(42, 54) * (1 - (y / rng.uniform(125, 155)) ** 1.3) - x
    wedge = special.expit(inside_mm / 0.8) * (0.6 + 0.4 * np.clip(inside_mm / 30, 0, 1))
    return np.asarray(wedge, dtype=np.float32)


def _tissue(
    rng: np.random.Generator,
    glands: Field,
    glandularity: float,
    nipple: tuple[float, float],
    spacing_mm: float,
) -> Field:
    """Attenuation at full thickness: fat, islands of gland where `glands` allows, and strands."""
    shape = glands.shape
    islands = power_law_noise(rng, shape, 3.5, 45 / spacing_mm)
    lobules = power_law_noise(rng, shape, 3.0, 16 / spacing_mm)
    dense = glands * special.expit(1.1 * islands + 3.6 * glandularity - 2.2)
    focus = (nipple[0] / spacing_mm, (nipple[1] + 25) / spacing_mm)
    ligaments = strands(rng, shape, focus, max(3.0, 3.5 / spacing_mm))
    visible = special.expit(1.5 * np.roll(islands, shape[0] // 2, axis=0)) * (0.4 + 0.6 * glands)
    tissue = 0.35 + 0.36 * dense + (0.015 + 0.012 * dense) * lobules + 0.1 * visible * ligaments
    return np.asarray(tissue, dtype=np.float32)
