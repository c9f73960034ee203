"""Which images show one patient, within a domain and across domains."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from mammostyle.datasets.cells import canonical
from mammostyle.datasets.record import Record
from mammostyle.digest import digest

HOW_TO_SUPPLY_IDS = (
    "Add a person column (or patient_id, patient or subject) to labels.csv, or find the id in the "
    "path with the domain's person_pattern, such as source.person_pattern='(\\d+)_'."
)
# P_00001 is CBIS-DDSM's, and means one woman wherever it stands.
_SERIAL = re.compile(
    r"(?!p_\d{5}$)(?:p|pt|pat|patient|person|participant|s|sub|subj|subject|c|case|id|pid|anon"
    r"|study|exam)?[-_ #]?(?:id|no)?[-_ #]?(\d{1,12})"
)
_NEAR_ONE, _SMALL = 100, 10_000
BEFORE_ISSUER = "\0"
"""Parts an id from its issuer in a group's name. It sorts first, and is in no id."""


def identity(record: Record) -> str:
    """The unit of splitting: the patient, or the image itself where none is known."""
    return record.person or record.fingerprint


def ids(record: Record) -> list[str]:
    """The canonical ids under which the record's patient is known; empty if unknown."""
    return [canonical(name) for name in (record.person, record.twin) if name]


def count_unidentified(records: Iterable[Record]) -> int:
    """The number of distinct images whose patient is unknown."""
    return len({record.fingerprint for record in records if not record.identified})


def folder_issuer(root: Path) -> str:
    """The issuer of ids that mean something only within `root`: a digest of its path."""
    return digest("issuer", str(root.expanduser().resolve()))[:16]


def with_issuer(records: Sequence[Record], issuer: str) -> list[Record]:
    """Mark ids such as 7 or P007 if the site counts from about 1, as any other site may too."""
    people = {
        record.person
        for record in records
        if record.person and (not record.stand_in or _SERIAL.fullmatch(canonical(record.person)))
    }
    limit = max(_SMALL, 10 * len(people))
    matches = {person: _SERIAL.fullmatch(canonical(person) or "0") for person in people}
    serial = {
        each: int(match[1]) for each, match in matches.items() if match and int(match[1]) < limit
    }
    if 2 * len(serial) <= len(people) or min(serial.values()) >= _NEAR_ONE:
        return list(records)
    return [replace(r, issuer=r.issuer or issuer) if r.person in serial else r for r in records]


def merge_issuers(records: Iterable[Record]) -> dict[str, str]:
    """A common name for issuers that give one image the same id, as a folder and its copy do."""
    holders = defaultdict(set)
    for record in records:
        if record.issuer:
            holders[record.fingerprint, canonical(identity(record))].add(record.issuer)
    return _connected(holders.values())


def group_images(records: Sequence[Record]) -> dict[str, str]:
    """Map each fingerprint to a name for its patient that does not depend on the records' order.

    Patients who share an image are one. So are equal ids, unless their issuers differ.
    """
    issuers = merge_issuers(records)
    universal = {name for record in records if not record.issuer for name in ids(record)}
    holders: dict[str, set[str]] = defaultdict(set)
    for record in records:
        holders[record.fingerprint].update(
            f"{name}{BEFORE_ISSUER}{issuers[record.issuer]}"
            if record.issuer and name not in universal
            else name
            for name in ids(record)
        )
    # Named after a patient, so that one more image of hers leaves the name unchanged.
    first = _connected(holders.values())
    return {
        image: f"person {first[min(people)]}" if people else f"pixels {image}"
        for image, people in holders.items()
    }


def of_same_patients(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    """Those `records` whose patient or pixels are also among `others`."""
    group = group_images([*records, *others])
    theirs = {group[other.fingerprint] for other in others}
    return [record for record in records if group[record.fingerprint] in theirs]


def _connected(sets: Iterable[set[str]]) -> dict[str, str]:
    """Map each member to the least one that overlapping `sets` link it with."""
    links = DisjointSet()
    for members in sets:
        for member in members:
            links.add(member)
        for one, other in pairwise(members):
            links.merge(one, other)
    firsts = {links[member]: member for member in map(min, links.subsets())}
    return {member: firsts[links[member]] for member in links}
