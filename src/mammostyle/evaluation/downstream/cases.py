"""What is classified and counted: patches in the lesion task, and images in the label task."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from mammostyle.datasets.patients import BEFORE_ISSUER, group_images
from mammostyle.datasets.record import Record
from mammostyle.digest import digest
from mammostyle.evaluation.downstream.settings import Task
from mammostyle.evaluation.intervals.estimate import enough, numbered
from mammostyle.patches.draw import WHITE
from mammostyle.patches.labelled import LabelledPatch

GROUPS = 10
Patches = Sequence[LabelledPatch]


@dataclass(frozen=True)
class Truth:
    """Each case's class, its patient, and which of `GROUPS` groups of patients she is in."""

    positive: NDArray[np.bool_]
    people: Sequence[str]
    group: NDArray[np.int64]

    @classmethod
    def of(cls, records: Sequence[Record], positive: Sequence[bool]) -> "Truth":
        """Patients are dealt into the groups in turn, class by class."""
        names = group_images(records)
        people = [names[record.fingerprint] for record in records]
        ill = set(compress(people, positive))
        # An issuer depends on where its folder lies, which must not decide the groups.
        order = sorted(
            set(people), key=lambda p: (p in ill, digest(p.partition(BEFORE_ISSUER)[0]), p)
        )
        group = {person: place % GROUPS for place, person in enumerate(order)}
        return cls(np.array(positive, bool), people, np.array([group[each] for each in people]))

    def where(self, kept: NDArray[np.bool_]) -> "Truth":
        """Of the cases that are `kept`."""
        return Truth(self.positive[kept], list(compress(self.people, kept)), self.group[kept])

    @property
    def is_ample(self) -> bool:
        """Whether each class has enough patients for an interval."""
        return enough(*(compress(self.people, each) for each in (self.positive, ~self.positive)))


@dataclass(frozen=True, eq=False)
class Cases:
    """Patches, and the cases that they make up."""

    patches: Patches
    case_of: NDArray[np.int64]
    """For each patch."""
    truth: Truth

    @classmethod
    def of(cls, patches: Patches, task: Task) -> "Cases":
        """One case for each image if the task is `label`, otherwise for each patch."""
        images = numbered(patch.record.fingerprint for patch in patches)
        case_of = np.array(images, int) if task == "label" else np.arange(len(patches))
        first = [patches[index] for index in np.unique(case_of, return_index=True)[1]]
        truth = Truth.of([each.record for each in first], [each.positive for each in first])
        return cls(patches, case_of, truth)

    @cached_property
    def first(self) -> Patches:
        """Each case's first patch."""
        return [self.patches[index] for index in np.unique(self.case_of, return_index=True)[1]]

    def where(self, kept: NDArray[np.bool_]) -> "Cases":
        """The cases that are `kept`, in their order and their groups."""
        own = kept[self.case_of]
        case_of = np.unique(self.case_of[own], return_inverse=True)[1]
        return Cases(list(compress(self.patches, own)), case_of, self.truth.where(kept))

    def among(self, records: Collection[Record]) -> "Cases":
        """The cases that come from `records`."""
        wanted = set(records)
        return self.where(np.array([case.record in wanted for case in self.first], bool))

    def pool(self, by_patch: ArrayLike) -> NDArray[np.float64]:
        """Each case's mean, since the maximum would grow with the number of patches."""
        sums = np.bincount(self.case_of, np.asarray(by_patch, dtype=np.float64))
        return np.asarray(sums / np.bincount(self.case_of), dtype=np.float64)

    def cues(self) -> dict[str, NDArray[np.float64]]:
        """Numbers that need no classifier: each case's share of tissue, and its brightness."""
        light = [each.pixels.sum() / max(each.tissue.sum(), 1) for each in self.patches]
        share = [each.tissue.mean() for each in self.patches]
        return {"tissue_share": self.pool(share), "brightness": self.pool(light)}


def as_images(patches: Patches) -> Tensor:
    """`[N, 1, P, P]` in [0, 1]."""
    pixels = np.array([patch.pixels for patch in patches], dtype=np.float32)
    return torch.from_numpy(pixels / WHITE)[:, None]
