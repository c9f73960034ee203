"""A site's profile: statistics of tone, detail, grain and the rim, pooled over its patients."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from mammostyle.models.physical.sampling import FREQUENCIES, Sample, Values

RANKS = np.array([0.2, 1, 3, 7, 12, 20, 30, 40, 50, 60, 70, 80, 88, 93, 97, 99, 99.8]) / 100
"""The quantiles of tone that are kept."""
CLASSES = np.array([0, 8, 20, 40, 60, 80, 92, 100]) / 100
"""Windows are classed by their tone, between these quantiles."""
BUSYNESS = np.array([10, 30, 50, 70, 90]) / 100
"""The quantiles of power that are kept, from quiet windows to busy ones."""
DEPTHS_MM = np.array([0.0, 1, 2, 3, 4.5, 6.5, 9, 12, 16, 21, 27, 34])
# The quantile of tone at each depth: the skin's own, and further down that of fat, not of glands.
_RIM_RANKS = np.interp(DEPTHS_MM, [2, 9], [0.6, 0.25])
_LEAST_POWER = 1e-20
_RESAMPLES = 12
_POOLED = ("tones", "depths_mm", "neighbours", "inner", "window_tones", "powers")
_OTHER_BIT_DEPTH = 3.0


def _table(*shape: int, gaps: bool = False) -> GetPydanticSchema:
    """How a stored array is read and checked."""

    def read(stored: Any) -> Values:
        values = np.array(stored, float)
        if values.shape != shape or not (gaps | ~np.isnan(values)).all() or np.isinf(values).any():
            raise ValueError(f"expected {shape} numbers")
        return values

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(read))


Level = Annotated[float, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class Statistics:
    """Grey levels are those of the files, from 0 to 1.

    Attributes:
        tones: `[RANKS]`, of the tissue inside the rim.
        steps: `[RANKS]`, where those tones lie from fat (0) to gland (1), in steps of texture.
        class_tones: `[classes]`, the median tone of each class of windows.
        log_powers: `[FREQUENCIES, classes, BUSYNESS]`; NaN where the pixels are too coarse.
        rim: `[DEPTHS_MM]`, the tone of skin and fat; NaN where none lies at that depth.
    """

    tones: Annotated[Values, _table(len(RANKS))]
    steps: Annotated[Values, _table(len(RANKS))]
    class_tones: Annotated[Values, _table(len(CLASSES) - 1)]
    log_powers: Annotated[
        Values, _table(len(FREQUENCIES), len(CLASSES) - 1, len(BUSYNESS), gaps=True)
    ]
    rim: Annotated[Values, _table(len(DEPTHS_MM), gaps=True)]

    @classmethod
    def pooled(cls, samples: Sequence[Sample]) -> "Statistics":
        """Over all cells and windows of `samples`."""
        tones, depths, neighbours, inner, window_tones, powers = (
            np.concatenate([getattr(each, name) for each in samples])
            for name in _POOLED
        )
        order, last = np.argsort(window_tones), len(window_tones) - 1
        bounds = np.rint(CLASSES * last).astype(int)
        classes = [order[low : high + 1] for low, high in pairwise(bounds)]
        logs = np.log(np.maximum(powers, _LEAST_POWER))
        log_powers = np.stack([_quantiles(logs[each]) for each in classes], axis=1)
        log_powers[np.isnan(logs).mean(axis=0) > 0.5] = np.nan
        return cls(
            np.quantile(tones[inner], RANKS),
            _steps(tones[inner], neighbours[inner]),
            np.array([np.median(window_tones[each]) for each in classes]),
            log_powers,
            rim_tones(tones, depths),
        )


@dataclass(frozen=True, eq=False)
class Profile:
    """What a site's scanner does to a breast. It holds no pixel, path or identifier.

    Attributes:
        errors: The standard error of each statistic, over patients.
        background: The grey level of air.
        exposure: The median grey level of a typical breast.
        peak: The brightest tissue in nine of ten images lies below this.
    """

    values: Statistics
    errors: Statistics
    background: Level
    exposure: Level
    peak: Level

    @classmethod
    def of(cls, patients: Sequence[Sequence[Sample]]) -> "Profile":
        """From the samples of each patient's images. One patient gives errors of 0."""
        exposure = float(np.median([each.exposure for own in patients for each in own]))
        patients = [
            [each.scaled(bit_depth_factor(each.exposure, exposure)) for each in own]
            for own in patients
        ]
        samples = [each for own in patients for each in own]
        values = Statistics.pooled(samples)
        # The jackknife, which leaves out one group of patients at a time.
        count = min(_RESAMPLES, len(patients))
        others = [
            Statistics.pooled(
                [s for i, own in enumerate(patients) if i % count != out for s in own]
            )
            for out in range(count if count > 1 else 0)
        ] or [values]
        errors = {
            name: np.nan_to_num(np.std([getattr(each, name) for each in others], axis=0))
            * np.sqrt(count - 1)
            for name in _NAMES
        }
        background = float(np.median([each.background for each in samples]))
        peak = float(np.quantile([each.peak for each in samples], 0.9))
        return cls(values, Statistics(**errors), background, exposure, peak)


_NAMES = [each.name for each in fields(Statistics)]


def bit_depth_factor(exposure: float, usual: float) -> float:
    """What brings an image to its site's scale, if it is far off, as 12 bits stored in 16 are."""
    factor = usual / max(exposure, 1e-9)
    return 1.0 if 1 / _OTHER_BIT_DEPTH < factor < _OTHER_BIT_DEPTH else factor


def rim_tones(tones: Values, depths_mm: Values) -> Values:
    """`[DEPTHS_MM]` from `[N]` cells: the tone of skin and fat, or NaN where no cell lies."""
    shells = [tones[np.abs(depths_mm - depth) < 0.5 + depth / 10] for depth in DEPTHS_MM]
    pairs = zip(shells, _RIM_RANKS, strict=True)
    return np.array([np.quantile(each, rank) if len(each) else np.nan for each, rank in pairs])


def _steps(tones: Values, neighbours: Values) -> Values:
    """u = ∫ d(rank) / (the usual difference in rank between neighbours), at each of `RANKS`.

    No tone curve changes a rank. If more of the breast is gland, gland takes up more ranks, and its
    neighbours lie as many more apart. So u depends on neither the tone curve nor the density.
    """
    levels = np.linspace(0, 1, 201)
    quantiles = np.quantile(tones, levels)
    ours, theirs = (np.interp(each, quantiles, levels) for each in (tones, neighbours))
    spans = np.searchsorted(RANKS[1:-1], (ours + theirs) / 2)
    total, count = (np.bincount(spans, w, len(RANKS) - 1) for w in (np.abs(ours - theirs), None))
    steps = np.r_[0, np.cumsum(np.diff(RANKS) * (count + 1) / (total + 0.01))]
    return np.asarray(steps / steps[-1])


def _quantiles(logs: Values) -> Values:
    """`[bands, BUSYNESS]` from `[windows, bands]`. `np.nanquantile` takes ten times as long."""
    known = np.maximum(np.isfinite(logs).sum(axis=0), 1)
    ranks = np.rint(np.outer(BUSYNESS, known - 1)).astype(int)
    return np.take_along_axis(np.sort(logs, axis=0), ranks, axis=0).T
