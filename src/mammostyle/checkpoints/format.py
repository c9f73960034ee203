"""Our checkpoints: Lightning's dictionary, plus a description of the run in plain values."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import Split, canonical
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.settings import parse

FORMAT = 1
KEY = "mammostyle"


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


@dataclass(frozen=True)
class Provenance:
    config: dict[str, Any]
    """The run's resolved configuration, with the model's settings and the preprocessing."""
    split: HashedSplit
    phantom: bool
    """Whether the model learned from phantoms."""

    def entry(self) -> dict[str, Any]:
        """What is added to Lightning's dictionary."""
        return {KEY: {"format": FORMAT, **asdict(self)}}

    @classmethod
    def from_entry(cls, checkpoint: Mapping[str, Any], path: Path) -> "Provenance":
        check_format(checkpoint[KEY]["format"], FORMAT, path)
        return parse(cls, checkpoint[KEY], str(path))


def check_format(version: int, newest: int, path: Path) -> None:
    if version > newest:
        raise UserError(
            f"checkpoint={path} has format {version}, and this mammostyle reads up to {newest}. "
            "Upgrade it."
        )
