"""The leave-one-patient-out jackknife, in a form that carries over to combinations of scores."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from mammostyle.evaluation.scorecard import Score

MIN_PEOPLE = 10
TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """A score and its sampling error.

    Attributes:
        value: The score, or NaN where it is undefined.
        contributions: Each patient's signed share of the error; the squares sum to the variance.
        freedom: The degrees of freedom of that variance; 0 with too few patients for an interval.
        least: The lowest value that the score can take.
    """

    value: float
    contributions: Mapping[str, float] = field(default_factory=dict, repr=False)
    freedom: float = 0.0
    least: float = -math.inf

    def __sub__(self, other: "Estimate") -> "Estimate":
        return combine(self.value - other.value, [(1, self), (-1, other)])

    @property
    def standard_error(self) -> float:
        """NaN without degrees of freedom."""
        return math.hypot(*self.contributions.values()) if self.freedom else math.nan

    def _limits(self) -> tuple[float, float]:
        margin = stdtrit(self.freedom, 1 - TAIL) * self.standard_error
        return max(self.value - margin, min(self.least, self.value)), self.value + margin


def interval(estimate: Estimate) -> Score:
    """The value with its 95% interval, which is None if any sample has under 10 patients."""
    if estimate.freedom and math.isfinite(estimate.value):
        return Score(estimate.value, *estimate._limits())
    return Score(estimate.value)


def gap_closed(translated: Estimate, untranslated: Estimate, real: Estimate) -> Estimate:
    """(untranslated − translated) / (untranslated − real); undefined without a positive gap."""
    gain, gap = untranslated - translated, untranslated - real
    if not gap.value > 0:
        return Estimate(math.nan)
    share = gain.value / gap.value
    return combine(share, [(1 / gap.value, gain), (-share / gap.value, gap)])


def combine(value: float, terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """The delta method, for a `value` that has the given slope in each estimate."""
    contributions: dict[str, float] = {}
    for slope, estimate in terms:
        for person, contribution in estimate.contributions.items():
            contributions[person] = contributions.get(person, 0.0) + slope * contribution
    return Estimate(value, contributions, min(estimate.freedom for _, estimate in terms))


def jackknife(value: float, people: Iterable[str], without: ArrayLike) -> Estimate:
    """One sample's error, from the score `without` each patient, in order of appearance."""
    images = Counter(people)
    replicates = np.asarray(without)
    contributions = (replicates.mean() - replicates) * math.sqrt(1 - 1 / len(images))
    # Kish's effective number of patients, which is lower when a few have most of the images.
    effective = images.total() ** 2 / sum(count**2 for count in images.values())
    by_person = dict(zip(images, contributions.tolist(), strict=True))
    return Estimate(value, by_person, max(effective - 1, 1))


def enough(*samples: Iterable[str]) -> bool:
    """Whether every sample has at least `MIN_PEOPLE` distinct patients."""
    return all(len(set(people)) >= MIN_PEOPLE for people in samples)


def numbered(people: Iterable[str]) -> list[int]:
    """Each image's patient as a number, in order of appearance."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(person, len(numbers)) for person in people]
