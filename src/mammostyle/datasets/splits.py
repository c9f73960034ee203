"""Training, validation and test people, such that no person or image is in two of them."""

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal

from scipy.cluster.hierarchy import DisjointSet

from mammostyle.datasets.record import Record
from mammostyle.digest import digest
from mammostyle.errors import UserError

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
_VALIDATION_PERCENT = 15
_TEST_PERCENT = 25


def identity(record: Record) -> str:
    """The unit of splitting: the person, or the image itself where no person is known."""
    return record.person or record.fingerprint


def canonical(person: str) -> str:
    """One spelling for an id: a spreadsheet turns 007 into 7 or 7.0, perhaps in one table."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", person).casefold().lstrip("0")


@dataclass(frozen=True)
class HashedSplit:
    """Who was in which split, without saying who they are."""

    salt: str
    members: dict[str, dict[str, Split]]
    """For `source` and for `target`, the split of each person and each image's fingerprint."""

    @classmethod
    def of(cls, domains: Mapping[str, Mapping[Split, Sequence[Record]]]) -> "HashedSplit":
        salt = secrets.token_hex(16)

        def hashed(parts: Mapping[Split, Sequence[Record]]) -> dict[str, Split]:
            members = {
                _hash(salt, name): split
                for split, records in parts.items()
                for record in records
                for name in filter(None, (record.person, record.twin, record.fingerprint))
            }
            return dict(sorted(members.items()))

        return cls(salt, {side: hashed(parts) for side, parts in domains.items()})

    def find(self, name: str) -> Split | None:
        """The split of a person, or of an image's fingerprint, if the run knew them."""
        key = _hash(self.salt, name)
        return next((each[key] for each in self.members.values() if key in each), None)

    def count_images(self, records: Iterable[Record], side: str) -> int:
        """How many of `records` were in the run's `source`, or its `target`."""
        return sum(_hash(self.salt, each.fingerprint) in self.members[side] for each in records)


def _hash(salt: str, name: str) -> str:
    return digest(salt, canonical(name))


def split_domains(
    domains: Sequence[Sequence[Record]],
    seed: int,
    known: HashedSplit | None = None,
) -> list[dict[Split, list[Record]]]:
    """Cut each domain 60 / 15 / 25 by person, with records sorted by file.

    People who share an image, within or across domains, form one group. `known` is asked about
    each person and fingerprint and pins a group's split; the earliest of `SPLITS` wins, so that
    nothing trained on is tested. Copies of one person's image are returned once.
    """
    group_of = _groups(record for domain in domains for record in domain)
    homes: dict[str, set[int]] = defaultdict(set)
    chosen: dict[str, Split] = {}
    for index, domain in enumerate(domains):
        for record in domain:
            group = group_of[record.fingerprint]
            homes[group].add(index)
            for name in filter(None, (record.person, record.twin, record.fingerprint)):
                if known and (pinned := known.find(name)):
                    chosen[group] = min(pinned, chosen.get(group, pinned), key=SPLITS.index)

    # Groups found in the same domains are cut together. A domain's split is then unaffected by
    # another with which it shares nobody.
    strata: dict[frozenset[int], list[str]] = defaultdict(list)
    for group in sorted(homes.keys() - chosen.keys(), key=lambda group: _rank(group, seed)):
        strata[frozenset(homes[group])].append(group)
    # Shared people go first, so that a domain's own can fill the splits it still lacks.
    for stratum in sorted(strata, key=len, reverse=True):
        filled = set(SPLITS)
        for index in stratum:
            filled &= {split for group, split in chosen.items() if index in homes[group]}
        groups = strata[stratum]
        chosen.update(zip(groups, _cut(len(groups), filled), strict=True))

    return [
        {
            split: [record for record in records if chosen[group_of[record.fingerprint]] == split]
            for split in SPLITS
        }
        for records in map(_without_copies, domains)
    ]


def require_people(parts: Mapping[Split, Sequence[Record]], key: str) -> None:
    """Refuse a domain with an empty split. `key` is its name in the configuration."""
    people = {split: len({identity(record) for record in parts[split]}) for split in SPLITS}
    if not all(people.values()):
        counts = ", ".join(f"{count} for {split}" for split, count in people.items())
        raise UserError(
            f"{key} has too few people: {sum(people.values())} ({counts}). Each split needs one, "
            "and people who share an image count as one. Add images to "
            f"{key}.root, widen {key}.where, or, if different people share an id, tell them "
            "apart in the person column of a labels.csv."
        )


def _groups(records: Iterable[Record]) -> dict[str, str]:
    """Map each fingerprint to a name for its group that does not depend on the records' order."""
    holders: dict[str, set[str]] = defaultdict(set)
    spelled = cache(canonical)
    for record in records:
        holders[record.fingerprint].update(map(spelled, filter(None, (record.person, record.twin))))
    links = DisjointSet(person for people in holders.values() for person in people)
    for people in holders.values():
        for one, other in pairwise(people):
            links.merge(one, other)
    # Named after a person, so that one more image of theirs leaves the name unchanged.
    firsts = {links[person]: person for person in map(min, links.subsets())}
    names = {person: f"person {firsts[links[person]]}" for person in links}
    return {
        image: names[min(people)] if people else f"pixels {image}"
        for image, people in holders.items()
    }


def _rank(group: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {group}".encode(errors="backslashreplace")).digest()


def _cut(count: int, filled: set[Split]) -> list[Split]:
    """A split for each of `count` ranks; any split not yet `filled` gets one, if one is spare."""
    validation = (_VALIDATION_PERCENT * count + 50) // 100
    test = (_TEST_PERCENT * count + 50) // 100
    sizes = dict(zip(SPLITS, (count - validation - test, validation, test), strict=True))
    for split in reversed(SPLITS):
        spare = [donor for donor in SPLITS if sizes[donor] > (donor not in filled)]
        if split not in filled and not sizes[split] and spare:
            sizes[spare[0]] -= 1
            sizes[split] += 1
    return [split for split in SPLITS for _ in range(sizes[split])]


def _without_copies(records: Sequence[Record]) -> list[Record]:
    copies: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.file):
        copies[identity(record), record.fingerprint].append(record)
    return [same[0] if len(same) == 1 else _merged(same) for same in copies.values()]


def _merged(copies: Sequence[Record]) -> Record:
    """CBIS-DDSM lists a film once for its masses and once for its calcifications."""
    labels = {copy.label for copy in copies if copy.label}
    if labels == {"benign", "malignant"}:
        labels = {"malignant"}
    return replace(
        copies[0],
        label=labels.pop() if len(labels) == 1 else None,
        masks=tuple(dict.fromkeys(mask for copy in copies for mask in copy.masks)),
        boxes=tuple(dict.fromkeys(box for copy in copies for box in copy.boxes)),
    )
