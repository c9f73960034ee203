"""The keys under `downstream`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from mammostyle.errors import UserError
from mammostyle.settings import Seed

Task = Literal["lesion", "label"]
_Labels = list[str | bool | int | float]


@dataclass(frozen=True)
class Schedule:
    """How a classifier is fine-tuned."""

    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    steps: int = 1000
    batch_size: int = 32
    lr: float = 5e-4


@dataclass(frozen=True)
class DownstreamSettings:
    """The task, the classifier and its training. None is the method's own default."""

    task: Literal["auto"] | Task
    positive: _Labels
    negative: _Labels
    ignore: _Labels
    method: Literal["auto", "probe", "finetune"]
    classifier: str
    pretrained: bool
    weights: Path | None
    size: Annotated[int, Field(ge=8, le=4096)] | None
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=100)] | None
    steps: Annotated[int, Field(ge=1, le=10_000_000)] | None
    batch_size: Annotated[int, Field(ge=2, le=4096, multiple_of=2)] | None
    lr: Annotated[float, Field(gt=0, le=1)] | None
    share: Annotated[float, Field(gt=0, le=1)]
    variants: Annotated[int, Field(ge=1, le=100)] | None
    context: Annotated[float, Field(ge=1, le=10)] | None
    per_image: Annotated[int, Field(ge=2, le=10_000, multiple_of=2)]
    max_patches: Annotated[int, Field(ge=2, le=1_000_000)]
    threshold: FiniteFloat | None

    def __post_init__(self) -> None:
        if self.seeds and len(set(self.seeds)) < len(self.seeds):
            raise UserError(f"downstream.seeds={self.seeds} repeats a seed. Give each once.")
        if self.weights and not self.pretrained:
            raise UserError(
                f"downstream.weights={self.weights} contradicts downstream.pretrained=false. "
                "Omit one."
            )
        if self.max_patches < self.per_image:
            raise UserError(
                f"downstream.max_patches={self.max_patches} has no room for one image. Raise it "
                f"above downstream.per_image={self.per_image}."
            )
        if self.method == "probe" and (given := self._tuning_keys):
            raise UserError(
                f"downstream.{given[0]} is for fine-tuning, and downstream.method=probe trains no "
                "network. Omit one."
            )

    @property
    def schedule(self) -> Schedule | None:
        """That of fine-tuning, or None for a linear head on the frozen network."""
        given = {key: getattr(self, key) for key in self._tuning_keys}
        if self.method == "finetune" or (self.method == "auto" and (given or not self.pretrained)):
            return Schedule(**given)
        return None

    @property
    def _tuning_keys(self) -> list[str]:
        return [each.name for each in fields(Schedule) if getattr(self, each.name) is not None]
