"""Protects users' words from Hydra's grammar, and answers likely slips."""

import re
import shlex
from collections.abc import Collection, Iterable
from copy import deepcopy
from fnmatch import fnmatch
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from mammostyle.errors import UserError
from mammostyle.settings import (
    Config,
    assign,
    flatten,
    home_expanded,
    is_path,
    is_within,
    key_of,
    suggest,
)

DOMAINS = ("source", "target", "translated", "real", "synthetic", "trained_on")
# The user's own columns, the keys of plug-ins, and a key of scored folders alone.
_OPEN_KEYS = ("*.where", "*.where.*", "encoder.*.weights", "encoder.*.size", "*.data_range")
_NOT_IN_KEYS = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_-]")
_ITEM = re.compile(r"""\s*(?:("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')\s*|([^,]*)),""")
_INTERPOLATION = re.compile(r"(?<!\\)\$\{")


def addable(key: str) -> str:
    """`key` as an override spells it, with the mark that adds it if no config can hold it.

    Hydra's keys are ASCII words, so any other character of a column's name is given by its code.
    """
    if not any(fnmatch(key, pattern) for pattern in _OPEN_KEYS):
        return key
    domain, where, column = key.partition(".where.")
    return f"++{domain}{where}{_NOT_IN_KEYS.sub(lambda m: f'_x{ord(m[0]):06x}_', column)}"


def unescaped(key: str) -> str:
    """The key that `addable` was given."""
    return re.sub(r"_x(0[0-9a-f]{5})_", lambda match: chr(int(match[1], 16)), key)


def with_column_names(config: Config) -> Config:
    """With each filter under its column's own name."""
    return config | {
        side: keys | {"where": {unescaped(str(name)): each for name, each in keys["where"].items()}}
        for side in DOMAINS
        if isinstance(keys := config.get(side), dict) and isinstance(keys.get("where"), dict)
    }


def protect(override: str, *, sweeping: bool = False) -> str:
    """Quote paths, filters and patterns: Hydra rejects `A (2021)` and reads `2021_01` as 202101."""
    written_key, separator, value = override.partition("=")
    key = key_of(override)
    if override.startswith("~"):
        raise UserError(f"{override}: keys cannot be removed. Give {key} another value.")
    if not separator:
        raise UserError(f"{override!r} is not key=value. Put a path with spaces in quotes.")
    if key == "model.name":  # By itself, it would get the default model's values.
        return f"model={value}"
    if key == "logger.name" and value in ("csv", "tensorboard", "wandb"):
        return f"logger={value}"
    if addable(key) != key:
        written_key = addable(key)
    if value == "null" or (len(value) > 1 and value[0] == value[-1] and value[0] in "'\""):
        return f"{written_key}={value}"
    if fnmatch(key, "*.where.*"):
        is_list = value.startswith("[") and value.endswith("]")
        value = _protect_list(value[1:-1]) if is_list else quote(value)
    elif sweeping and key.endswith(".root") and "," in value:
        value = ",".join(protect(f"{key}={each}").partition("=")[2] for each in value.split(","))
    elif key == "checkpoint" and fnmatch(value, "[[]*]") and not Path(value).exists():
        if value[1] not in "'\"":  # Several, for `downstream`.
            value = f"[{','.join(quote(each.strip()) for each in value[1:-1].split(','))}]"
    elif is_path(key):
        if not value:
            raise UserError(f"{key} is empty. Give a path.")
        if _INTERPOLATION.search(value) and home_expanded(value).exists():
            raise UserError(f"{value} exists, but would not be read.{escape_hint([override])}")
        value = quote(str(home_expanded(value)) if value.startswith("~") else value)
    elif key.endswith((".factory", ".name", ".person_pattern")) or (
        key.endswith(".where") and not value.startswith("{")
    ):
        value = quote(value)
    return f"{written_key}={value}"


def _protect_list(text: str) -> str:
    """Quote each item. A comma within quotation marks parts nothing."""
    items = [
        quoted or ("null" if bare.strip() == "null" else quote(bare.strip()))
        for quoted, bare in _ITEM.findall(f"{text},")
        if quoted or bare.strip()
    ]
    return f"[{','.join(items)}]"


def with_literal_paths(saved: Config) -> Config:
    """A saved configuration, with the escapes that its folders named like `${x}` need."""
    copy = deepcopy(saved)
    for key, value in flatten(saved):
        if (
            is_path(key)
            and (named := re.match(r".*\$\{[^/]*", str(value)))
            and Path(named[0]).exists()
        ):
            assign(copy, key, _INTERPOLATION.sub(r"\\${", value))
    return copy


def escape_hint(overrides: Iterable[str]) -> str:
    """How to give a name that holds `${`, if one of `overrides` does."""
    for override in filter(_INTERPOLATION.search, overrides):
        key, _, value = override.partition("=")
        literal = _INTERPOLATION.sub(r"\\${", value.strip("'"))
        return (
            " Hydra takes ${…} for another key's value. If it is part of a name, put a backslash "
            f"before it: {shlex.quote(f'{unescaped(key_of(key))}={literal}')}"
        )
    return ""


def quote(text: str) -> str:
    """As a string in Hydra's grammar."""
    return QuotedString(text, Quote.single).with_quotes()


def check_choice(key: str, value: str, choices: Collection[str]) -> None:
    """Refuse an option that its group does not have."""
    if value not in choices:
        raise UserError(
            f"{key}={value} is unknown.{suggest(value, choices, f'{key}=')} "
            f"Choose from: {', '.join(sorted(choices))}."
        )


def check_key(override: str, known: Config, layouts: Collection[str]) -> None:
    """Refuse an override of a key that the `known` configuration lacks."""
    key, value = key_of(override), override.partition("=")[2]
    if key in DOMAINS and key in known:
        spelling = f"domain@{key}={value}" if value in layouts else f"{key}.root={value}"
        raise UserError(f"{override} is unknown. Did you mean {spelling}?")
    leaves = [leaf for leaf, _ in flatten(known)]
    is_section = value.startswith("{") and any(is_within(leaf, [key]) for leaf in leaves)
    if not (key in leaves or is_section or addable(key) != key):
        raise unknown_key(key, known)


def unknown_key(key: str, known: Config) -> UserError:
    """The error that names the nearest of the `known` keys."""
    leaves = [leaf for leaf, _ in flatten(known)]
    same_ending = [leaf for leaf in leaves if leaf.endswith(f".{key.rpartition('.')[2]}")]
    hint = f" Did you mean {' or '.join(same_ending)}?" if same_ending else ""
    hint = hint or suggest(key, [*leaves, *known, "experiment"])
    return UserError(f"{key} is not a key that takes a value.{hint} `--cfg job` lists them.")
