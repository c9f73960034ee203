"""Training, validation and test patients, such that no patient or image is in two of them."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

from mammostyle.datasets.cells import plain, unpadded
from mammostyle.datasets.patients import (
    BEFORE_ISSUER,
    folder_issuer,
    group_images,
    identity,
    ids,
    merge_issuers,
)
from mammostyle.datasets.record import SPLITS, Record, Split
from mammostyle.datasets.supplied_split import parse_split
from mammostyle.digest import digest
from mammostyle.errors import UserError

_PERCENT: dict[Split, int] = {"validation": 15, "test": 25}


@dataclass(frozen=True)
class HashedSplit:
    """The split of each patient and image, under salted hashes that name nobody."""

    salt: str
    members: dict[str, dict[str, Split]]
    """For `source` and for `target`, the split of each patient and each image's fingerprint."""
    issuers: dict[str, list[str]] = field(default_factory=dict)
    """For each of the two, whose serial numbers its patients have."""

    @classmethod
    def of(cls, domains: Mapping[str, Mapping[Split, Sequence[Record]]]) -> "HashedSplit":
        """Hash each domain's splits under a new random salt."""
        salt = secrets.token_hex(16)
        merged = merge_issuers(
            record for parts in domains.values() for part in parts.values() for record in part
        )
        members, issuers = {}, {}
        for side, parts in domains.items():
            hashed = {
                _hash(salt, name): split
                for split, records in parts.items()
                for record in records
                for name in (*ids(record), record.fingerprint)
            }
            members[side] = dict(sorted(hashed.items()))
            own = {merged[r.issuer] for part in parts.values() for r in part if r.issuer}
            issuers[side] = sorted(_hash(salt, each) for each in merged if merged[each] in own)
        return cls(salt, members, issuers)

    def with_roots(self, roots: Mapping[str, Path]) -> "HashedSplit":
        """For a split that was stored without `issuers`, from the folders of its run."""
        issuers = {side: [_hash(self.salt, folder_issuer(root))] for side, root in roots.items()}
        return replace(self, issuers=issuers)

    def splits_of(self, records: Sequence[Record]) -> list[set[Split]]:
        """For each record, the splits in which the run had its patient or its pixels.

        A serial number counts only at the run's own site: the same folder, or one that has an
        image of the run under the same id. So give a domain's records together.
        """
        keys = [self._keys(record) for record in records]
        pixels = [_hash(self.salt, record.fingerprint) for record in records]
        sides: dict[str | None, set[str]] = {None: set(self.members)}
        for issuer in {record.issuer for record in records if record.issuer}:
            sides[issuer] = self._sides_of({_hash(self.salt, issuer)})
        for record, names, image in zip(records, keys, pixels, strict=True):
            for side, members in self.members.items():
                if image in members and members[image] in map(members.get, names):
                    sides[record.issuer] |= {side, *self._sides_of({*self.issuers.get(side, ())})}
        return [
            {
                members[key]
                for side, members in self.members.items()
                for key in (image, *(names if side in sides[record.issuer] else ()))
                if key in members
            }
            for record, names, image in zip(records, keys, pixels, strict=True)
        ]

    def _keys(self, record: Record) -> set[str]:
        """The hashes under which her patient may stand. Format 1 hashed an id as it was spelt."""
        spelt = {*filter(None, (record.person, record.twin)), *record.spellings}
        spelt |= {form for name in spelt for form in (normalize("NFD", name), f"'{plain(name)}")}
        return {_hash(self.salt, name) for name in {*spelt, *ids(record)}}

    def _sides_of(self, issuers: set[str]) -> set[str]:
        return {side for side, own in self.issuers.items() if issuers.intersection(own)}

    def fits(self, domains: Mapping[str, Mapping[Split, Sequence[Record]]]) -> bool:
        """Whether the images that train and validate are the ones that did, under the same ids.

        An image that was tested under another spelling of a training patient's id may join them.
        """
        for side, parts in domains.items():
            members, found = self.members[side], set()
            for record in (*parts["train"], *parts["validation"]):
                image, names = _hash(self.salt, record.fingerprint), self._keys(record)
                tested = {members[key] == "test" for key in names or [image] if key in members}
                if image not in members or not tested >= {False, members[image] == "test"}:
                    return False
                found |= {image, *names}
            if any(key not in found for key, split in members.items() if split != "test"):
                return False
        return True

    def count_images(self, records: Iterable[Record], side: str) -> int:
        """How many of `records` were in the run's `source`, or its `target`."""
        return sum(_hash(self.salt, each.fingerprint) in self.members[side] for each in records)


def _hash(salt: str, name: str) -> str:
    return digest(salt, unpadded(name))


