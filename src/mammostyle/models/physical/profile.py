"""A site's profile: statistics of tone, detail, grain and the rim, pooled over its patients."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from operator import attrgetter
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, GetPydanticSchema, PositiveInt
from pydantic_core import core_schema

from mammostyle.models.physical.sampling import FREQUENCIES, Sample, Values

_TAIL = np.array([0.2, 0.5, 1, 2, 3.5])
RANKS = np.r_[_TAIL, np.linspace(5, 95, 37), 100 - _TAIL[::-1]] / 100
"""The quantiles of tone that are kept."""
SHARES = np.diff(np.r_[0, (RANKS[1:] + RANKS[:-1]) / 2, 1])
"""The share of the tissue that each stands for."""
CLASSES = np.array([0, 8, 20, 40, 60, 80, 92, 100]) / 100
"""Windows are classed by their tone, between these quantiles."""
BUSYNESS = np.array([10, 30, 50, 70, 90]) / 100
"""The quantiles of power that are kept, from quiet windows to busy ones."""
DEPTHS_MM = np.array([0.0, 1, 2, 3, 4.5, 6.5, 9, 12, 16, 21, 27, 34])
# The quantile of tone at each depth: the skin's own, and further down that of fat, not of glands.
_RIM_RANKS = np.interp(DEPTHS_MM, [2, 9], [0.6, 0.25])
_LEAST_POWER = 1e-20
_NEAR_BLACK = 0.005
_RESAMPLES = 12
_OTHER_BIT_DEPTH = 3.0


def _table(
    *shape: int, gaps: bool = False, most: float = 10, signed: bool = False
) -> GetPydanticSchema:
    """How a stored array is read and checked."""

    def read(stored: Any) -> Values:
        values = np.array(stored, float)
        if values.shape != shape or not (gaps | ~np.isnan(values)).all() or np.isinf(values).any():
            raise ValueError(f"expected {shape} numbers")
        if (np.abs(values) > most).any() or (not signed and (values < 0).any()):
            raise ValueError(f"expected numbers from {-most if signed else 0:g} to {most:g}")
        return values

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(read))


Level = Annotated[float, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class Statistics:
    """Grey levels are those of the files, from 0 to 1.

    Attributes:
        tones, outer_tones: `[RANKS]`, of the tissue inside the rim, and of the rim.
        outer_share: The rim's share of the breast.
        class_tones: `[classes]`, the median tone of each class of windows.
        log_powers: `[FREQUENCIES, classes, BUSYNESS]`; NaN where the pixels are too coarse.
        rim: `[DEPTHS_MM]`, the tone of skin and fat; NaN where none lies at that depth.
    """

    tones: Annotated[Values, _table(len(RANKS))]
    outer_tones: Annotated[Values, _table(len(RANKS))]
    outer_share: Annotated[Values, _table(most=1)]
    class_tones: Annotated[Values, _table(len(CLASSES) - 1)]
    log_powers: Annotated[
        Values,
        _table(len(FREQUENCIES), len(CLASSES) - 1, len(BUSYNESS), gaps=True, most=200, signed=True),
    ]
    rim: Annotated[Values, _table(len(DEPTHS_MM), gaps=True)]

    @classmethod
    def pooled(cls, samples: Sequence[Sample]) -> "Statistics":
        """Over all cells and windows of `samples`."""
        tones, depths, inner, window_tones = (
            np.concatenate([getattr(each, name) for each in samples])
            for name in ("tones", "depths_mm", "inner", "window_tones")
        )
        order, last = np.argsort(window_tones), len(window_tones) - 1
        bounds = np.rint(CLASSES * last).astype(int)
        classes = [order[low : high + 1] for low, high in pairwise(bounds)]
        logs = _levelled([np.log(np.maximum(each.powers, _LEAST_POWER)) for each in samples])
        log_powers = np.stack([_quantiles(logs[each]) for each in classes], axis=1)
        log_powers[np.isnan(logs).mean(axis=0) > 0.5] = np.nan
        return cls(
            np.quantile(tones[inner], RANKS),
            np.quantile(tones if inner.all() else tones[~inner], RANKS),
            np.asarray(1 - inner.mean()),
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
    patients: PositiveInt

    def check(self) -> None:
        """Raises ValueError for statistics that no images could have given."""
        values = self.values
        quantiles = values.tones, values.outer_tones, values.class_tones
        if any((np.diff(each) < 0).any() for each in quantiles) or not values.tones[-1] > 0:
            raise ValueError("its tones do not rise")
        if np.isnan(values.log_powers[:2]).any():
            raise ValueError("it lacks the coarsest detail")
        if self.background > values.tones[-1]:
            raise ValueError("its air is brighter than its tissue")

    @property
    def span(self) -> float:
        """The range of its tissue's grey levels."""
        darkest, brightest = np.interp([0.01, 0.99], RANKS, self.values.tones)
        return max(float(brightest - darkest), 1e-6)

    def toned_classes(self, levels: Values, curve: Values) -> tuple[Values, Values]:
        """Where `curve` takes each class of windows, and the logarithm of its slope there."""
        reach = 0.05 * self.span
        below, toned, above = (
            np.interp(self.values.class_tones + step, levels, curve) for step in (-reach, 0, reach)
        )
        return toned, np.log(np.maximum((above - below) / (2 * reach), 1e-6))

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
        return cls(values, Statistics(**errors), background, exposure, peak, len(patients))

    @classmethod
    def alone(cls, sample: Sample, like: "Profile") -> "Profile":
        """Of one image, whose patient may be as unusual as those of `like` are."""
        own, spread = cls.of([[sample]]), np.sqrt(like.patients)
        scale = own.exposure / max(like.exposure, 1e-9)
        errors = {
            name: spread * getattr(like.errors, name) * (scale if name in _LEVELS else 1)
            for name in _NAMES
        }
        return replace(own, errors=Statistics(**errors))

    @classmethod
    def mixed(cls, profiles: Sequence["Profile"], weights: Values) -> "Profile":
        """Their weighted geometric mean. `weights` sum to 1; a negative one leads beyond them."""

        def mean(values: Sequence[Any]) -> Values:
            known = np.ma.masked_invalid(values)  # One that lacks a value takes the others' mean.
            filled = np.where(known.mask, np.ma.filled(known.mean(axis=0), np.nan), known.data)
            return np.asarray(np.tensordot(weights, filled, 1))

        def level(values: Sequence[Any]) -> Values:
            logs = [np.log(np.abs(each) + _NEAR_BLACK) for each in values]
            return np.asarray(np.clip(np.exp(mean(logs)) - _NEAR_BLACK, 0, 1))

        def of_each(name: str) -> list[Any]:
            return [attrgetter(name)(each) for each in profiles]

        levels = {name: level(of_each(f"values.{name}")) for name in _LEVELS}
        values = Statistics(
            **{name: each if name == "rim" else np.sort(each) for name, each in levels.items()},
            outer_share=level(of_each("values.outer_share")),
            log_powers=mean(of_each("values.log_powers")),
        )
        errors = Statistics(**{name: np.abs(mean(of_each(f"errors.{name}"))) for name in _NAMES})
        air, exposure, peak = (float(level(of_each(n))) for n in ("background", "exposure", "peak"))
        return cls(values, errors, air, exposure, peak, min(of_each("patients")))


