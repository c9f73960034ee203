"""What each job of a sweep came to, and the table that ranks them."""

import json
import math
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mammostyle.atomic import write_text
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.settings import parse

FORMAT = 1


@dataclass(frozen=True)
class Job:
    name: str
    overrides: list[str]
    objective: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    """On the validation people."""
    failure: str = ""

    def save(self, sweep: Path) -> None:
        write_text(sweep / self.name / "job.json", json.dumps({"format": FORMAT, **asdict(self)}))

    @classmethod
    def load_all(cls, sweep: Path) -> list["Job"]:
        """Best first."""
        files = sorted(sweep.glob("*/job.json"))
        jobs = [
            parse(cls, json.loads(file.read_text(encoding="utf-8")), str(file)) for file in files
        ]
        return sorted(jobs, key=lambda job: math.inf if job.objective is None else job.objective)


def print_ranking(jobs: Sequence[Job], sweep: Path) -> None:
    """Also writes `ranking.csv`. Overrides that all jobs share are left out of the table."""
    rows = [
        {
            "job": job.name,
            "objective": job.objective,
            "ssim": job.scores.get("validation/translated/ssim"),
            "overrides": " ".join(
                each for each in job.overrides if any(each not in other.overrides for other in jobs)
            ),
            "failure": job.failure,
        }
        for job in jobs
    ]
    write_csv(sweep / "ranking.csv", rows, ["job", "objective", "ssim", "overrides", "failure"])
    # A progressive GAN has no source, and its objective is the sliced Wasserstein distance.
    translators = any(row["ssim"] is not None for row in rows)
    scale = ": 0.5 is no gain, and above 1 content is lost" if translators else ""
    print(f"\nOn validation people. Lower is better{scale}.")
    print(f"{'job':<16}{'objective':<11}{'ssim':<7}overrides")
    for row in rows:
        ssim = "-" if row["ssim"] is None else f"{row['ssim']:.3f}"
        numbers = f"{'failed':<18}" if row["failure"] else f"{row['objective']:<11.4f}{ssim:<7}"
        print(f"{row['job']:<16}{numbers}{row['overrides']}  {row['failure']}".rstrip())
    if jobs and not jobs[0].failure:
        best = [each for each in jobs[0].overrides if not each.startswith(("sweep=", "test="))]
        print(f"\nBest overrides: {shlex.join(best)}\nIts run is in {sweep / jobs[0].name}")
