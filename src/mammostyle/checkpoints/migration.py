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
    "selection.by_verdict": False,
    **{f"{side}.{key}": value for side in ("source", "target") for key, value in _READING.items()},
}
"""The keys that format 1 lacks, with the values that say what its runs did."""

_FORMER_RESIDUAL = {
    **{"physical": False, "ridges": False},
    **{"max_retention": None, "max_unexplained": None},
}

CHANGED_DEFAULTS = (
    *(f"model.{key}" for key in _FORMER_RESIDUAL),
    *(key for key, value in ADDED_KEYS.items() if isinstance(value, bool)),
    *("model.remedy", "data.long_side"),
    # Under experiment=paper:
    *("data.mask", "data.orient", "metrics.registration.resampling", "trainer.precision"),
)
"""The command that began a run of format 1 no longer gives these keys the values that it has."""


# Format 1's verdict failed honest changes of scanner, so only limits that a user chose are kept.
_FORMER_LIMITS = {
    **{"min_ssim": 0.8, "min_ssim_p5": 0.4, "max_inverted_share": 0.05},
    **{"min_lesion_retention": 0.8, "max_added_spot_share": 0.05, "max_shift_px_p95": 1.5},
}


def upgraded(config: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a run's configuration with the keys that have been added since."""
    copy = deepcopy(dict(config))
    for key, value in ADDED_KEYS.items():
        section, name = key.split(".")
        if isinstance(copy.get(section), dict):
            copy[section].setdefault(name, deepcopy(value))
    if isinstance(model := copy.get("model"), dict) and model.get("name") == "residual":
        copy["model"] = _FORMER_RESIDUAL | model
    if isinstance(limits := copy.get("verdict"), dict) and "max_unexplained" not in limits:
        limits |= {key: None for key, value in _FORMER_LIMITS.items() if limits.get(key) == value}
    if isinstance(logger := copy.get("logger"), dict) and "kind" not in logger:
        logger |= {"kind": logger.get("name", "csv"), "name": None}
    return copy
