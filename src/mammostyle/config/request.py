"""What the user asked of a verb, as a configuration of plain values."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from omegaconf import OmegaConf

from mammostyle.config.composition import CONF, compose_request
from mammostyle.config.overrides import protect, quote, unescaped
from mammostyle.errors import UserError
from mammostyle.settings import Config, flatten, home_expanded, key_of
from mammostyle.training.launcher import lasting_folder
from mammostyle.workflows.outputs import command


@dataclass(frozen=True)
class Request:
    """A verb with its composed, but not yet validated, configuration."""

    verb: str
    config: Config
    overrides: Sequence[str]
    """As Hydra should get them."""
    arguments: Sequence[str]
    """As they were typed."""
    folder_pattern: str
    """`output_dir` with `TIME` wherever the time of day stands in it."""
    conf: Path = CONF
    sweeper: Config = field(default_factory=dict)
    """In a multirun, Hydra's sweeper and its `launcher`'s class. `config` is the first job's."""
    saved: Path | None = None
    """The run's file that the configuration came from, if any."""
    show_config: bool = False

    @classmethod
    def parse(cls, verb: str, arguments: Sequence[str], conf: Path | None = None) -> "Request":
        """From a command line. `conf` replaces the folder of configs that we ship."""
        parser = argparse.ArgumentParser(f"mammostyle {verb}", add_help=False, allow_abbrev=False)
        parser.add_argument("overrides", nargs="*")
        parser.add_argument("--cfg", "-c", choices=["job"])
        parser.add_argument("--config-dir", "-cd", type=Path)
        parser.set_defaults(multirun=False, saved=None)
        if verb == "train":
            parser.add_argument("--multirun", "-m", action="store_true")
        if verb in ("train", "doctor"):
            parser.add_argument("--from", dest="saved", type=Path)
        flags = parser.parse_intermixed_args(arguments)

        if verb == "report":  # `report RUN` is short for `report run=RUN`.
            flags.overrides = [
                each if "=" in each and not Path(each).is_dir() else f"run={each}"
                for each in flags.overrides
            ]
        multirun = flags.multirun or "sweep" in map(key_of, flags.overrides)
        if multirun and (flags.saved or verb != "train"):
            raise UserError("Only `train` sweeps, and it does so from overrides, not with --from.")
        overrides = [protect(override, sweeping=multirun) for override in flags.overrides]
        if flags.config_dir:
            overrides.insert(0, f"hydra.searchpath=[{quote(str(flags.config_dir.resolve()))}]")
        conf, shown = conf or CONF, flags.cfg is not None
        config, sweeper, pattern = compose_request(verb, overrides, conf, flags.saved, multirun)
        return cls(verb, config, overrides, arguments, pattern, conf, sweeper, flags.saved, shown)

    @classmethod
    def of(cls, verb: str, overrides: Sequence[str]) -> "Request":
        """From overrides that are already in Hydra's grammar."""
        config, _, pattern = compose_request(verb, overrides, CONF, None, multirun=False)
        return cls(verb, config, overrides, overrides, pattern)

    @property
    def named(self) -> frozenset[str]:
        """The keys and groups among the overrides."""
        return frozenset(unescaped(key_of(each)) for each in self.overrides) - {"hydra.searchpath"}

    @property
    def stated(self) -> frozenset[str]:
        """The keys whose values the user gave, as overrides or in a file."""
        return frozenset(dict(flatten(self.config))) if self.saved else self.named

    def lasting_folder(self) -> Path:
        """`output_dir`, which a job that is requeued or restarted finds again."""
        folder = lasting_folder(self.folder_pattern, self.arguments) or self.config["output_dir"]
        return home_expanded(folder).absolute()

    def command(self, output_dir: Path) -> str:
        """This request again, with its folder named."""
        others = [each for each in self.arguments if key_of(each) != "output_dir"]
        return command(self.verb, *others, f"output_dir={output_dir}")

    def yaml(self) -> str:
        """What `--cfg job` prints."""
        return OmegaConf.to_yaml(self.config)
