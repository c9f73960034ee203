"""The keys under `downstream`, which docs/downstream.md describes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mammostyle.errors import UserError
from mammostyle.settings import Seed

Task = Literal["lesion", "label"]
_Labels = list[str | bool | int | float]


@dataclass(frozen=True)
class DownstreamSettings:
    """The task, the classifier and its training."""

    task: Literal["auto"] | Task
    positive: _Labels
    negative: _Labels
    ignore: _Labels
    classifier: str
    pretrained: bool
    weights: Path | None
    size: Annotated[int, Field(ge=8, le=4096)] | None
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=100)]
    steps: Annotated[int, Field(ge=1, le=10_000_000)]
    batch_size: Annotated[int, Field(ge=2, le=4096, multiple_of=2)]
    lr: Annotated[float, Field(gt=0, le=1)]
    share: Annotated[float, Field(gt=0, le=1)]
    variants: Annotated[int, Field(ge=1, le=100)]
    per_image: Annotated[int, Field(ge=2, le=10_000, multiple_of=2)]
    max_patches: Annotated[int, Field(ge=2, le=1_000_000)]

    def __post_init__(self) -> None:
        if len(set(self.seeds)) < len(self.seeds):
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
