"""95% intervals over patients, for scores, their differences and the share of the gap closed.

Patches of one patient are alike, so every estimate records the effect of leaving each patient out.
Equal names in two samples are taken to be one patient.
"""

from mammostyle.evaluation.intervals.distances import (
    Sample,
    clip_mmd_estimate,
    frechet_estimate,
    kernel_estimate,
)
from mammostyle.evaluation.intervals.estimate import MIN_PEOPLE, Estimate, gap_closed, interval
from mammostyle.evaluation.intervals.summaries import (
    mean_estimate,
    quantile_estimate,
    share_estimate,
)

__all__ = [
    "MIN_PEOPLE",
    "Estimate",
    "Sample",
    "clip_mmd_estimate",
    "frechet_estimate",
    "gap_closed",
    "interval",
    "kernel_estimate",
    "mean_estimate",
    "quantile_estimate",
    "share_estimate",
]
