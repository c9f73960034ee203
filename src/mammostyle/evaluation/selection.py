"""One number by which to choose among checkpoints."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from mammostyle.evaluation.scorecard import Arms
from mammostyle.evaluation.style import distance_names


@dataclass(frozen=True)
class Selection:
    """The `selection` keys."""

    encoder: str | None = None
    """None is the first of `encoders`."""
    min_ssim: Annotated[float, Field(ge=-1, le=1)] = 0.5
    checkpoint: Literal["best", "last"] = "best"
    """Which one is scored on the test patients."""
    images: Annotated[int, Field(ge=2, le=16_384)] | None = None
    """A progressive GAN's samples in each validation, and the most real images that it scores."""

    @property
    def distance(self) -> str:
        """The name of the score that decides."""
        assert self.encoder, "a run settles its encoder before it validates"
        return distance_names(self.encoder)[0]

    def objective(self, arms: Arms, *, faulty: bool = False) -> float:
        """Lower is better: 0 is the target's style, 0.5 is no gain, and above 1 content is lost.

        Style counts only if SSIM reaches `min_ssim`, since a model that paints target-like tissue
        and ignores its input would otherwise win. A `faulty` one, which shifts or inverts, gets 1
        more, and so loses to any that keeps its content.
        """
        distance = self.distance
        similarity = arms["translated"]["ssim"].value
        after, before = (arms[arm][distance].value for arm in ("translated", "untranslated"))
        if similarity is None or after is None or before is None:
            return float("inf")
        if similarity < self.min_ssim:
            return faulty + 1 + self.min_ssim - similarity
        return faulty + (after / (after + before) if after else 0.0)
