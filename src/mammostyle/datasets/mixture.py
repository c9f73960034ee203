"""Whether a folder mixes kinds of image, by their headers or their pixels, and what parts them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.special import special_kind
from mammostyle.datasets.where import columns
from mammostyle.imaging.texture import TRAITS

LOOK = "look"
"""The column of `inventory.csv` that numbers the two looks."""

FEWEST_PATIENTS = 10
_FEWEST_IN_A_LOOK = 4
_LEVEL = 0.001
_LEAST_GAIN = 18  # In the Bayesian information criterion.
_LEAST_DISTANCE = 3.5  # Mahalanobis. About 4 images in 100 then lie on the wrong side.
_FLOOR = 1e-3
_MOST_VALUES, _LONGEST_LIST = 8, 24
_MISPLACED = 0.1  # Of the smaller look.
_OF_THE_PATIENT = ("file", "person", "side", "view", "label", "density", "lesion_type", "split")


@dataclass(frozen=True)
class Part:
    """Some of the images, with the values of a column that select them. "" is an empty cell."""

    values: Sequence[str]
    images: int


@dataclass(frozen=True)
class Mixture:
    """What is mixed, in a sentence, and the column whose values part it. The largest is first."""

    finding: str
    column: str
    parts: Sequence[Part]
    is_used: bool = True
    """False if all but the first part is left out anyway."""


@dataclass(frozen=True, eq=False)
class Clusters:
    """A fit's mean log-likelihood, who is in its second cluster, and how far apart they lie."""

    likelihood: float
    members: NDArray[np.bool_]
    distance: float


def header_mixtures(records: Sequence[Record], skipped: Sequence[Skipped]) -> Iterator[Mixture]:
    """Of scanners, and of kinds of acquisition. Those left out for their kind count too."""
    for column, subject in (("scanner", "scanners"), ("acquisition", "kinds of acquisition")):
        counts = Counter(getattr(record, column) or "" for record in records)
        ordered, is_used = counts.most_common(), len(counts) > 1
        if column == "acquisition":
            ordered += Counter(filter(None, map(special_kind, skipped))).most_common()
        if len(ordered) > 1:
            finding = f"The headers name {len(ordered)} {subject}."
            finding += " Only the first is used." * (not is_used)
            yield Mixture(finding, column, [Part([v], n) for v, n in ordered], is_used)


def two_looks(
    textures: NDArray[np.float64], people: Sequence[str], hints: Iterable[NDArray[np.bool_]] = ()
) -> NDArray[np.int_]:
    """Each image's look from its `TRAITS`: 1 for the commoner and 2 for the other.

    It is 0 for an image without traits, and for all unless two groups stand clearly apart. `hints`
    are groups that are known beforehand, and so take less evidence than any that are searched for.
    """
    looks, known = np.zeros(len(textures), int), np.isfinite(textures).all(axis=1)
    patients, traits = np.array(people)[known], len(TRAITS)
    # A patient's images are alike, so the evidence is as much as there are patients.
    if (count := len(set(patients))) < FEWEST_PATIENTS:
        return looks
    points = textures[known] - textures[known].mean(axis=0)
    points /= points.std(axis=0) + _FLOOR

    def is_large(group: NDArray[np.bool_]) -> bool:
        return min(len(set(patients[side])) for side in (group, ~group)) >= _FEWEST_IN_A_LOOK

    def chance(group: NDArray[np.bool_]) -> float:
        """By Hotelling's test."""
        distance, freedom = fit_clusters(points, group, rounds=1).distance, count - traits - 1
        ratio = group.var() * distance**2 * freedom / traits
        return float(fdtrc(traits, freedom, ratio)) if distance >= _LEAST_DISTANCE else 1

    second = min(filter(is_large, (each[known] for each in hints)), key=chance, default=None)
    if second is None or chance(second) > _LEVEL:
        one = fit_clusters(points, np.zeros(len(points), bool))
        halves = [trait > (trait.min() + trait.max()) / 2 for trait in points.T]
        two = max((fit_clusters(points, each) for each in halves), key=lambda fit: fit.likelihood)
        gain = 2 * count * (two.likelihood - one.likelihood) - (traits + 1) * math.log(count)
        if gain < _LEAST_GAIN or two.distance < _LEAST_DISTANCE or not is_large(two.members):
            return looks
        second = two.members
    looks[known] = 1 + (second if second.mean() <= 0.5 else ~second)
    return looks


