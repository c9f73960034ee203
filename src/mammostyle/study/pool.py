"""Choose a study's images from two domains, and write them as readers will see them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from joblib import Parallel, delayed
from pydantic import Field

from mammostyle.datasets.record import Record
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.write import write_png
from mammostyle.progress import progress
from mammostyle.settings import Seed
from mammostyle.study.cues import Cues, measure_cues, picture_notes, record_notes
from mammostyle.study.display import SAME_RESOLUTION, Breast, Display, measure, render, scales
from mammostyle.study.overlap import Sets, links_by_id, links_by_pattern, person, separate
from mammostyle.study.randomisation import KINDS, Stimulus


@dataclass(frozen=True)
class Design:
    """The size of a study, its seed, and how its images are displayed."""

    rounds: Annotated[int, Field(ge=1, le=1000)]
    max_images: Annotated[int, Field(ge=1, le=5000)]
    seed: Seed
    images: Display

    def __post_init__(self) -> None:
        if self.max_images < self.rounds:
            raise UserError(
                f"max_images={self.max_images} is below rounds={self.rounds}. Raise it."
            )


@dataclass(frozen=True)
class Pool:
    """The images from which each reader's rounds are drawn."""

    stimuli: list[Stimulus]
    notes: list[str]
    """What whoever interprets the answers should know."""


def write_pool(sets: Sets, design: Design, folder: Path, workers: int) -> Pool:
    """Write each stimulus to `folder` under its number."""
    _refuse_copies(sets)
    display = design.images
    apart = separate(sets, links_by_id(sets), design.seed)
    chosen: Sets = {kind: _choose(apart[kind], design, kind) for kind in KINDS}
    notes = _overlap_note(sets, apart, "the same person is in the other set")
    notes += _repeat_notes(apart)
    _check_enough(chosen, design.rounds, notes)

    parallel = Parallel(workers, return_as="generator")
    breasts: dict[Record, Breast] = {}
    for kind, records in chosen.items():
        jobs = parallel(delayed(_measure)(record.path, display) for record in records)
        found = dict(zip(records, progress(jobs, f"Reading {kind}", len(records)), strict=True))
        breasts |= {record: each for record, each in found.items() if isinstance(each, Breast)}
        notes += _file_notes(kind, found)
    read = {kind: [record for record in chosen[kind] if record in breasts] for kind in KINDS}
    _check_enough(read, design.rounds, notes)
    patterns = {record: breast.pattern for record, breast in breasts.items()}
    usable = separate(read, links_by_pattern(read, patterns), design.seed)
    notes += _overlap_note(read, usable, "the other set has the same anatomy, translated or copied")
    _check_enough(usable, design.rounds, notes)

    scaled = scales({kind: [breasts[r].shape for r in usable[kind]] for kind in KINDS}, display)
    people: dict[str, int] = {}
    stimuli: list[Stimulus] = []
    cues = {}
    for kind, records in usable.items():
        numbered = list(enumerate(records, len(stimuli) + 1))
        for number, record in numbered:
            who = people.setdefault(person(record), len(people) + 1)
            stimuli.append(Stimulus(number, kind, record.file, who))
        jobs = parallel(
            delayed(_write)(record, display, scale, folder / f"{number}.png")
            for (number, record), scale in zip(numbered, scaled[kind], strict=True)
        )
        cues[kind] = list(progress(jobs, f"Writing {kind}", len(records)))
        if any(record.phantom for record in records):
            notes.append(f"The {kind} set holds phantoms, or images learnt from phantoms.")

    if (kept := float(np.median(scaled["synthetic"]))) < SAME_RESOLUTION:
        allowed = np.median([display.limit(breasts[r].shape) for r in usable["synthetic"]])
        limit = "the real images" if kept < allowed else "images.height and images.width"
        notes.append(
            f"Synthetic images are shown at {kept:.0%} of their resolution, which hides their "
            f"finest faults. The limit is set by {limit}."
        )
    notes += record_notes(usable["real"], usable["synthetic"])
    return Pool(stimuli, notes + picture_notes(cues["real"], cues["synthetic"]))


def _refuse_copies(sets: Sets) -> None:
    real = {record.fingerprint: record for record in sets["real"]}
    if copies := [record for record in sets["synthetic"] if record.fingerprint in real]:
        raise UserError(
            f"{len(copies)} image(s) are in both sets, such as {copies[0].path} and "
            f"{real[copies[0].fingerprint].path}, so no answer would be right. "
            "Give real.root and synthetic.root different images."
        )


def _choose(records: Sequence[Record], design: Design, kind: str) -> list[Record]:
    """Distinct images, and nobody's second until everybody has a first."""
    distinct = {record.fingerprint: record for record in records}.values()
    seen: Counter[str] = Counter()
    turns = {}
    for record in sorted(distinct, key=lambda each: digest(design.seed, kind, each.file)):
        turns[record] = seen[person(record)]
        seen[person(record)] += 1
    return sorted(turns, key=turns.__getitem__)[: design.max_images]


def _repeat_notes(sets: Sets) -> list[str]:
    """Without its repeats, a collapsed set looks more varied than it is."""
    return [
        f"{count} {kind} image(s) are left out, since they repeat another's pixels."
        for kind, records in sets.items()
        if (count := len(records) - len({record.fingerprint for record in records}))
    ]


def _overlap_note(before: Sets, after: Sets, reason: str) -> list[str]:
    real, synthetic = (len(before[kind]) - len(after[kind]) for kind in KINDS)
    if not real + synthetic:
        return []
    return [f"{real} real and {synthetic} synthetic image(s) are left out, since {reason}."]


def _check_enough(sets: Sets, rounds: int, notes: Sequence[str]) -> None:
    people = {kind: len(set(map(person, records))) for kind, records in sets.items()}
    if (fewest := min(people.values())) < rounds:
        problem = (
            f"rounds={rounds} needs as many people in each set, since a reader sees nobody twice. "
            f"real.root gives {people['real']} and synthetic.root {people['synthetic']}. Add images"
            + (f", or set rounds={fewest}." if fewest else ".")
        )
        raise UserError("\n".join([problem, *notes]))


def _measure(path: Path, display: Display) -> Breast | UnusableImage:
    try:
        return measure(path, display)
    except UnusableImage as error:
        return error


def _write(record: Record, display: Display, scale: float, destination: Path) -> Cues:
    picture = render(record.path, display, scale)
    write_png(destination, picture, bits=8, phantom=record.phantom)
    return measure_cues(picture)


def _file_notes(kind: str, found: Mapping[Record, Breast | UnusableImage]) -> list[str]:
    files = defaultdict(list)
    for record, each in found.items():
        for remark in each.warnings if isinstance(each, Breast) else [f"left out: {each.reason}"]:
            files[remark].append(record.file)
    return [
        f"{len(names)} {kind} image(s), such as {names[0]!r}: {remark}."
        for remark, names in files.items()
    ]
