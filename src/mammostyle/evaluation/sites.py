"""Whether two sites' images differ by more than their patients do."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from mammostyle.evaluation.intervals import interval
from mammostyle.evaluation.resemblance import difference_of
from mammostyle.models.physical.sampling import FREQUENCIES, Sample
from mammostyle.models.physical.survey import Survey

TRAITS = {
    "brightness": "grey level of fat",
    "contrast": "detail of 3–8 mm, over brightness",
    "sharpness": "detail of 1–2 mm, over that of 3–8 mm",
    "grain": "detail of 0.35–0.7 mm, over that of 3–8 mm",
    "rim": "grey level under the skin, over brightness",
}
_BANDS = ((0.12, 0.36), (0.49, 1.01), (1.4, 2.9))  # In cycles a millimetre.
_FAT = 0.15
_RIM_MM = (1, 5)
_CHANCE = 0.01  # For each of five traits.
# Just over the factors between the fattiest and the densest of 150 films from one archive.
_WORTH = {"brightness": 1.3, "contrast": 1.7, "sharpness": 1.25, "grain": 1.25, "rim": 1.4}
_ALIKE = 1.5


@dataclass(frozen=True)
class Gap:
    """Between two sites.

    Attributes:
        ratios: The second site's traits as multiples of the first's; NaN where one lacks it.
        differing: The traits that differ by more than chance or density explains.
        worth: Whether to translate. It is `no` only if intervals rule out a ratio of 1.5.
    """

    ratios: dict[str, float]
    differing: list[str]
    worth: Literal["yes", "no", "unclear"]

    @classmethod
    def between(cls, first: pd.DataFrame, second: pd.DataFrame) -> "Gap":
        """From two tables of `patient_traits`."""
        ratios, differing, alike = dict.fromkeys(TRAITS, math.nan), [], True
        for trait in TRAITS:
            before, after = first[trait].dropna(), second[trait].dropna()
            if min(len(before), len(after)) == 0:
                continue
            found = difference_of(after, before)
            ratios[trait] = math.exp(found.estimate.value)
            if found.chance < _CHANCE and found.size > math.log(_WORTH[trait]):
                differing.append(trait)
            ends = interval(found.estimate)
            alike &= all(x is not None and abs(x) < math.log(_ALIKE) for x in (ends.low, ends.high))
        return cls(ratios, differing, "yes" if differing else "no" if alike else "unclear")

    @property
    def distance(self) -> float:
        """The largest factor by which a trait differs."""
        return float(np.exp(np.nanmax(np.abs(np.log(list(self.ratios.values()))))))


def patient_traits(survey: Survey) -> pd.DataFrame:
    """The logarithm of each of `TRAITS`, with a row for each patient."""
    means = [pd.DataFrame(map(_traits, own)).mean() for own in survey.patients]
    return pd.DataFrame(means)


def _traits(sample: Sample) -> dict[str, float]:
    """Measured in fat, which every breast has, so that density has little say."""
    least = 1e-3 * sample.peak
    fat = math.log(
        max(np.quantile(sample.tones, _FAT, weights=sample.inner, method="inverted_cdf"), least)
    )
    darker = sample.powers[sample.window_tones <= np.quantile(sample.window_tones, 2 * _FAT)]
    amplitudes = np.log(np.median(darker, axis=0) + 1e-20) / 2
    coarse, fine, grain = (
        amplitudes[(low < FREQUENCIES) & (high > FREQUENCIES)].mean() for low, high in _BANDS
    )
    rim = sample.tones[(sample.depths_mm > _RIM_MM[0]) & (sample.depths_mm < _RIM_MM[1])]
    under_skin = math.log(max(rim.mean(), least)) if len(rim) else math.nan
    values = fat, coarse - fat, fine - coarse, grain - coarse, under_skin - fat
    return dict(zip(TRAITS, values, strict=True))
