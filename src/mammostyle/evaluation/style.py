"""Distances from a set of images to the target's, in one encoder's features."""

from mammostyle.evaluation.intervals import (
    Estimate,
    Sample,
    clip_mmd_estimate,
    frechet_estimate,
    kernel_estimate,
)
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.metrics import kernel_distance, standardise
from mammostyle.networks.encoders import Encoder


def distance_names(encoder: str) -> tuple[str, str]:
    """What an encoder's Fréchet and kernel distances are called."""
    return ("fid", "kid") if encoder == "inception" else (f"fd_{encoder}", f"kd_{encoder}")


def comparable(encoder: Encoder, sample: Sample, target: Sample) -> tuple[Sample, Sample]:
    """Both samples on the target's scale, if the encoder's features have unlike units."""
    if not encoder.standardise:
        return sample, target
    ours, theirs = standardise(sample.features, target.features)
    return Sample(ours, sample.people), Sample(theirs, target.people)


def distances(
    encoder: Encoder, sample: Sample, target: Sample, settings: MetricSettings
) -> dict[str, Estimate]:
    """The Fréchet and kernel distances, under their names in `scores.json`."""
    sample, target = comparable(encoder, sample, target)
    kid = settings.kid
    subsets = kernel_distance(
        sample.features, target.features, subsets=kid.subsets, subset_size=kid.subset_size
    )
    frechet, kernel = distance_names(encoder.name)
    found = {
        frechet: frechet_estimate(sample, target, precision=settings.fid_precision),
        kernel: Estimate(subsets.mean),
        f"{kernel}_std": Estimate(subsets.std),
        f"{kernel}_all_pairs": Estimate(subsets.all_pairs),
        f"{kernel}_between_people": kernel_estimate(sample, target),
    }
    if encoder.name == "clip":
        found["clip_mmd"] = clip_mmd_estimate(sample, target)
    return found
