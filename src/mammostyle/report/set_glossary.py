"""What the scores of whole sets are called, and what they mean."""

from collections.abc import Iterable

from mammostyle.metrics.moments import MOMENTS
from mammostyle.report.glossary import Term

VARIETY = {
    "ms_ssim_within": Term(
        "MS-SSIM within the set", "Mean over random pairs", "nearer the target's"
    ),
    "ms_ssim_within_zero_share": Term("Pairs at 0", "Share too unlike for MS-SSIM to measure"),
    "ms_ssim_between": Term(
        "MS-SSIM to the target",
        "Mean over random pairs across the sets",
        "nearer that within the target",
    ),
    "variety_lost": Term(
        "Variety lost", "0 is as varied as the target, and 1 one image", "nearer 0"
    ),
    "twin_share": Term("Twins", "Share of images that nearly copy another of their set", "lower"),
    "inception_score": Term(
        "Inception Score",
        "Spread over ImageNet's classes; never sees the target",
        "nearer the target's",
    ),
    "inception_score_std": Term("Inception Score, deviation", "Between splits; no standard error"),
}
COPIES = {
    "copy_share": Term(
        "Copies", "Share of images whose likeness reaches sets.copy_likeness", "lower"
    ),
    "likeness_median": Term(
        "Likeness, median", "Of each image to its nearest", "nearer the target's"
    ),
    "likeness_max": Term("Likeness, highest", "1 is an exact copy", "nearer the target's"),
}
MOMENT_SCORES = {
    **{
        f"mi_{name}": Term(f"Mutual information, {name}", "In nats; at most 0.69", "lower")
        for name in MOMENTS
    },
    **{
        f"overlap_{name}": Term(f"Overlap, {name}", "Of each set's middle 95%", "higher")
        for name in MOMENTS
    },
}


def sliced_terms(names: Iterable[str]) -> dict[str, Term]:
    """The terms of the sliced Wasserstein distance, and of each of its bands among `names`."""
    bands = [name for name in names if name.startswith("swd_band_")]
    meaning = "Between 7 × 7 patches, × 1000; blind to brightness and contrast"
    return {"swd": Term("Sliced Wasserstein distance", meaning, "lower")} | {
        name: Term(f"… at 1/{2**level} size" if level else "… at full size", better="lower")
        for level, name in enumerate(bands)
    }


def set_terms(names: Iterable[str]) -> dict[str, Term]:
    """The terms of the set scores, with those sliced Wasserstein bands that are in `names`."""
    return sliced_terms(names) | VARIETY | MOMENT_SCORES
