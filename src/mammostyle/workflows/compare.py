"""`compare`"""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mammostyle.errors import UserError
from mammostyle.report.comparison.grouping import group_runs
from mammostyle.report.comparison.page import write_standings
from mammostyle.report.comparison.runs import find_runs
from mammostyle.report.comparison.standings import Standings
from mammostyle.report.comparison.writing import write_comparison
from mammostyle.report.saved_settings import printable
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.ranking import Job, rank_jobs
from mammostyle.workflows.report import saved_origin
from mammostyle.workflows.results import Result, text_table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CompareSettings:
    """The keys of `compare`."""

    runs: Path | None
    output_dir: Path


@dataclass(frozen=True)
class Comparison(Result):
    """The scores of many runs. As text, it is the tables in Markdown."""

    @property
    def report(self) -> Path:
        """The page that ranks the models, and recommends one."""
        return self.folder / "comparison.html"

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each task, arm, model and score, with the mean and `sd` over seeds."""
        return text_table(self.folder / "comparison.csv", ("group", "mean", "sd", "seeds", "paper"))

    @property
    def validation(self) -> pd.DataFrame:
        """A row for each setting of the sweeps that have no test scores; empty without any."""
        file, numbers = (
            self.folder / "validation.csv",
            ("objective", "ssim", "rank", "sd", "seeds", "p_value"),
        )
        return text_table(file, numbers) if file.exists() else pd.DataFrame()


@claiming("compare")
def compare(settings: CompareSettings) -> Comparison:
    """Set the scores of all runs below a folder side by side."""
    root = settings.runs
    if root is None:
        raise UserError("runs is missing. Give runs=DIR, a folder that holds finished runs.")
    if not root.is_dir():
        raise UserError(f"runs={root} is not a folder. Name one that holds finished runs.")
    runs, jobs = find_runs(root), Job.load_all(root)
    # The tables of test scores cannot show a search, a failed seed or a progressive GAN.
    scored = {each.folder for each in runs}
    sweeps = {job.sweep for job in jobs if job.name not in scored}
    rankings = rank_jobs([job for job in jobs if job.sweep in sweeps], root)
    if not runs and not rankings:
        raise UserError(
            f"runs={root} holds no scores.json of a translator, and no finished job of a "
            "sweep. Name a folder of finished runs."
        )
    comparisons = group_runs(runs)
    text = write_comparison(comparisons, settings.output_dir, rankings)
    tasks = [
        Standings.of(each, task, lambda run: saved_origin(run.card, run.path))
        for each in comparisons
        for task in each.tasks
    ]
    write_standings(tasks, rankings, settings.output_dir / "comparison.html")
    for each in tasks:
        log.info("%s: %s", printable(each.task), printable(each.answer.sentence))
    log.info("comparison.html, the tables and the plots are in %s", settings.output_dir)
    return Comparison(settings.output_dir, text.splitlines())
