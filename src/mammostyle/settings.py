"""Between plain values, as configs and checkpoints hold them, and checked settings."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from copy import deepcopy
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from mammostyle.errors import UserError

T = TypeVar("T")
Config = dict[str, Any]
Fraction = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

_PATH_KEYS = (
    "run",
    "*_dir",
    "survey_file",
    "phantoms.dir",
    "checkpoint",
    "*.root",
    "*weights",
    "runs",
)


def parse(kind: type[T], values: Mapping[str, object], key: str = "") -> T:
    """Build the dataclass `kind` from those `values` that are its fields.

    `key` is where the values stand in the configuration, for the error message.
    """
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, [key, *fault['loc']])).lstrip('.')}"
            f"{'' if fault['type'] == 'missing' else '=' + repr(fault['input'])}: {fault['msg']}."
            for fault in error.errors()[:10]
        ]
        raise UserError("\n".join(faults)) from None


def plain(settings: Any) -> Any:
    """The inverse of `parse`. An object with a `plain` method spells itself."""
    if hasattr(settings, "plain"):
        return settings.plain()
    if is_dataclass(settings):
        return {each.name: plain(getattr(settings, each.name)) for each in fields(settings)}
    if isinstance(settings, Mapping):
        return {name: plain(value) for name, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [plain(each) for each in settings]
    return str(settings) if isinstance(settings, Path) else settings


def narrowed(settings: object, kind: type[T], **changes: object) -> T:
    """The dataclass `kind`, from those fields of `settings` that it has too."""
    shared = {each.name: getattr(settings, each.name) for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**shared | changes)


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every leaf, under its dotted key."""
    for name, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def assign(config: Config, key: str, value: object) -> None:
    """Set the dotted `key`."""
    *sections, leaf = key.split(".")
    for section in sections:
        config = config.setdefault(section, {})
    config[leaf] = value


def is_within(key: str, sections: Iterable[str]) -> bool:
    """Whether the dotted `key` is one of `sections`, or lies below one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def overlaid(config: Config, stored: Mapping[str, Any], named: Set[str]) -> Config:
    """A copy of `config` with the `stored` values, but for the keys that are `named`."""
    result = deepcopy(config)
    for key, value in flatten(deepcopy(stored)):
        # An empty `where` would wipe the filters that the user adds.
        if not (is_within(key, named) or any(is_within(name, [key]) for name in named)):
            assign(result, key, value)
    return result


def is_path(key: str) -> bool:
    """Whether the dotted `key` names a file or a folder."""
    return ".where." not in key and any(fnmatch(key, pattern) for pattern in _PATH_KEYS)


def home_expanded(path: str | Path) -> Path:
    """With `~` replaced as a shell does it: `~a` stays a folder's name if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises then)


def key_of(override: str) -> str:
    """The key of `key=value`."""
    return override.partition("=")[0].lstrip("+~")


def suggest(word: str, choices: Collection[str], prefix: str = "") -> str:
    """A question that offers the nearest of `choices`, if any is near."""
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""


def as_overrides(values: Mapping[str, Any]) -> list[str]:
    """Dotted keys and their values, as a user would type them."""

    def typed(value: Any, *, listed: bool = False) -> str:
        if isinstance(value, list):
            return f"[{','.join(typed(each, listed=True) for each in value)}]"
        is_bare = isinstance(value, str) and not (listed and "," in value)
        return str(value) if is_bare else json.dumps(value, ensure_ascii=False)

    return [f"{key}={typed(value)}" for key, value in values.items()]
