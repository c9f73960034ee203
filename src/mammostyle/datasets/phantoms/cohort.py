"""The patients of a phantom dataset, and their images."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from mammostyle.datasets.phantoms.anatomy import SIDES, VIEWS, Anatomy, grow_anatomy
from mammostyle.datasets.phantoms.lesions import Finding
from mammostyle.datasets.phantoms.scanners import SCANNERS, render
from mammostyle.datasets.phantoms.texture import Field


@dataclass(frozen=True)
class Person:
    """One phantom patient."""

    number: int
    """From 1. Quirks go by number, so that six patients show them all."""
    seed: int
    breasts: dict[str, tuple[Finding, ...]]
    """The findings of each side that was imaged."""


@dataclass(frozen=True, eq=False)
class Exposure:
    """One view of one breast: its anatomy, and the scanner's `[H, W]` image of it."""

    side: str
    view: str
    seed: int
    anatomy: Anatomy
    pixels: Field


def derive_seed(*parts: object) -> int:
    """128 bits that depend on `parts` alone, for seeds and identifiers."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16])


def enrol(layout: str, people: int, seed: int) -> list[Person]:
    """The cohort. A larger one begins with the smaller; no two layouts or seeds share any."""
    cohort = []
    for number in range(1, people + 1):
        own_seed = derive_seed(layout, seed, number)
        malignant = number % 2 == 1
        mass, calcification = Finding("mass", malignant), Finding("calcification", malignant)
        findings: tuple[Finding, ...] = (calcification,) if number % 3 == 0 else (mass,)
        if number == 2:
            findings = (mass, calcification)
        # Only VinDr-Mammo comes from screening, with healthy patients.
        if layout == "vdm" and number % 5 == 0:
            findings = ()
        affected, other = SIDES if own_seed % 2 else SIDES[::-1]
        breasts = {affected: findings}
        if layout != "cbis" and number % 12 == 4:
            breasts[other] = ()
        cohort.append(Person(number, own_seed, breasts))
    return cohort


def examine(person: Person, scanner: str, long_side: int) -> Iterator[Exposure]:
    """Both views of each of the patient's breasts."""
    for side, findings in person.breasts.items():
        for view in VIEWS:
            anatomy = grow_anatomy(
                person.seed, long_side=long_side, view=view, side=side, findings=findings
            )
            seed = derive_seed(person.seed, side, view)
            yield Exposure(side, view, seed, anatomy, render(anatomy, SCANNERS[scanner], seed))
