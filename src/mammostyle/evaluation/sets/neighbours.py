"""Each image's nearest in another set or in its own, and the pictures of those pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mammostyle.evaluation.intervals.estimate import numbered
from mammostyle.evaluation.results import Example, Gallery, Shown
from mammostyle.evaluation.sets.framing import Framed, shrunk
from mammostyle.evaluation.sets.set_statistics import SetStatistics
from mammostyle.metrics.likeness import MIRRORS, SIDE, Matches, nearest

LARGE_PICTURES = 12
_LARGE_SIDE, _SMALL_SIDE = 256, 128


def nearest_of_other_patients(
    ours: SetStatistics, patterns: Tensor, people: Sequence[str]
) -> Matches:
    """Each image's nearest among `patterns`, leaving out its own patient's."""
    numbers = torch.tensor(numbered([*ours.people, *people]))
    count = len(ours.people)
    return nearest(ours.patterns, patterns, (numbers[:count], numbers[count:]))


def nearest_twin(ours: SetStatistics) -> Matches:
    """Each image's nearest in its own set. Blank images have no detail, yet count as alike."""
    blank = ~ours.patterns.flatten(1).any(dim=1)
    filled = ours.patterns.masked_fill(blank[:, None, None], 1 / SIDE)
    return nearest_of_other_patients(replace(ours, patterns=filled), filled, ours.people)


def closest_pairs(
    gallery: Gallery, ours: Framed, theirs: Framed, matches: Matches, count: int
) -> Iterator[Shown]:
    """Pictures of the closest pairs, the most alike first, each neighbour mirrored to match."""
    likeness = matches.likeness.numpy()
    records, others = ours.records, theirs.records
    shown: set[tuple[int, int]] = set()
    for index in np.argsort(-likeness, kind="stable").tolist():
        other = int(matches.position[index])
        if len(shown) == count or np.isnan(likeness[index]):
            return
        if ours is theirs and (other, index) in shown:
            continue
        neighbour = torch.from_numpy(theirs.read([other])).flip(MIRRORS[matches.mirror[index]])
        pair = torch.cat([torch.from_numpy(ours.read([index])), neighbour])
        pictures = shrunk(pair, _LARGE_SIDE if len(shown) < LARGE_PICTURES else _SMALL_SIDE)
        shown.add((index, other))
        scores: dict[str, float | None] = {"likeness": float(likeness[index])}
        example = Example(gallery, records[index].file, scores, neighbour=others[other].file)
        # At the page's 8 bits they take a fraction of the room.
        yield example, (pictures[:, 0] * 255).round().div(255).numpy()
