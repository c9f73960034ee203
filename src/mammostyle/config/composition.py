"""Composing a configuration with Hydra, which is left as it was found."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import cast

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.core.singleton import Singleton
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mammostyle.config.overrides import (
    DOMAINS,
    addable,
    check_choice,
    check_key,
    escape_hint,
    unescaped,
    with_column_names,
    with_literal_paths,
)
from mammostyle.config.plugins import plugin_configs
from mammostyle.errors import UserError
from mammostyle.settings import Config, key_of
from mammostyle.training.launcher import TIME
from mammostyle.workflows.outputs import load_config

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds conf/ inside the package, and a checkout holds it beside src/.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_SAVED = "mammostyle_saved"

Composed = tuple[Config, Config, str]
"""The job's configuration, the sweeper's in a multirun, and the pattern of `output_dir`."""


def compose_request(
    verb: str, overrides: Sequence[str], conf: Path, saved: Path | None, multirun: bool
) -> Composed:
    """Apply `overrides` to the verb's defaults, or to a run's `saved` configuration."""
    try:
        with (
            own_hydra(conf, overrides) as store,
            initialize_config_dir(str(conf), version_base="1.3"),
        ):
            if saved:
                store(_SAVED, with_literal_paths(load_config(saved)))
            return _compose(_SAVED if saved else verb, overrides, multirun, conf)
    except (HydraException, OmegaConfBaseException) as error:
        cause = f" {error.__cause__}" if error.__cause__ else ""
        reason = f"{error}{cause}".splitlines()[0]
        if "hydra/sweeper/optuna" in reason or "submitit" in reason:
            reason += ". Sweep plugins are an extra: pip install '.[sweep]'."
        reason = f"{reason.rstrip('.')}.{escape_hint(overrides)}"
        raise UserError(f"Cannot apply {unescaped(' '.join(overrides))}: {reason}") from None


@contextmanager
def own_hydra(conf: Path, overrides: Sequence[str]) -> Iterator[Callable[[str, Config], None]]:
    """Set aside the caller's Hydra, if any, and offer the plug-ins that `overrides` choose.

    It yields a function that offers one more config, under a path such as `model/cut`.
    """
    with ExitStack() as undo:
        for kind in (GlobalHydra, VersionBase):
            if kind in Singleton._instances:
                undo.callback(
                    Singleton._instances.__setitem__, kind, Singleton._instances.pop(kind)
                )
            undo.callback(Singleton._instances.pop, kind, None)
        configs = ConfigStore.instance()

        def store(path: str, node: Config) -> None:
            group, _, name = path.rpartition("/")
            package = "_global_" if group == "preset" else None
            if group and group not in configs.repo:
                undo.callback(configs.repo.pop, group)
            configs.store(name, node, group or None, package)
            undo.callback((configs.repo[group] if group else configs.repo).pop, f"{name}.yaml")

        for path, node in plugin_configs(_choices(overrides), conf).items():
            store(path, node)
        yield store


def _choices(overrides: Sequence[str]) -> list[tuple[str, str]]:
    """Each group with each option that the overrides pick from it."""
    groups = [each for each in overrides if re.match(r"(model|domain@\w+)=", each)]
    return [
        (key_of(value).partition("@")[0], value.partition("=")[2])
        for value in chain.from_iterable(map(_values, groups))
    ]


def _compose(name: str, overrides: Sequence[str], multirun: bool, conf: Path) -> Composed:
    search = [each for each in overrides if key_of(each) == "hydra.searchpath"]

    def resolve(chosen: Sequence[str]) -> Composed:
        composed = compose(name, [*search, *chosen], return_hydra_config=True)
        sweeper: Config = {}
        if multirun:
            sweeper = cast(Config, OmegaConf.to_container(composed.hydra.sweeper))
            sweeper["launcher"] = composed.hydra.launcher._target_
        job = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config = with_column_names(cast(Config, OmegaConf.to_container(job, resolve=True)))
        _check_model(config, composed.hydra.runtime.choices.get("model"), conf)
        written = str(cast(Config, OmegaConf.to_container(job)).get("output_dir"))
        job.output_dir = re.sub(r"\$\{now:[^}]*\}", TIME, written)
        return config, sweeper, str(job.output_dir)

    @cache  # Each lookup has Hydra parse the primary config again.
    def options(group: str) -> list[str]:
        loader = GlobalHydra.instance().config_loader()
        return loader.get_group_options(group, config_name=name, overrides=search)

    # What follows takes twice as long as composing, so it is spared where Hydra can judge alone.
    if not multirun and not any(map(_may_pass_wrongly, overrides)):
        with suppress(HydraException, OmegaConfBaseException):
            return resolve([each for each in overrides if each not in search])
    swept = [_values(each) if multirun else [each] for each in overrides if each not in search]
    for each in chain.from_iterable(swept):
        _is_choice(each, options)
    first = [values[0] for values in swept]
    choices = [override for override in first if _is_choice(override, options)]
    known, *_ = resolve(choices)
    own = set()
    for override in first:
        key = key_of(override)
        section = key.partition(".")[0]
        if override.startswith("+") and section not in known and override not in choices:
            own.add(section)  # Of use in interpolations. One in our sections would be ignored.
        elif not (override in choices or (multirun and section == "hydra")):
            check_key(override, known, options("domain"))
    config, sweeper, pattern = resolve(first)
    return {key: value for key, value in config.items() if key not in own}, sweeper, pattern


def _may_pass_wrongly(override: str) -> bool:
    """Whether Hydra would add this key, or replace a whole section, without complaint."""
    key = key_of(override)
    is_added = override.startswith("+") and addable(key) == key
    return (
        is_added
        or key in (*DOMAINS, "domain", "encoder")
        or bool(re.fullmatch(r"\w+=null", override))
    )


def _check_model(config: Config, chosen: str | None, conf: Path) -> None:
    """A name alone would give one method the values of another."""
    if chosen and (conf / "model" / f"{chosen}.yaml").exists():
        file = cast(
            Config, OmegaConf.to_container(OmegaConf.load(conf / "model" / f"{chosen}.yaml"))
        )
        if (name := config["model"]["name"]) != (file.get("model", file).get("name") or name):
            raise UserError(
                f"model.name is {name}, but the other keys are those of model={chosen}. Choose it "
                f"with model={name}, or in a file with `defaults: [override /model: {name}]`."
            )


def _values(override: str) -> list[str]:
    """One override for each value of a sweep; an interval stands for its lower end."""
    parsed = OverridesParser.create().parse_override(override)
    key = override.partition("=")[0]
    if parsed.is_interval_sweep():
        return [f"{key}={cast(IntervalSweep, parsed.value()).start}"]
    if parsed.is_discrete_sweep():
        return [f"{key}={value}" for value in parsed.sweep_string_iterator()]
    return [override]


def _is_choice(override: str, options_of: Callable[[str], list[str]]) -> bool:
    """Whether `override` picks a file from a group, which must then exist."""
    key, value = key_of(override), override.partition("=")[2]
    options = options_of(key.partition("@")[0]) if "." not in key else []
    if key in ("domain", "encoder"):
        spelling = f"domain@source={value}" if key == "domain" else f"encoders=[{value}]"
        raise UserError(f"{override} is unknown. Did you mean {spelling}?")
    if options:
        check_choice(key, value, options)
    return bool(options)
