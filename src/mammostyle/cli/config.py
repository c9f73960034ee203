"""From a command line to a configuration of plain values."""

import argparse
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from mammostyle.checkpoints.migration import upgraded
from mammostyle.cli.overrides import check_choice, is_path, key_of, protect, quote, suggest
from mammostyle.errors import UserError
from mammostyle.training.launcher import TIME, lasting_folder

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
    overrides: Sequence[str] = ()
    """As Hydra should get them."""
    conf: Path = CONF
    sweeper: Config = field(default_factory=dict)
    """Hydra's sweeper, if this is a multirun. `config` is then that of its first job."""
    arguments: Sequence[str] = ()
    """The verb and its arguments, as they were typed."""
    saved: bool = False
    """Whether the configuration came from a run's file."""
    folder_pattern: str = ""
    """`output_dir` with `TIME` wherever the time of day stands in it."""

    @classmethod
    def parse(cls, verb: str, arguments: Sequence[str], conf: Path | None = None) -> "Request":
        parser = argparse.ArgumentParser(f"mammostyle {verb}", add_help=False, allow_abbrev=False)
        parser.add_argument("overrides", nargs="*")
        parser.add_argument("--cfg", "-c", choices=["job"])
        parser.add_argument("--config-dir", "-cd", type=Path)
        parser.set_defaults(multirun=False, saved=None)
        if verb == "train":
            parser.add_argument("--multirun", "-m", action="store_true")
            parser.add_argument("--from", dest="saved", type=Path)
        flags = parser.parse_intermixed_args(arguments)
        named = frozenset(map(key_of, flags.overrides))
        multirun = flags.multirun or "sweep" in named
        if multirun and (flags.saved or verb != "train"):
            raise UserError("Only `train` sweeps, and it does so from overrides, not with --from.")
        overrides = [protect(override, sweeping=multirun) for override in flags.overrides]
        if flags.config_dir:
            overrides.insert(0, f"hydra.searchpath=[{quote(str(flags.config_dir.resolve()))}]")
        with initialize_config_dir(str(conf or CONF), version_base="1.3"):
            name = _remember(flags.saved) if flags.saved else verb
            config, sweeper, pattern = _compose(name, overrides, multirun)
        return cls(
            *(config, named, flags.cfg is not None, overrides, conf or CONF, sweeper),
            *((verb, *arguments), flags.saved is not None, pattern),
        )

    @property
    def stated(self) -> frozenset[str]:
        """The keys whose values the user gave, on the command line or in a file."""
        return frozenset(dict(flatten(self.config))) if self.saved else self.named

    def lasting_folder(self) -> Path:
        """`output_dir`, which a job that is requeued or restarted finds again."""
        folder = lasting_folder(self.folder_pattern, self.arguments) or self.config["output_dir"]
        return Path(folder).expanduser().absolute()

    def command(self, output_dir: Path) -> str:
        """This request again, with its folder named."""
        others = [each for each in self.arguments if key_of(each) != "output_dir"]
        return command(*others, f"output_dir={output_dir}")

    def yaml(self) -> str:
        return OmegaConf.to_yaml(self.config)


def command(*arguments: str) -> str:
    """A line to paste into a shell, also one in which this environment is not activated."""
    program = ["mammostyle"] if shutil.which("mammostyle") else [sys.executable, "-m", "mammostyle"]
    return shlex.join([*program, *arguments])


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


def _remember(saved: Path) -> str:
    """Offer a run's `config.yaml` to Hydra as a primary config, and return its name."""
    try:
        stored = OmegaConf.to_container(OmegaConf.load(saved))
        ConfigStore.instance().store("saved", upgraded(cast(Config, stored)))
    except (YAMLError, UnicodeDecodeError, AttributeError):
        raise UserError(f"--from {saved} is not YAML. Give a run's config.yaml.") from None
    return "saved"


def _compose(name: str, overrides: Sequence[str], multirun: bool) -> tuple[Config, Config, str]:
    """The job's configuration, the sweeper's in a multirun, and the pattern of `output_dir`."""
    search = [each for each in overrides if key_of(each) == "hydra.searchpath"]

    def resolve(chosen: Sequence[str]) -> tuple[Config, Config, str]:
        composed = compose(name, [*search, *chosen], return_hydra_config=True)
        sweeper = OmegaConf.to_container(composed.hydra.sweeper) if multirun else {}
        job = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config = cast(Config, OmegaConf.to_container(job, resolve=True))
        written = str(cast(Config, OmegaConf.to_container(job)).get("output_dir"))
        job.output_dir = re.sub(r"\$\{now:[^}]*\}", TIME, written)
        return config, cast(Config, sweeper), str(job.output_dir)

    @cache  # Each lookup has Hydra parse the primary config again.
    def options(group: str) -> list[str]:
        loader = GlobalHydra.instance().config_loader()
        return loader.get_group_options(group, config_name=name, overrides=search)

    try:
        swept = [_values(each) if multirun else [each] for each in overrides if each not in search]
        for each in chain.from_iterable(swept):
            _is_choice(each, options)
        first = [values[0] for values in swept]
        choices = [override for override in first if _is_choice(override, options)]
        known, *_ = resolve(choices)
        for override in first:
            key = key_of(override)
            # A new key of the user's own is harmless, but one in our sections would be ignored.
            is_own = override.startswith("+") and key.partition(".")[0] not in known
            is_hydras = multirun and key.startswith("hydra.")
            if not (override in choices or is_own or is_hydras or ".where" in key):
                _check_key(override, known, options("domain"))
        return resolve(first)
    except (HydraException, OmegaConfBaseException) as error:
        cause = f" {error.__cause__}" if error.__cause__ else ""
        reason = f"{error}{cause}".splitlines()[0]
        if "hydra/sweeper/optuna" in reason or "submitit" in reason:
            reason += ". Sweep plugins are an extra: pip install '.[sweep]'."
        raise UserError(f"Cannot apply {' '.join(overrides)}: {reason}") from None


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


def _check_key(override: str, known: Config, layouts: Sequence[str]) -> None:
    key, value = key_of(override), override.partition("=")[2]
    if (
        key in ("source", "target", "translated", "real", "synthetic", "trained_on")
        and key in known
    ):
        spelling = f"domain@{key}={value}" if value in layouts else f"{key}.root={value}"
        raise UserError(f"{override} is unknown. Did you mean {spelling}?")
    leaves = [leaf for leaf, _ in flatten(known)]
    if key in leaves or (value.startswith("{") and any(x.startswith(f"{key}.") for x in leaves)):
        return
    same_ending = [leaf for leaf in leaves if leaf.endswith(f".{key.rpartition('.')[2]}")]
    hint = f" Did you mean {' or '.join(same_ending)}?" if same_ending else ""
    hint = hint or suggest(key, [*leaves, *known, "experiment"])
    raise UserError(f"{key} is not a key that takes a value.{hint} `--cfg job` lists them.")