_NAMES = [each.name for each in fields(Statistics)]
_LEVELS = ("tones", "outer_tones", "class_tones", "rim")


def bit_depth_factor(exposure: float, usual: float) -> float:
    """What brings an image to its site's scale, if it is far off, as 12 bits stored in 16 are."""
    factor = usual / max(exposure, 1e-9)
    return 1.0 if 1 / _OTHER_BIT_DEPTH < factor < _OTHER_BIT_DEPTH else factor


def rim_tones(tones: NDArray[np.floating], depths_mm: NDArray[np.floating]) -> Values:
    """`[DEPTHS_MM]` from `[N]` cells: the tone of skin and fat, or NaN where no cell lies."""
    shells = [tones[np.abs(depths_mm - depth) < 0.5 + depth / 10] for depth in DEPTHS_MM]
    pairs = zip(shells, _RIM_RANKS, strict=True)
    return np.array([np.quantile(each, rank) if len(each) else np.nan for each, rank in pairs])


def _levelled(logs: Sequence[Values]) -> Values:
    """All images' `[windows, bands]` together, with each image's median moved to their mean.

    Grain narrows the spread of power within an image. A spread between images would mimic that.
    """
    medians = np.array([np.median(each, axis=0) for each in logs])
    usual = np.ma.masked_invalid(medians).mean(axis=0).filled(np.nan)
    return np.concatenate([each + usual - own for each, own in zip(logs, medians, strict=True)])


def _quantiles(logs: Values) -> Values:
    """`[bands, BUSYNESS]` from `[windows, bands]`. `np.nanquantile` takes ten times as long."""
    known = np.maximum(np.isfinite(logs).sum(axis=0), 1)
    ranks = np.rint(np.outer(BUSYNESS, known - 1)).astype(int)
    return np.take_along_axis(np.sort(logs, axis=0), ranks, axis=0).T
