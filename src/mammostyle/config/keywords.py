"""A Python call's keyword arguments, as overrides in Hydra's grammar."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mammostyle.config.overrides import DOMAINS, addable, quote
from mammostyle.errors import UserError
from mammostyle.registry import DATASETS
from mammostyle.settings import flatten

_GROUPS = ("task", "experiment", "data", "model", "metrics", "trainer", "logger")


def as_overrides(keys: Mapping[str, object], overrides: Mapping[str, object] | None) -> list[str]:
    """A folder or a layout's name may stand for a domain, and a dictionary for its dotted keys."""
    if not isinstance(overrides or {}, Mapping):
        raise UserError(f"overrides is {overrides!r}. Give a dictionary, such as {{'seed': 1}}.")
    leaves = [*flatten(keys), *flatten(overrides or {})]
    return [_override(key, value) for key, value in leaves if value != {}]


def _override(key: str, value: object) -> str:
    if key == "sweep":
        raise UserError(f"A sweep starts from the command line: mammostyle train sweep={value} …")
    if key in DOMAINS:
        is_layout = isinstance(value, str) and not Path(value).exists() and value in DATASETS
        key = f"domain@{key}" if is_layout else f"{key}.root"
    elif key == "model.name":
        key = "model"
    if isinstance(value, str) and (key in _GROUPS or key.startswith("domain@")):
        return f"{key}={value}"
    return f"{addable(key)}={_spelled(key, value)}"


def _spelled(key: str, value: object) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return quote(os.fspath(value).replace("${", r"\${"))
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, list | tuple | range | set):
        return f"[{','.join(_spelled(key, each) for each in value)}]"
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    raise UserError(f"{key}={value!r}: give text, a path, a number, a list of these, or None.")
