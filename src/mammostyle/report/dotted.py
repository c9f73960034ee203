"""Saved settings under the dotted keys that users type."""

import json
from collections.abc import Mapping
from typing import Any


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    leaves = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            leaves |= dotted(value, f"{prefix}{name}.")
        else:
            leaves[f"{prefix}{name}"] = value
    return leaves


def spelled(value: object) -> str:
    """As on the command line: `null`, `true`, `[1, 2]`, and text without quotation marks."""
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def task_name(settings: Mapping[str, Any]) -> str:
    """Such as `vdm → cbis (view=CC)`."""

    def side(role: str) -> str:
        domain = settings[role]
        filters = sorted(dotted(domain.get("where") or {}).items())
        where = ", ".join(f"{column}={spelled(value)}" for column, value in filters)
        return str(domain.get("name", role)) + (f" ({where})" if where else "")

    return " → ".join(side(role) for role in ("source", "target") if role in settings)
