"""A run's saved settings as text: the keys that users type, their values and the task's name."""

import json
from collections.abc import Mapping
from typing import Any

from mammostyle.settings import flatten


def flat_settings(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Every value under its dotted key. An empty section has none."""
    return {key: value for key, value in flatten(settings, prefix) if value != {}}


def spelled(value: object) -> str:
    """As on the command line: `null`, `true`, `[1, 2]`, and text without quotation marks."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def domain_name(settings: Mapping[str, Any], role: str) -> str:
    """Such as `cbis (view=CC)`."""
    filters = sorted(flat_settings(settings[role].get("where") or {}).items())
    where = ", ".join(f"{column}={spelled(value)}" for column, value in filters)
    return str(settings[role].get("name", role)) + (f" ({where})" if where else "")


def task_name(settings: Mapping[str, Any]) -> str:
    """Such as `cbis → vdm`."""
    roles = [role for role in ("source", "target") if role in settings]
    return " → ".join(domain_name(settings, role) for role in roles)


def printable(text: str) -> str:
    """`text` on one line: a folder's name can hold control characters or invalid Unicode."""
    return "".join(character if character.isprintable() else " " for character in text)
