"""A finished run or evaluation, read from its folder."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
from rich.console import RenderableType

from mammostyle.checkpoints.loading import checkpoint_file
from mammostyle.errors import UserError
from mammostyle.evaluation.findings import Finding, Outcome, worst
from mammostyle.evaluation.results import Results
from mammostyle.report.summary import summary
from mammostyle.workflows.results import Result


@dataclass(frozen=True)
class Verdict:
    """Whether a translation can be trusted, with a finding for each topic."""

    findings: Mapping[str, Finding]

    @property
    def outcome(self) -> Outcome:
        """The worst of the findings: "fail", "inconclusive" or "pass"."""
        return worst(each.outcome for each in self.findings.values())

    def __repr__(self) -> str:
        lines = (f"  {topic}: {f.outcome}. {f.summary}" for topic, f in self.findings.items())
        return "\n".join([f"Verdict: {self.outcome}", *lines])


@dataclass(frozen=True)
class Run(Result):
    """What `train` and `evaluate` leave in their folder."""

    @property
    def is_scored(self) -> bool:
        """False for a run with `test=false`, which has a checkpoint and no scores."""
        return (self.folder / "scores.json").exists()

    @cached_property
    def results(self) -> Results:
        """Everything that was saved."""
        if not self.is_scored:
            raise UserError(
                f"{self.folder} has no test scores: it is unfinished, or ran with test=false. "
                "`evaluate` scores its checkpoint."
            )
        return Results.load(self.folder)

    @property
    def scores(self) -> pd.DataFrame:
        """The columns are arm, score, value, and the 95% interval's low and high."""
        rows = [
            {"arm": arm, "score": name, **asdict(score)}
            for arm, scores in self.results.scorecard.arms.items()
            for name, score in scores.items()
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(("value", "low", "high"), float))

    @property
    def per_image(self) -> pd.DataFrame:
        """A row for each translated test image or patch."""
        return self.results.per_image

    @property
    def verdict(self) -> Verdict:
        """The overall outcome, and the findings behind it."""
        return Verdict(self.results.analysis.verdict)

    @property
    def report(self) -> Path:
        """The page that presents these results."""
        return self.folder / "report.html"

    @property
    def checkpoint(self) -> Path:
        """The one that the run selected."""
        return checkpoint_file(self.folder)

    def __str__(self) -> str:
        if not self.is_scored:
            return self.footer()
        phantom = "PHANTOM RESULTS\n" * self.results.scorecard.settings["phantom"]
        return f"{phantom}{self.verdict}{self.footer()}"

    def tables(self) -> Iterable[RenderableType]:
        return summary(self.results) if self.is_scored else ()

    def footer(self) -> str:
        subject = "Results and report.html are" if self.is_scored else "The run is"
        return f"\n{subject} in {self.folder}"

    def _table(self) -> pd.DataFrame | None:
        if not self.is_scored:
            return None
        wide = self.scores.pivot_table("value", "score", "arm", sort=False)
        return wide.rename_axis(columns=None).reset_index()


def load_run(folder: str | Path | Result) -> Run:
    """The run or evaluation that was written to `folder`."""
    run = Run(Path(folder).expanduser().absolute())
    if not (run.is_scored or (run.folder / "checkpoints").is_dir()):
        raise UserError(f"{run.folder} holds no run. Give the output_dir of `train` or `evaluate`.")
    return run
