"""Hashes that are the same in every process and on every machine."""

import hashlib
import json


def digest(*values: object) -> str:
    """32 hexadecimal digits that depend on the JSON form of `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*values: object) -> int:
    """A seed for one purpose, independent of the seeds derived from other `values`."""
    return int(digest(*values)[:15], 16)
