"""Bringing a stored configuration up to date, so that it means what it meant."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

_READING = {
    "spacing_mm": None,
    "person_pattern": None,
    "infer_person": False,
    "use_split": False,
    "special_images": True,
}
ADDED_KEYS: dict[str, object] = {
    "data.enlarge": True,
    "metrics.extra": [],
    "trainer.ignore_new_images": True,  # Files that format 1 had to skip may be read now.
    **{f"{side}.{key}": value for side in ("source", "target") for key, value in _READING.items()},
}
"""The keys that format 1 lacks, with the values that say what its runs did."""

CHANGED_DEFAULTS = (
    *(key for key, value in ADDED_KEYS.items() if isinstance(value, bool)),
    *("model.remedy", "data.long_side"),
    *("data.mask", "data.orient", "metrics.registration.resampling"),  # Under experiment=paper.
)
"""The command that began a run of format 1 no longer gives these keys the values that it has."""


def upgraded(config: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a run's configuration with the keys that have been added since."""
    copy = deepcopy(dict(config))
    for key, value in ADDED_KEYS.items():
        section, name = key.split(".")
        if isinstance(copy.get(section), dict):
            copy[section].setdefault(name, deepcopy(value))
    return copy
