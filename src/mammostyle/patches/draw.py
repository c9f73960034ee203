"""Choosing patches: which images to decode, and which of their patches to offer."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record, Split
from mammostyle.digest import derive_seed, digest
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing, locate

WHITE = 2**16 - 1


@dataclass(frozen=True, kw_only=True)
class Sampling(Preprocessing):
    """The `data` keys that say how patches are cut, and how many."""

    patches: dict[Split, Annotated[int, Field(ge=2, le=1_000_000)]]
    """From each domain."""
    max_patches_per_image: PositiveInt | None


@dataclass(frozen=True)
class Draw:
    """How many patches to draw, and from which seed."""

    count: int
    per_image: int | None
    """At most this many from one image. With None, every patch of every image has equal odds."""
    seed: int


@dataclass(frozen=True)
class Candidate:
    """A patch that may enter the draw, as `[P, P]` from 0 to `WHITE`."""

    lot: float
    """The draw keeps the lowest: uniform below 1 within an image's share, and higher beyond it."""
    origin: tuple[int, int]
    pixels: NDArray[np.uint16]


@dataclass(frozen=True)
class Offer:
    """The candidates of one image, in order of their lots."""

    candidates: Sequence[Candidate]
    warnings: Sequence[str]
    intensity_range: IntensityRange | None = None


def drawing_order(records: Sequence[Record], seed: int) -> list[Record]:
    """Distinct images, one of every patient before anyone's second, to reach the most patients."""
    distinct = {record.fingerprint: record for record in records}
    people = set(map(identity, distinct.values()))
    places = {person: digest(seed, "draw", person) for person in people}
    turns: Counter[str] = Counter()
    ranked = []
    for fingerprint in sorted(distinct, key=lambda each: digest(seed, each)):
        person = identity(distinct[fingerprint])
        turns[person] += 1
        ranked.append((turns[person], places[person], fingerprint))
    return [distinct[fingerprint] for *_, fingerprint in sorted(ranked)]


def fair_share(records: Sequence[Record], draw: Draw) -> int:
    """How many patches one image gives, unless others fall short: enough for one image each."""
    if draw.per_image is None:
        return draw.count
    people = len({identity(record) for record in records})
    return min(draw.per_image, math.ceil(draw.count / max(people, 1)))


def offer_patches(record: Record, preprocessing: Preprocessing, draw: Draw, share: int) -> Offer:
    """Decode one image and cut those of its patches that could be drawn."""
    try:
        image = locate(record.path, preprocessing, side=record.side, spacing_mm=record.spacing_mm)
    except UnusableImage as error:
        return Offer([], [f"skipped: {error.reason}"])
    origins = patch_origins(image, preprocessing)
    lots = np.random.default_rng(derive_seed(draw.seed, record.fingerprint)).random(len(origins))
    chosen = np.argsort(lots)[: min(draw.count, draw.per_image or draw.count)]
    pixels = np.rint(cut_patches(image, origins[chosen], preprocessing) * WHITE)
    lots = lots[chosen] + np.arange(len(chosen)) // share
    candidates = [
        Candidate(float(lot), (int(row), int(column)), patch.astype(np.uint16))
        for lot, (row, column), patch in zip(lots, origins[chosen], pixels, strict=True)
    ]
    return Offer(candidates, image.warnings, image.intensity_range)
