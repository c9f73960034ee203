"""One number by which to choose among checkpoints."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from mammostyle.evaluation.scorecard import Arms
from mammostyle.evaluation.style import distance_names


@dataclass(frozen=True)
class Selection:
    encoder: str
    min_ssim: Annotated[float, Field(ge=-1, le=1)] = 0.5
    checkpoint: Literal["best", "last"] = "best"
    """Which one is scored on the test people."""

    def objective(self, arms: Arms, *, faulty: bool = False) -> float:
        """Lower is better: 0 is the target's style, 0.5 is no gain, and above 1 content is lost.

        Style counts only above the floor on content, since a model that paints target-like tissue
        and ignores its input would otherwise win. A `faulty` one, which shifts or inverts, gets 1
        more, and so loses to any that keeps its content.
        """
        distance, _ = distance_names(self.encoder)
        similarity = arms["translated"]["ssim"].value
        after, before = (arms[arm][distance].value for arm in ("translated", "untranslated"))
        if similarity is None or after is None or before is None:
            return float("inf")
        if similarity < self.min_ssim:
            return faulty + 1 + self.min_ssim - similarity
        return faulty + (after / (after + before) if after else 0.0)
