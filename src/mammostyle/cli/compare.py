"""`mammostyle compare`"""

import logging
from dataclasses import dataclass
from pathlib import Path

from mammostyle.cli.config import Request
from mammostyle.cli.outputs import check_unused
from mammostyle.cli.ranking import Job, rank_jobs
from mammostyle.errors import UserError
from mammostyle.report.comparison.grouping import group_runs
from mammostyle.report.comparison.runs import find_runs
from mammostyle.report.comparison.writing import write_comparison
from mammostyle.settings import parse

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Keys:
    runs: Path | None
    output_dir: Path


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    if keys.runs is None:
        raise UserError("runs is missing. Give runs=DIR, a folder that holds finished runs.")
    if not keys.runs.is_dir():
        raise UserError(f"runs={keys.runs} is not a folder. Name one that holds finished runs.")
    check_unused(keys.output_dir, results=[])
    runs, jobs = find_runs(keys.runs), Job.load_all(keys.runs)
    # The tables of test scores cannot show a search, a failed seed or a progressive GAN.
    scored = {each.folder for each in runs}
    sweeps = {job.sweep for job in jobs if job.name not in scored}
    rankings = rank_jobs([job for job in jobs if job.sweep in sweeps], keys.runs)
    if not runs and not rankings:
        raise UserError(
            f"runs={keys.runs} holds no scores.json of a translator, and no finished job of a "
            "sweep. Name a folder of finished runs."
        )
    print(write_comparison(group_runs(runs), keys.output_dir, rankings), end="")
    log.info("The tables and plots are in %s", keys.output_dir.resolve())
