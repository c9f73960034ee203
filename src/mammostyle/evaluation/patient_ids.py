"""What scoring needs of patient ids: that there are some, and that equal names mean one patient."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammostyle.datasets.patients import HOW_TO_SUPPLY_IDS, count_unidentified, group_images
from mammostyle.datasets.record import Record
from mammostyle.evaluation.results import Cohort
from mammostyle.patches.image_set import ImageSet


def missing_ids(sets: Mapping[str, ImageSet | None], cohorts: Sequence[Cohort]) -> list[str]:
    """A warning if any scored image, or any in the `cohorts` that trained, has no known patient."""
    lacking: Counter[str] = Counter()
    for each in cohorts:
        lacking[each.domain] += each.counts.get("patient", {}).get("unknown", 0)
    # The sets are drawn from the cohorts, where those are given.
    lacking = +lacking or +Counter(
        {role: count_unidentified(images.records) for role, images in sets.items() if images}
    )
    if not lacking:
        return []
    return [
        f"{lacking.total():,} images have no known person ({', '.join(lacking)}). One patient's "
        "may be in both training and test, and intervals may be too narrow, so no verdict is "
        f"better than inconclusive. {HOW_TO_SUPPLY_IDS}"
    ]


def told_apart(images: ImageSet, others: Sequence[ImageSet | None], role: str) -> ImageSet:
    """`images`, with `role` added to each name that means another patient in one of `others`."""
    if not any(record.issuer for record in images.records):
        return images
    theirs = [
        pair for each in others if each for pair in zip(each.people, each.records, strict=True)
    ]
    group_of = group_images([*images.records, *(record for _, record in theirs)])
    taken = {name for name, _ in theirs}
    named = {group_of[record.fingerprint]: name for name, record in theirs}
    people = [
        named.get(group_of[record.fingerprint], f"{name} of {role}") if name in taken else name
        for name, record in zip(images.people, images.records, strict=True)
    ]
    return _Renamed(images, people)


@dataclass(frozen=True)
class _Renamed:
    images: ImageSet
    people: Sequence[str]

    @property
    def key(self) -> str:
        return self.images.key

    @property
    def records(self) -> Sequence[Record]:
        return self.images.records

    @property
    def origins(self) -> Sequence[tuple[int, int]]:
        return self.images.origins

    @property
    def shapes(self) -> Sequence[tuple[int, int]]:
        return self.images.shapes

    def __len__(self) -> int:
        return len(self.images)

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        return self.images.read(indices)
