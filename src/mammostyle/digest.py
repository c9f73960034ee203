"""Hashes that are the same in every process and on every machine."""

import hashlib
import json
from pathlib import Path

_JSON = json.JSONEncoder(sort_keys=True)


def digest(*values: object) -> str:
    """32 hexadecimal digits that depend on the JSON form of `values`."""
    return hashlib.sha256(_JSON.encode(values).encode()).hexdigest()[:32]


def checksum(path: Path) -> str:
    """The SHA-256 of a whole file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(*values: object) -> int:
    """A seed for one purpose, independent of the seeds derived from other `values`."""
    return int(digest(*values)[:15], 16)
