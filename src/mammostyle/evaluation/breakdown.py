"""Scores by subgroup and by lesion size, and the cohort's counts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.evaluation.content import summarise
from mammostyle.evaluation.intervals import Sample, interval, kernel_estimate, quantile_estimate
from mammostyle.evaluation.results import Cohort, Group, LesionGroup
from mammostyle.patches.image_set import ImageSet

TRAITS = ("density", "view", "scanner")
_GROUP_SCORES = ("ssim", "psnr", "shift_px", "lesion_retention_p5", "dense_fraction_change")


def _value(record: Record, trait: str) -> str:
    value: str = getattr(record, trait) or ""
    # BI-RADS' fifth edition renamed the density categories 1 to 4 as A to D.
    return dict(zip("1234", "ABCD", strict=True)).get(value, value) if trait == "density" else value


def cohort(domain: str, split: str, records: Sequence[Record]) -> Cohort:
    """Count a split's patients and images, and its images by each trait."""
    counts = {
        trait: dict(sorted(Counter(_value(each, trait) or "unknown" for each in records).items()))
        for trait in (*TRAITS, "label")
    }
    unknown = sum(not record.identified for record in records)
    patients = {"known": len(records) - unknown, "unknown": unknown}
    counts["patient"] = {value: count for value, count in patients.items() if count}
    return Cohort(domain, split, len(set(map(identity, records))), len(records), counts)


def groups(
    table: pd.DataFrame, source: ImageSet, samples: Mapping[str, tuple[Sample, Sample]]
) -> Iterator[Group]:
    """Scores by subgroup. `samples` holds the translated and target's features, by distance.

    Groups differ in size, so their style is told by the kernel distance, which size does not bias.
    """
    everyone = source.people
    for trait in TRAITS:
        values = np.array([_value(record, trait) for record in source.records])
        for value in filter(None, np.unique(values).tolist()):
            members = np.flatnonzero(values == value).tolist()
            people = [everyone[index] for index in members]
            content = summarise(table.iloc[members], people)
            estimates = {name: content[name] for name in _GROUP_SCORES}
            for name, (ours, target) in samples.items():
                if len(members) > 1:
                    estimates[name] = kernel_estimate(
                        Sample(ours.features[members], people), target
                    )
            scores = {name: interval(estimate) for name, estimate in estimates.items()}
            yield Group(trait, value, len(members), len(set(people)), scores)


def planted_groups(table: pd.DataFrame, people: Sequence[str]) -> Iterator[LesionGroup]:
    """The retention of planted lesions, for each kind and size in the per-image `table`."""
    if "lesion_retention" in table:
        for (kind, size), rows in table.groupby(["lesion_kind", "lesion_size_px"]):
            who = [people[index] for index in rows.index]
            yield lesion_group(kind, int(size), rows.lesion_retention.tolist(), who)


def lesion_group(
    kind: str, size_px: int | None, retention: Sequence[float], people: Sequence[str]
) -> LesionGroup:
    """The median and 5th percentile of `retention`, with intervals over patients."""
    median, p5 = (interval(quantile_estimate(retention, people, q)) for q in (0.5, 0.05))
    return LesionGroup(kind, size_px, int(np.isfinite(retention).sum()), median, p5)
