"""One number by which to choose among checkpoints."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from mammostyle.evaluation.findings import Check
from mammostyle.evaluation.scorecard import Arms
from mammostyle.evaluation.style import distance_names
from mammostyle.evaluation.verdict import Thresholds, judge_fidelity


@dataclass(frozen=True)
class Selection:
    """The `selection` keys."""

    encoder: str | None = None
    """None is the first of `encoders`."""
    min_ssim: Annotated[float, Field(ge=-1, le=1)] = 0.5
    by_verdict: bool = True
    """Rank first by whether content, lesions and shift hold."""
    checkpoint: Literal["best", "last"] = "best"
    """Which one is scored on the test patients."""
    images: Annotated[int, Field(ge=2, le=16_384)] | None = None
    """A progressive GAN's samples in each validation, and the most real images that it scores."""

    @property
    def distance(self) -> str:
        """The name of the score that decides."""
        assert self.encoder, "a run settles its encoder before it validates"
        return distance_names(self.encoder)[0]

    def objective(self, arms: Arms, limits: Thresholds, *, faulty: bool = False) -> float:
        """Lower is better: 0 is the target's style, 0.5 is no gain, and above 1 content is lost.

        Style counts only if content, lesions and shift hold, since a model that paints target-like
        tissue would otherwise win. The others rank by how far they miss. A `faulty` one, which
        shifts or inverts, gets 1 more.
        """
        similarity = arms["translated"]["ssim"].value
        after, before = (arms[arm][self.distance].value for arm in ("translated", "untranslated"))
        if similarity is None or after is None or before is None:
            return float("inf")
        miss = max(0.0, self.min_ssim - similarity)
        if self.by_verdict:
            miss += sum(map(_miss, missed_checks(arms, limits)))
        if miss:
            # Below 2, so that a sound model comes before one that no verb would take.
            return faulty + 1 + (miss / (1 + miss) if self.by_verdict else miss)
        return faulty + (after / (after + before) if after else 0.0)


def missed_checks(arms: Arms, limits: Thresholds) -> list[Check]:
    """The checks of content, lesions and shift that a validation's values miss."""
    findings = judge_fidelity(arms["translated"], {}, limits, people=0).values()
    return [check for each in findings for check in each.checks if check.outcome == "fail"]


def _miss(check: Check) -> float:
    """By how much, as a share of the threshold."""
    return abs((check.score.value or 0) - check.threshold) / (abs(check.threshold) or 1)
