"""From a command line to a configuration of plain values."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mammostyle.cli.overrides import check_choice, is_path, key_of, protect, quote, suggest
from mammostyle.errors import UserError

Config = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds conf/ inside the package, and a checkout holds it beside src/.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


@dataclass(frozen=True)
class Request:
    """What the user asked of a verb."""

    config: Config
    named: frozenset[str]
    """The keys and groups on the command line."""
    show_config: bool = False

    @classmethod
    def parse(cls, verb: str, arguments: Sequence[str], conf: Path | None = None) -> "Request":
        parser = argparse.ArgumentParser(f"mammostyle {verb}", add_help=False, allow_abbrev=False)
        parser.add_argument("overrides", nargs="*")
        parser.add_argument("--cfg", "-c", choices=["job"])
        parser.add_argument("--config-dir", "-cd", type=Path)
        flags = parser.parse_intermixed_args(arguments)
        overrides = [protect(override) for override in flags.overrides]
        search = (
            [f"hydra.searchpath=[{quote(str(flags.config_dir.resolve()))}]"]
            if flags.config_dir
            else []
        )
        with initialize_config_dir(str(conf or CONF), version_base="1.3"):
            config = _compose(verb, search, overrides)
        return cls(config, frozenset(map(key_of, overrides)), flags.cfg is not None)

    def yaml(self) -> str:
        return OmegaConf.to_yaml(self.config)


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every leaf, under its dotted key."""
    for name, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def assign(config: Config, key: str, value: object) -> None:
    *sections, leaf = key.split(".")
    for section in sections:
        config = config.setdefault(section, {})
    config[leaf] = value


def anchored(config: Config) -> Config:
    """A copy with absolute paths, which means the same from any folder."""
    copy = deepcopy(config)
    for key, value in flatten(config):
        if is_path(key) and value is not None:
            assign(copy, key, str(Path(str(value)).expanduser().absolute()))
    return copy


def _compose(verb: str, search: list[str], overrides: Sequence[str]) -> Config:
    def resolve(chosen: Sequence[str]) -> Config:
        composed = compose(verb, [*search, *chosen])
        return cast(Config, OmegaConf.to_container(composed, resolve=True))

    def options(group: str) -> list[str]:
        loader = GlobalHydra.instance().config_loader()
        return loader.get_group_options(group, config_name=verb, overrides=search)

    try:
        choices = [override for override in overrides if _is_choice(override, options)]
        known = resolve(choices)
        for override in overrides:
            # A new key of the user's own is harmless, but one in our sections would be ignored.
            is_own = override.startswith("+") and key_of(override).partition(".")[0] not in known
            if override not in choices and not is_own and ".where" not in key_of(override):
                _check_key(override, known, options("domain"))
        return resolve(overrides)
    except (HydraException, OmegaConfBaseException) as error:
        cause = f" {error.__cause__}" if error.__cause__ else ""
        lines = f"{error}{cause}".splitlines()
        raise UserError(f"Cannot apply {' '.join(overrides)}: {lines[0]}") from None


def _is_choice(override: str, options_of: Callable[[str], list[str]]) -> bool:
    """Whether `override` picks a file from a group, which must then exist."""
    key, value = key_of(override), override.partition("=")[2]
    options = options_of(key.partition("@")[0]) if "." not in key else []
    if key in ("domain", "encoder"):
        spelling = f"domain@source={value}" if key == "domain" else f"encoders=[{value}]"
        raise UserError(f"{override} is unknown. Did you mean {spelling}?")
    if options and (key, value) != ("experiment", "null"):
        check_choice(key, value, options)
    return bool(options)


def _check_key(override: str, known: Config, layouts: Sequence[str]) -> None:
    key, value = key_of(override), override.partition("=")[2]
    if key in ("source", "target", "translated") and key in known:
        spelling = f"domain@{key}={value}" if value in layouts else f"{key}.root={value}"
        raise UserError(f"{override} is unknown. Did you mean {spelling}?")
    leaves = [leaf for leaf, _ in flatten(known)]
    if key in leaves or (value.startswith("{") and any(x.startswith(f"{key}.") for x in leaves)):
        return
    same_ending = [leaf for leaf in leaves if leaf.endswith(f".{key.rpartition('.')[2]}")]
    hint = f" Did you mean {' or '.join(same_ending)}?" if same_ending else ""
    hint = hint or suggest(key, [*leaves, *known, "experiment"])
    raise UserError(f"{key} is not a key that takes a value.{hint} `--cfg job` lists them.")
