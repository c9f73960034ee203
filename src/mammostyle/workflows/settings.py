"""The settings of a run. Every verb that takes a checkpoint adds its own keys to them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt

from mammostyle.errors import UserError
from mammostyle.evaluation.selection import Selection
from mammostyle.evaluation.sets.verdict import SetSettings
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.models import model_type
from mammostyle.patches.datamodule import Loading
from mammostyle.patches.draw import Sampling
from mammostyle.settings import Config, Seed, parse, plain
from mammostyle.training.hardware import Hardware
from mammostyle.training.loggers import Dashboard
from mammostyle.training.trainer import Schedule
from mammostyle.translator import Direction
from mammostyle.workflows.inputs import Inputs


@dataclass(frozen=True)
class Method:
    """The `model` keys: a registered name, and an instance of that method's `settings_type`."""

    name: str
    settings: Any

    @classmethod
    def of(cls, keys: object) -> "Method":
        if not (isinstance(keys, dict) and "name" in keys):
            raise UserError(f"model is {keys!r}. Choose one with model=NAME.")
        return cls(keys["name"], parse(model_type(keys["name"]).settings_type, keys, "model"))

    def plain(self) -> Config:
        return {"name": self.name, **plain(self.settings)}


@dataclass(frozen=True)
class DataSettings(Loading, Sampling):
    """The `data` keys."""


@dataclass(frozen=True)
class TrainerSettings(Schedule, Hardware):
    """The `trainer` keys."""


@dataclass(frozen=True)
class EncoderSettings:
    """The keys under `encoder.NAME`. None is the encoder's own default."""

    weights: Path | None = None
    size: PositiveInt | None = None
    factory: str | None = None


@dataclass(frozen=True)
class ReportSettings:
    """The `report` keys."""

    shareable: bool = False


@dataclass(frozen=True, kw_only=True)
class RunSettings(Inputs):
    """The keys of `train`."""

    task: str | None = None
    experiment: str | None = None
    seed: Seed
    test: bool
    prune: bool = True
    data: DataSettings
    model: Annotated[Method, BeforeValidator(Method.of)]
    trainer: TrainerSettings
    selection: Selection
    encoders: list[str]
    encoder: dict[str, EncoderSettings]
    metrics: MetricSettings
    verdict: Thresholds
    sets: SetSettings = field(default_factory=SetSettings)
    report: ReportSettings
    logger: Dashboard


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings(RunSettings):
    """A checkpoint, with the settings of its run but for those that the user names."""

    checkpoint: Path
    direction: Direction = "forward"
