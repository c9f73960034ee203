"""A sweep's settings in order of their mean validation objective, and whether the best is sure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev, variance

from scipy.special import stdtr

from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.report.comparison.markup import Table

LEVEL = 0.05
_COLUMNS = (
    *("job", "objective", "ssim", "overrides", "failure"),
    *("task", "rank", "sd", "seeds", "p_value"),
)


@dataclass(frozen=True)
class Setting:
    """The jobs of a sweep that differ in their seed alone."""

    label: str
    """The overrides that tell it from the other settings of its task."""
    overrides: Sequence[str]
    """All those that would train it again."""
    jobs: Sequence[str]
    objectives: Sequence[float]
    """One for each seed that finished."""
    ssim: float | None = None
    failure: str = ""
    """Why seeds are lacking. The setting is then not ranked, since the rest could flatter it."""

    @property
    def name(self) -> str:
        """Its label, or else its first job."""
        return self.label or f"job {self.jobs[0]}"

    @property
    def mean(self) -> float | None:
        """The objective's mean over seeds; None after a failure."""
        return None if self.failure else fmean(self.objectives)

    @property
    def deviation(self) -> float | None:
        """The objective's standard deviation; None after a failure or with one seed."""
        return None if self.failure or len(self.objectives) < 2 else stdev(self.objectives)


def p_value(one: Setting, other: Setting) -> float | None:
    """The p-value of Welch's two-sided t test. None unless each has two seeds or more."""
    x, y = one.objectives, other.objectives
    if min(len(x), len(y)) < 2:
        return None
    difference = abs(fmean(x) - fmean(y))
    a, b = variance(x) / len(x), variance(y) / len(y)
    if a + b == 0:
        return float(difference == 0)
    freedom = (a + b) ** 2 / (a**2 / (len(x) - 1) + b**2 / (len(y) - 1))  # Welch–Satterthwaite
    return float(2 * stdtr(freedom, -difference / math.sqrt(a + b)))


@dataclass(frozen=True)
class Ranking:
    """The settings of one task, whose objectives are on one scale and of the same patients."""

    task: str
    """Empty if the sweep has no other."""
    settings: Sequence[Setting]
    phantom: bool = False

    @property
    def ranked(self) -> list[Setting]:
        """The settings without a failure, the best first."""
        complete = [setting for setting in self.settings if not setting.failure]
        return sorted(complete, key=lambda setting: fmean(setting.objectives))

    @property
    def title(self) -> str:
        """The table's title, with the task."""
        task = f": {self.task}" if self.task else ""
        return f"On validation patients{task}{' (phantoms)' if self.phantom else ''}"

    @property
    def scale(self) -> str:
        """How to read the objective."""
        if all(setting.ssim is None for setting in self.settings):
            return "Lower is better."  # A progressive GAN's is the sliced Wasserstein distance.
        return "Lower is better: 0.5 is no gain, and above 1 content is lost."

    def verdict(self) -> str:
        """Whether the first setting is known to be the best.

        It must differ from every other, since the third may vary more than the second. As all the
        tests must pass, they need no correction for their number.
        """
        if not self.ranked:
            return "No setting finished all its seeds, so none is ranked."
        best, *rest = self.ranked
        if not rest:
            return "No other setting finished all its seeds, so there is nothing to compare."
        chances = [(other, p_value(best, other)) for other in rest]
        known = [(other, p) for other, p in chances if p is not None]
        if close := [f"{other.name} (p = {p:.2g})" for other, p in known if p >= LEVEL]:
            more = f", nor from {len(close) - 1} more" if len(close) > 1 else ""
            return (
                f"The best, {best.name}, cannot be told from {close[0]}{more}, by Welch's t test "
                "over seeds. More seeds may tell them apart."
            )
        if len(known) < len(rest):
            return (
                "With one seed, whether the best is better than the next cannot be known. To find "
                "out, train each leading setting with --multirun seed=1,2,3 test=false "
                "output_dir=DIR/NAME, and then run: mammostyle compare runs=DIR"
            )
        return (
            f"The best, {best.name}, is ahead of every other ranked setting by more than seeds "
            f"vary (Welch's t test, p ≤ {max(p for _, p in known):.2g})."
        )

    def records(self) -> Iterator[dict[str, object]]:
        """A row of the CSV file for each setting, the best first."""
        ranked = self.ranked
        for rank, setting in self._placed():
            yield {
                "job": " ".join(setting.jobs),
                "objective": setting.mean,
                "ssim": setting.ssim if rank else None,
                "overrides": setting.label,
                "failure": setting.failure,
                "task": self.task,
                "rank": rank,
                "sd": setting.deviation,
                "seeds": len(setting.objectives),
                "p_value": p_value(ranked[0], setting) if rank and rank > 1 else None,
            }

    def table(self) -> Table:
        """A row for each setting."""
        rows = []
        for rank, setting in self._placed():
            spread = "" if setting.deviation is None else f" ± {setting.deviation:.4f}"
            objective = f"{setting.mean:.4f}{spread}" if rank else "not ranked"
            ssim = f"{setting.ssim:.3f}" if rank and setting.ssim is not None else ""
            seeds, jobs = str(len(setting.objectives)), " ".join(setting.jobs)
            rows.append([setting.label, objective, ssim, seeds, jobs])
        heading = ["Setting", "Validation objective", "Validation SSIM", "Seeds", "Jobs"]
        return Table(self.title, heading, rows)

    def notes(self) -> list[str]:
        """The scale, the failures and, with several settings, the verdict."""
        failures = [
            f"{each.name} is not ranked: {each.failure}" for each in self.settings if each.failure
        ]
        return [self.scale, *failures, *([self.verdict()] if len(self.settings) > 1 else [])]

    def _placed(self) -> list[tuple[int | None, Setting]]:
        unranked = [(None, setting) for setting in self.settings if setting.failure]
        return [*enumerate(self.ranked, 1), *unranked]


def write_rankings(rankings: Sequence[Ranking], path: Path) -> None:
    """Write every ranking to one CSV file."""
    write_csv(path, [record for ranking in rankings for record in ranking.records()], _COLUMNS)
