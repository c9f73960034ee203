"""Pairing each lesion's window with normal tissue that gives nothing away.

Lesions are bright and lie deep in the breast. Unless the two windows are as large, as bright and as
full of tissue, a classifier wins by looking for light or for air. A large mass has no such match
in its own breast, so the match may come from another image.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import regionprops
from skimage.transform import integral_image

from mammostyle.imaging.prepare import Prepared

CALIPER = 0.02
"""The most by which the windows of a pair differ in share of tissue, and in mean brightness."""
LEAST_SIDE = 16
_TRIES_PER_PAIR = 4
_NORMAL_WINDOWS = 4096
_SIDES = np.rint(LEAST_SIDE * 2 ** (np.arange(33) / 4)).astype(int)
_ZOOM, _SHIFT = 1.2, 0.1


class Window(NamedTuple):
    """A square in the prepared image, from its first row and column."""

    row: int
    column: int
    side: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return np.s_[self.row : self.row + self.side, self.column : self.column + self.side]


@dataclass(frozen=True, eq=False)
class Offer:
    """One image's windows, as tables of row, column, side, share (of tissue) and brightness."""

    lesions: pd.DataFrame
    normal: pd.DataFrame

    @classmethod
    def of(
        cls,
        image: Prepared,
        lesions: Sequence[NDArray[np.bool_]],
        findings: Sequence[NDArray[np.bool_]],
        context: float | None,
        size: int,
        pairs: int,
        random: np.random.Generator,
    ) -> "Offer":
        """A window's side is `context` times its lesion's diameter, or without that `size` px.

        Normal windows stay clear of all `findings`, which include the `lesions`.
        """
        layers = image.mask, image.pixels, np.logical_or.reduce(findings)
        tissue, light, marked = (
            np.pad(integral_image(each.astype(float)), (1, 0)) for each in layers
        )
        shape = np.array(image.mask.shape)

        def described(centres: NDArray[np.int64], sides: NDArray[np.int64]) -> pd.DataFrame:
            side = sides[:, None]
            corners, margin = np.clip(centres - side // 2, 0, shape - side), -(-side // 16)
            area = _sums(tissue, corners, side)
            table = pd.DataFrame(np.hstack([corners, side]), columns=Window._fields)
            return table.assign(
                share=area / sides**2,
                brightness=_sums(light, corners, side) / np.maximum(area, 1),
                clear=_sums(marked, corners - margin, side + 2 * margin) == 0,
            ).drop_duplicates()

        sides = _SIDES[shape.min() >= _SIDES] if context else np.array([size])
        offers = _on_lesions([each & image.mask for each in lesions], context, sides, random)
        on_lesions = zip(*islice(offers, _TRIES_PER_PAIR * pairs), strict=True)
        anywhere = random.choice(np.argwhere(image.mask), _NORMAL_WINDOWS)
        normal = described(anywhere, random.choice(sides, _NORMAL_WINDOWS))
        return cls(described(*map(np.array, on_lesions)), normal[normal.clear])


def _on_lesions(
    lesions: Sequence[NDArray[np.bool_]],
    context: float | None,
    sides: NDArray[np.int64],
    random: np.random.Generator,
) -> Iterator[tuple[NDArray[np.int64], int]]:
    """The centre and side of random windows, on each lesion in turn and without end."""
    parts = []
    for lesion in lesions:  # One mask may outline several lesions, and stray pixels.
        found = regionprops(ndimage.label(lesion)[0])
        parts += [each for each in found if 10 * each.area >= max(other.area for other in found)]
    # A curved lesion's centroid lies outside it, but its deepest point cannot.
    depths = [ndimage.distance_transform_edt(np.pad(part.image, 1)) for part in parts]
    for index in cycle(random.permutation(len(parts))):
        part, depth = parts[index], depths[index]
        if context is None:
            yield random.choice(part.coords), sides[0]
            continue
        width = part.equivalent_diameter_area
        centre = random.choice(np.argwhere(depth == depth.max())) - 1 + part.bbox[:2]
        wanted = context * width * _ZOOM ** random.uniform(-1, 1)
        shift = np.rint(random.uniform(-_SHIFT, _SHIFT, 2) * width).astype(int)
        yield centre + shift, sides[np.abs(np.log(sides / wanted)).argmin()]


def _sums(
    table: NDArray[np.float64], corners: NDArray[np.int64], sides: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Over each window, from a summed-area table. What overhangs the image counts for nothing."""
    last = np.subtract(table.shape, 1)
    (top, left), (bottom, right) = (np.clip(at, 0, last).T for at in (corners, corners + sides))
    sums = table[bottom, right] - table[bottom, left] - table[top, right] + table[top, left]
    return np.asarray(sums)


def match(offers: Sequence[Offer], pairs: int) -> list[list[tuple[Window, bool]]]:
    """Each image's chosen windows, and whether each shows a lesion.

    An image gives up to `pairs` lesions' windows, and up to twice as many normal ones.
    """
    pooled = pd.concat([each.normal.assign(image=index) for index, each in enumerate(offers)])
    pools = {
        side: {name: np.array(own[name]) for name in own} for side, own in pooled.groupby("side")
    }
    chosen: list[list[tuple[Window, bool]]] = [[] for _ in offers]
    lesions, normals = np.zeros((2, len(offers)), int)
    for turn in zip_longest(*(each.lesions.itertuples() for each in offers)):
        for image, lesion in enumerate(turn):
            if lesion is None or lesions[image] == pairs or lesion.side not in pools:
                continue
            pool = pools[lesion.side]
            gaps = np.abs(pool["brightness"] - lesion.brightness)
            fits = np.flatnonzero(
                pool["clear"]
                & (gaps <= CALIPER)
                & (np.abs(pool["share"] - lesion.share) <= CALIPER)
                # Even a sliver of air would tell a patch from one that has none.
                & ((pool["share"] == 1) == (lesion.share == 1))
                & (normals[pool["image"]] < 2 * pairs)
            )
            if len(fits):
                # From the image that has given least, so that many patients supply them.
                best = fits[(normals[pool["image"][fits]] + gaps[fits]).argmin()]
                giver, pool["clear"][best] = pool["image"][best], False
                chosen[image].append((Window(lesion.row, lesion.column, lesion.side), True))
                chosen[giver].append((Window(*(int(pool[k][best]) for k in Window._fields)), False))
                lesions[image] += 1
                normals[giver] += 1
    return chosen
