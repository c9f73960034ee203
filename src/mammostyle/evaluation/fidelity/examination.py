"""Checking images against their translations, tile by tile."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.evaluation.fidelity.remainder import Remainder, periodic_peak
from mammostyle.evaluation.fidelity.rule import Rule
from mammostyle.evaluation.fidelity.tiles import Pair, Tiles, aligned
from mammostyle.threads import side_by_side

LEAST_SIDE = 24
SIGHTS = 4
_NATIVE_TILES = 12
_LEAST_ZOOM = 1.5
_BATCH_PIXELS = 2**17  # What stays in a processor's cache.
_SIGHT_PX = 96
_AT_ANY_SCALE = ("unexplained_structure", "unexplained_spot", "local_shift_px")


@dataclass(frozen=True, eq=False)
class Case:
    """One image and its translation.

    Attributes:
        zoom: How many of its pixels span one of the standard scale, about 0.2 mm.
        lesions: The masks of its annotated lesions.
    """

    file: str
    person: str
    pair: Pair
    zoom: float = 1
    lesions: Sequence[Tensor] = ()


@dataclass(frozen=True, eq=False)
class Sight:
    """A place worth showing. `pictures` is `[3, H, W]`: source, output and prediction."""

    file: str
    badness: float
    scores: dict[str, float]
    pictures: NDArray[np.float32]
    mark: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Examination:
    """Measures with a row for each tile or lesion, under its `person`, and the worst places."""

    rows: list[dict[str, object]] = field(default_factory=list)
    sights: dict[str, list[Sight]] = field(default_factory=dict)
    """By gallery, the worst first."""

    @classmethod
    def join(cls, parts: Iterable["Examination"]) -> "Examination":
        """All the rows, and the worst of the sights."""
        parts = list(parts)
        sights: dict[str, list[Sight]] = defaultdict(list)
        for gallery, found in chain(*(part.sights.items() for part in parts)):
            sights[gallery] += found
        worst = {
            name: sorted(each, key=lambda s: -s.badness)[:SIGHTS] for name, each in sights.items()
        }
        return cls([row for part in parts for row in part.rows], worst)

    @property
    def table(self) -> pd.DataFrame:
        """The rows."""
        return pd.DataFrame(self.rows)


def examine(cases: Sequence[Case], device: torch.device) -> Examination:
    """Check all tissue at the standard scale and, in a finer image, some at its own as well."""
    by_shape: dict[tuple[int, ...], list[tuple[Case, Tiles, bool]]] = defaultdict(list)
    for case in cases:
        finer = case.zoom >= _LEAST_ZOOM
        levels = [(case.pair.reduced(case.zoom) if finer else case.pair, None)]
        for pair, most in levels + [(case.pair, _NATIVE_TILES)] * finer:
            if min(pair.source.shape) >= LEAST_SIDE and len(tiles := pair.tiles(most)):
                by_shape[tiles.source.shape[1:]].append((case, tiles, most is None))
    return Examination.join(_examine(group, device) for group in by_shape.values())


def _examine(group: Sequence[tuple[Case, Tiles, bool]], device: torch.device) -> Examination:
    tiles = Tiles.join([each for _, each, _ in group]).to(device)
    size = max(1, _BATCH_PIXELS // math.prod(tiles.source.shape[1:]))
    batches = [tiles[start : start + size] for start in range(0, len(tiles), size)]
    parts = side_by_side(_measure, batches, device)
    measured = {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}
    found, end = [], 0
    for case, own, standard in group:
        end += len(own)
        columns = {name: values[end - len(own) : end] for name, values in measured.items()}
        sight = _sight(case, columns.pop("pictures"), columns.pop("place"), columns)
        peak = periodic_peak(columns.pop("left_power"), columns.pop("power"))
        image = {"person": case.person, "periodic_peak": peak}
        if not standard:  # The finest detail of a fine image is grain, which a scanner replaces.
            columns = {name: columns[name] for name in _AT_ANY_SCALE}
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        table = [image | dict(zip(columns, row, strict=True)) for row in rows]
        found.append(Examination(table, {"unexplained": [sight]}))
    return Examination.join(found)


def _measure(given: Tiles) -> dict[str, Tensor]:
    tiles, shifts = aligned(given)
    remainder = Remainder(Rule.fit(tiles))
    return {
        **remainder.structure(),
        **remainder.outstanding(),
        "local_polarity": remainder.polarity(),
        "detail_kept": remainder.detail_kept(),
        "invented_texture": remainder.invented_texture(),
        "clipped_share": _clipped(given),
        "local_shift_px": remainder.displacement(shifts),
        **remainder.spectra(),
        "pictures": torch.stack([tiles.source, tiles.output, remainder.predicted[0]], dim=1),
    }


def _clipped(tiles: Tiles) -> Tensor:
    """The share of tissue that has become a plateau at the tile's brightest or darkest level."""

    def plateau(images: Tensor) -> Tensor:
        seen = tiles.sample(images)
        lowest, highest = seen.aminmax(dim=1, keepdim=True)
        return (seen == lowest) | (seen == highest)

    return (plateau(tiles.output) & ~plateau(tiles.source)).float().mean(dim=1)


def _sight(case: Case, pictures: Tensor, places: Tensor, columns: dict[str, Tensor]) -> Sight:
    badness, worst = columns["unexplained_structure"].max(dim=0)
    sides = torch.tensor(pictures.shape[2:])
    corner = (places[worst] - _SIGHT_PX // 2).minimum(sides - _SIGHT_PX).clamp_min(0)
    (top, left), (row, column) = corner.tolist(), (places[worst] - corner).tolist()
    shown = pictures[worst, :, top : top + _SIGHT_PX, left : left + _SIGHT_PX].numpy().copy()
    scores = {"unexplained_structure": float(badness)}
    return Sight(case.file, float(badness), scores, shown, (row, column))
