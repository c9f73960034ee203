"""The `metrics` keys."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from mammostyle.metrics.fid import Precision
from mammostyle.metrics.registration import Resampling
from mammostyle.registry import METRICS


@dataclass(frozen=True)
class KernelSettings:
    """The number and size of KID's random subsets."""

    subsets: PositiveInt = 50
    subset_size: Annotated[int, Field(ge=2)] = 100


@dataclass(frozen=True)
class RegistrationSettings:
    """How a translation is registered to its source, and the pixels cropped from its edges."""

    resampling: Resampling = "fourier"
    crop: NonNegativeInt = 5


@dataclass(frozen=True)
class MetricSettings:
    """Which scores are computed, and how."""

    batch_size: PositiveInt = 16
    normalise_outputs: bool = False
    """Stretch each translation to [0, 1] first, as the paper does. It hides brightness errors."""
    ssim_window: Literal["uniform", "gaussian"] = "uniform"
    dists: bool = False
    dists_weights: Path | None = None
    registration: RegistrationSettings = field(default_factory=RegistrationSettings)
    fid_precision: Precision = "float64"
    kid: KernelSettings = field(default_factory=KernelSettings)
    side_studies: bool = False
    extra: list[str] = field(default_factory=list)
    """Registered content scores to add."""

    def __post_init__(self) -> None:
        for name in self.extra:
            METRICS[name]  # Raises if there is none of that name.