def fit_clusters(
    points: NDArray[np.float64], start: NDArray[np.bool_], rounds: int = 50
) -> Clusters:
    """One or two Gaussians of one shape, by expectation maximisation from the groups of `start`."""
    shares = (start == np.unique(start)[:, None]).astype(float)
    for _ in range(rounds):
        sizes = shares.sum(axis=1, keepdims=True) + 1e-9
        means = shares @ points / sizes
        offsets = points - means[:, None]
        spread = np.einsum("kn,kni,knj->ij", shares, offsets, offsets) / len(points)
        precision = np.linalg.inv(spread + _FLOOR * np.eye(len(spread)))
        logs = np.log(sizes / len(points)) - (offsets @ precision * offsets).sum(axis=2) / 2
        totals = np.logaddexp.reduce(logs)
        shares = np.exp(logs - totals)
    likelihood = totals.mean() + np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    gap = means[-1] - means[0]
    return Clusters(float(likelihood), shares[0] < 0.5, math.sqrt(gap @ precision @ gap))


def look_mixture(
    records: Sequence[Record], textures: NDArray[np.float64]
) -> tuple[NDArray[np.int_], Mixture | None]:
    """Each image's look and, if there are two, the simplest column that parts them."""
    rows = [columns(record) for record in records]
    names = dict.fromkeys(name for row in rows for name in row if name not in _OF_THE_PATIENT)
    table = {
        name: ["" if row.get(name) is None else str(row[name]).strip() for row in rows]
        for name in names
    }
    hints = (
        np.array(cells) == value
        for cells in table.values()
        for value, _ in Counter(cells).most_common(_MOST_VALUES)
    )
    looks = two_looks(textures, [*map(identity, records)], hints)
    if not looks.any():
        return looks, None
    first, second = (textures[looks == look] for look in (1, 2))
    gaps = second.mean(axis=0) - first.mean(axis=0)
    clearest = int(np.argmax(np.abs(gaps) / (first.std(axis=0) + second.std(axis=0) + _FLOOR)))
    finding = (
        f"The pixels show two looks. The second has {math.exp(gaps[clearest]):.2g} times the "
        f"{TRAITS[clearest]} of the first."
    )
    parted = {name: _parted(cells, looks.tolist()) for name, cells in table.items()}
    if found := [name for name, parts in parted.items() if parts]:
        name = min(found, key=lambda name: len(set(table[name])))
        return looks, Mixture(finding, name, parted[name])
    finding += (
        f" No column parts them, so first copy the column {LOOK} from inventory.csv into the "
        "folder's labels.csv."
    )
    return looks, Mixture(finding, LOOK, [Part(["1"], len(first)), Part(["2"], len(second))])


def _parted(cells: Sequence[str], looks: Sequence[int]) -> list[Part]:
    """The values of each look; none unless the `cells` all but tell it."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for cell, look in zip(cells, looks, strict=True):
        counts[cell][look] += 1
    misplaced = sum(min(each[1], each[2]) for each in counts.values())
    if misplaced > _MISPLACED * looks.count(2):
        return []
    sides = (
        [cell for cell, each in counts.items() if (each[2] > each[1]) == is_second]
        for is_second in (False, True)
    )
    parts = [Part(values, sum(counts[each].total() for each in values)) for values in sides]
    # A column with a value for each image or patient parts anything.
    is_telling = any(len(p.values) <= max(1, p.images / _MOST_VALUES) for p in parts)
    return parts if is_telling and len(counts) <= _LONGEST_LIST else []
