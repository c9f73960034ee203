"""The page of `inspect`: what a folder holds, whether it is one site, its masks and its skips."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mammostyle.datasets.mixture import FEWEST_PATIENTS, Mixture
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.where import columns
from mammostyle.patches.inventory import InventoryEntry
from mammostyle.report.contact_sheet import outlined
from mammostyle.report.pictures import Panel, Strip, grey, uri, windowed
from mammostyle.report.rendering import Cell, Table, write_page
from mammostyle.settings import as_overrides

_TRAITS = ("scanner", "acquisition", "size", "spacing", "view", "side", "label", "density")
_VALUES_SHOWN, _FILES_SHOWN = 6, 3
_SURE_FROM = 30  # Patients.

Seen = tuple[str, InventoryEntry]


@dataclass(frozen=True)
class Findings:
    """What `inspect` found.

    Attributes:
        domain: With the files that failed to decode among the skipped.
        keys: Those that name the domain on a command line.
        masks: The images to show.
        looks: A few images of each look, if there are two.
    """

    domain: Domain
    keys: Sequence[str]
    remarks: Mapping[str, int]
    mixtures: Sequence[Mixture]
    masks: Sequence[Seen]
    looks: Sequence[Sequence[Seen]]


def filters(mixture: Mixture) -> list[str]:
    """For each part, the `where` that selects it."""
    cells = ([value or None for value in part.values] for part in mixture.parts)
    key = f"source.where.{mixture.column}"
    return [as_overrides({key: each if len(each) > 1 else each[0]})[0] for each in cells]


def write_inventory(found: Findings, path: Path) -> None:
    """One page that opens offline. It holds mammograms and file names."""
    domain = found.domain
    people = len(set(map(identity, domain.records)))
    mixtures = [
        (each, zip(each.parts, map(shlex.quote, filters(each)), strict=True))
        for each in found.mixtures
    ]
    parts = {
        "name": domain.root.name,
        "images": len(domain.records),
        "people": people,
        "skips": len(domain.skipped),
        "is_phantom": any(record.phantom for record in domain.records),
        **_answer(found, people),
        "mixtures": mixtures,
        "looks": [*_looks(found.looks)] if found.looks else [],
        "notes": [*domain.notes, *(f"{n:,} image(s): {text}" for text, n in found.remarks.items())],
        "contents": _contents(domain.records),
        "skipped": _skipped(domain),
        "masks": [*map(_mask, found.masks)],
    }
    write_page("inventory.html", parts, path)


def _answer(found: Findings, people: int) -> dict[str, object]:
    mixed = [each for each in found.mixtures if each.is_used]
    outcome, sentence = "pass", "These images can be used, and show no sign of a mixture."
    grounds = (
        "Their headers name one scanner at most, and no second look stands out in their pixels."
    )
    advice = "Check the masks below. Then train, with the other site's folder as B."
    words = ["train", *found.keys, "target.root=B", "experiment=quick"]
    if not found.domain.records:
        outcome, sentence, grounds = "fail", "No image can be used.", "None could be decoded."
        advice, words = "Mend what is listed below, and look again.", ["inspect", *found.keys]
    elif mixed:
        outcome, sentence = "inconclusive", "This folder is a mixture, not one site."
        grounds = "A model would learn a blend, which looks like neither."
        advice = "Keep one part, and look again. This is the largest; the others are below."
        words = ["inspect", *found.keys, filters(mixed[0])[0]]
    elif people < FEWEST_PATIENTS:
        sentence = "These images can be used."
        grounds = f"It takes {FEWEST_PATIENTS} patients to look for a mixture in their pixels."
    elif people < _SURE_FROM:
        grounds += " Among so few patients, one is easily missed."
    return {
        "answer": {"outcome": outcome, "sentence": sentence, "grounds": grounds, "baseline": ""},
        "step": {"advice": advice, "command": shlex.join(["mammostyle", *words])},
    }


def _contents(records: Sequence[Record]) -> Table:
    table = [columns(record) for record in records]
    rows = []
    for trait in _TRAITS:
        counts = Counter(str(cells[trait] or "unknown") for cells in table)
        values = [f"{value} ({count:,})" for value, count in counts.most_common(_VALUES_SHOWN)]
        more = f" and {len(counts) - len(values):,} more" * (len(counts) > len(values))
        rows.append([Cell(trait), Cell(", ".join(values) + more)])
    marked = sum(record.has_lesion for record in records)
    rows.append([Cell("With a marked lesion"), Cell(f"{marked:,}")])
    return Table("", ["Column", "Values (images)"], rows)


def _skipped(domain: Domain) -> Table:
    files = defaultdict(list)
    for each in domain.skipped:
        files[each.reason].append(each.file)
    rows = [
        [Cell(reason), Cell(f"{len(names):,}", ", ".join(names[:_FILES_SHOWN]))]
        for reason, names in sorted(files.items(), key=lambda item: -len(item[1]))
    ]
    return Table("", ["Why", "Files, and the first few"], rows)


def _mask(seen: Seen) -> Strip:
    file, entry = seen
    picture = uri(outlined(entry), exact=True)
    caption = "; ".join([f"{len(entry.patches)} patches", *entry.warnings])
    return Strip([Panel(caption, picture, entry.mask.shape, is_exact=False)], files=[file])


def _looks(looks: Sequence[Sequence[Seen]]) -> Iterator[Strip]:
    crops = iter(windowed([entry.crop for look in looks for _, entry in look]))
    for number, look in enumerate(looks, 1):
        yield Strip([grey(file, next(crops)) for file, _ in look], f"Look {number}")