def split_domains(
    domains: Sequence[Sequence[Record]],
    seed: int,
    known: HashedSplit | None = None,
) -> list[dict[Split, list[Record]]]:
    """Split each domain by patient, with records sorted by file and one patient's copies merged.

    Whoever is `known` keeps her split. Whom the supplied split holds out is held out. The rest are
    cut 60 / 15 / 25, but not into a split that their domain supplies itself.
    """
    chosen = _pinned(domains, known)
    supplied = [{parse_split(r.split) for r in domain if r.split} - {"train"} for domain in domains]
    free = [record for domain in domains for record in domain if record.fingerprint not in chosen]
    if not any(record.split or record.held_out for domain in domains for record in domain):
        # Equal numbers in two folders may be one patient. Where nothing says how to split them,
        # keeping them together costs strangers nothing.
        free = [replace(record, issuer=None) for record in free]
    group_of = group_images(free)
    homes: dict[str, set[int]] = defaultdict(set)
    taken: list[set[Split]] = [set() for _ in domains]
    for index, domain in enumerate(domains):
        for record in domain:
            if record.fingerprint in chosen:
                taken[index].add(chosen[record.fingerprint])
            else:
                homes[group_of[record.fingerprint]].add(index)

    # Groups found in the same domains are cut together. A domain's split is then unaffected by
    # another with which it shares nobody.
    strata: dict[frozenset[int], list[str]] = defaultdict(list)
    for group in sorted(homes, key=lambda group: (_rank(group, seed), group)):
        strata[frozenset(homes[group])].append(group)
    drawn: dict[str, Split] = {}
    # Shared patients go first, so that a domain's own can fill the splits it still lacks.
    for stratum in sorted(strata, key=len, reverse=True):
        filled = set(SPLITS).intersection(*(taken[index] for index in stratum))
        closed = {split for index in stratum for split in supplied[index] if split}
        splits = _cut(len(strata[stratum]), filled, closed)
        drawn.update(zip(strata[stratum], splits, strict=True))
        for index in stratum:
            taken[index].update(splits)
    chosen |= {image: drawn[group] for image, group in group_of.items()}

    return [
        {
            split: [record for record in records if chosen[record.fingerprint] == split]
            for split in SPLITS
        }
        for records in map(_without_copies, domains)
    ]


def _pinned(domains: Sequence[Sequence[Record]], known: HashedSplit | None) -> dict[str, Split]:
    """The split of each fingerprint whose patient is `known` or held out."""
    records = [record for domain in domains for record in domain]
    group_of = group_images(records)
    earlier: dict[str, set[Split]] = defaultdict(set)
    for record, splits in zip(records, known.splits_of(records) if known else (), strict=False):
        earlier[group_of[record.fingerprint]] |= splits
    held_out: dict[str, set[Split]] = defaultdict(set)
    for record in records:
        group = group_of[record.fingerprint]
        if record.split and not parse_split(record.split) and not earlier[group]:
            raise UserError(
                f"{record.path} has the split {record.split!r}, which does not say whether it is "
                "for training, validation or test. Write train, validation or test in the split "
                "column, or ignore it with source.use_split=false or target.use_split=false."
            )
        held_out[group].update(filter(None, [record.held_out]))
    # Nothing that was trained on is tested, and nothing that is meant for testing trains.
    pins = {group: max(each, key=SPLITS.index) for group, each in held_out.items() if each}
    pins |= {group: min(each, key=SPLITS.index) for group, each in earlier.items() if each}
    return {image: pins[group] for image, group in group_of.items() if group in pins}


def require_people(parts: Mapping[Split, Sequence[Record]], key: str) -> None:
    """Refuse a domain with an empty split. `key` is its name in the configuration."""
    people = {split: len({identity(record) for record in parts[split]}) for split in SPLITS}
    if not all(people.values()):
        counts = ", ".join(f"{count} for {split}" for split, count in people.items())
        supplied = any(
            record.split or record.held_out for part in parts.values() for record in part
        )
        raise UserError(
            f"{key} has too few people: {sum(people.values())} ({counts}). Each split needs one, "
            "and people who share an image count as one. Add images to "
            f"{key}.root, widen {key}.where, or, if different people share an id, tell them "
            "apart in the person column of a labels.csv."
            + (f" Its own split is honoured; {key}.use_split=false ignores it." if supplied else "")
        )


def _rank(group: str, seed: int) -> bytes:
    # An issuer depends on where its folder lies, which must not decide the split.
    name = group.partition(BEFORE_ISSUER)[0]
    return hashlib.sha256(f"{seed} {name}".encode(errors="backslashreplace")).digest()


def _cut(count: int, filled: set[Split], closed: Collection[Split]) -> list[Split]:
    """A split, not `closed`, for each of `count` ranks. One not yet `filled` gets a spare rank."""
    shares = {split: share for split, share in _PERCENT.items() if split not in closed}
    sizes = {split: (shares.get(split, 0) * count + 50) // 100 for split in SPLITS}
    sizes["train"] = count - sum(sizes.values())
    for split in reversed([split for split in SPLITS if split not in closed]):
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
        lost_lesion=next(filter(None, (copy.lost_lesion for copy in copies)), None),
        findings=tuple(dict.fromkeys(each for copy in copies for each in copy.findings)),
        masks=tuple(dict.fromkeys(mask for copy in copies for mask in copy.masks)),
        boxes=tuple(dict.fromkeys(box for copy in copies for box in copy.boxes)),
    )
