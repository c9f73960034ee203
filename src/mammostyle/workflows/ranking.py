"""What each job of a sweep came to, and which jobs are seeds of one setting on one task."""

import json
import math
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean

from mammostyle.atomic import write_text
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.report.comparison.folders import folders_holding
from mammostyle.report.comparison.markup import markdown_table
from mammostyle.report.comparison.ranking import Ranking, Setting, write_rankings
from mammostyle.settings import Config, flatten, key_of, parse
from mammostyle.workflows.differences import decisive
from mammostyle.workflows.outputs import load_config
from mammostyle.workflows.results import Result

FORMAT = 1

# Keys and groups that choose the validation images, or how the objective is measured on them.
# split_seed is no seed to average over: one split's validation patients are another's test ones.
_TASK = (
    *("task", "experiment", "domain@*", "source.*", "target.*", "data_dir", "phantoms.*"),
    *("split_seed", "data", "data.*", "metrics", "metrics.*", "encoders", "encoder.*"),
    *("selection.*", "model.base", "model.stretch", "model.views"),
)
# Those among them that steer training alone.
_TRAINING = (
    *("data.batch_size", "data.pairing", "data.augmentation.*", "data.patches.train"),
    "selection.checkpoint",
)
_INPUTS = ("*.root", "encoder.*.weights")
_SSIM = "validation/translated/ssim"


@dataclass(frozen=True)
class Job:
    """One job of a sweep: its overrides, and its scores or its failure."""

    name: str
    overrides: list[str]
    objective: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    """On the validation patients."""
    failure: str = ""
    pruned: bool = False
    """Whether a study stopped it as hopeless. `failure` then says why."""

    def save(self, sweep: Path) -> None:
        write_text(sweep / self.name / "job.json", json.dumps({"format": FORMAT, **asdict(self)}))

    @classmethod
    def load_all(cls, root: Path) -> list["Job"]:
        """The jobs at any depth below `root`, each named by its path from there."""
        jobs = []
        for folder in folders_holding("job.json", root):
            file = folder / "job.json"
            try:
                job = parse(cls, json.loads(file.read_text(encoding="utf-8")), str(file))
            except ValueError as error:
                raise UserError(f"{file} is not JSON ({error}). Move it out of {root}.") from None
            jobs.append(replace(job, name=folder.relative_to(root).as_posix()))
        return sorted(jobs, key=lambda job: (job.sweep, len(job.name), job.name))

    @property
    def sweep(self) -> Path:
        return Path(self.name).parent

    @property
    def succeeded(self) -> bool:
        return self.objective is not None and math.isfinite(self.objective)


def defines_task(key: str) -> bool:
    """Whether jobs that differ in this key or group have objectives that cannot be compared."""
    return _matches(key, _TASK) and not _matches(key, _TRAINING)


def rank_jobs(jobs: Sequence[Job], root: Path) -> list[Ranking]:
    """A ranking for each task. Each job's folder is `root / job.name`."""
    described = [_describe(job, root) for job in jobs]
    tasks = _grouped(described, lambda each: each.task)
    rankings, common = [], _shared(described)
    for number, task in enumerate(tasks, 1):
        shared = _shared(task)
        own = " ".join(each for each in task[0].overrides if each in shared - common)
        name = (own or f"task {number}") if len(tasks) > 1 else ""
        planned: dict[Path, int] = {}
        for seeds in _grouped(task, lambda each: (each.job.sweep, each.setting)):
            sweep = seeds[0].job.sweep
            planned[sweep] = max(planned.get(sweep, 0), len({each.seed for each in seeds}))
        settings = [
            _setting(seeds, shared, max(planned[each.job.sweep] for each in seeds))
            for seeds in _grouped(task, lambda each: each.setting)
        ]
        rankings.append(Ranking(name, settings, task[0].phantom))
    return rankings


def summarise(jobs: Sequence[Job], sweep: Path) -> Result:
    """Write `ranking.csv`, and return each task's table and best overrides."""
    rankings, lines = rank_jobs(jobs, sweep), []
    write_rankings(rankings, sweep / "ranking.csv")
    for ranking in rankings:
        lines += [f"\n{ranking.title}", markdown_table(ranking.table()), *ranking.notes()]
        if ranking.ranked and len(ranking.settings) > 1:
            best = ranking.ranked[0]
            lines.append(f"Best overrides: {shlex.join(best.overrides)}")
            lines.append(f"Trained in {', '.join(str(sweep / job) for job in best.jobs)}")
    return Result(sweep, lines)


@dataclass(frozen=True)
class _Described:
    """A job, with digests of the keys that make its task and its setting."""

    job: Job
    task: str
    setting: str
    seed: str
    overrides: list[str]
    """Those that train its setting, with any seed and outside a sweep."""
    phantom: bool


def _describe(job: Job, root: Path) -> _Described:
    file, phantom = root / job.name / "job.yaml", False
    named = {key_of(each): each.partition("=")[2] for each in job.overrides}
    overrides = [each for each in job.overrides if key_of(each) not in ("seed", "sweep", "test")]
    keys: Config = dict(named)
    # A group or a user's own file can change keys that no override names.
    if file.exists():
        config = load_config(file)
        keys = decisive(config) | {k: v for k, v in flatten(config) if _matches(k, _INPUTS)}
        keys["model"] = config["model"]["name"]
        phantom = Path(keys["target.root"] or "").is_relative_to(config["phantoms"]["dir"])
        if "sweep" in named and "model" not in named:
            overrides.insert(0, f"model={keys['model']}")
    seed = str(keys.pop("seed", None))
    setting = sorted((key, value) for key, value in keys.items() if value is not None)
    task = [(key, value) for key, value in setting if defines_task(key)]
    if keys.get("model") == "progan":
        # Its objective is another distance, at a size that each width doubles.
        task.append(("stages", len(keys.get("model.widths", ()))))
    return _Described(job, digest(task), digest(setting), seed, overrides, phantom)


def _setting(repeats: Sequence[_Described], shared: Collection[str], planned: int) -> Setting:
    """`planned` is the most seeds that its sweep gave to any setting of the task."""
    # A seed that was trained twice is still one seed.
    seeds = _grouped(repeats, lambda each: each.seed)
    jobs = [min((each.job for each in seed), key=lambda job: not job.succeeded) for seed in seeds]
    finished = [job for job in jobs if job.succeeded]
    failures = [
        f"job {job.name} {'was pruned' if job.pruned else 'failed'}: "
        + (job.failure or "its objective is undefined")
        for job in jobs
        if not job.succeeded
    ]
    if len(jobs) < planned:
        failures.append(f"it has {len(jobs)} of its sweep's {planned} seeds")
    ssims = [job.scores[_SSIM] for job in finished if _SSIM in job.scores]
    overrides = repeats[0].overrides
    return Setting(
        label=" ".join(each for each in overrides if each not in shared),
        overrides=overrides,
        jobs=[job.name for job in jobs],
        objectives=[job.objective for job in finished if job.objective is not None],
        ssim=fmean(ssims) if ssims else None,
        failure="; ".join(failures),
    )


def _shared(jobs: Sequence[_Described]) -> set[str]:
    counts = Counter(override for each in jobs for override in set(each.overrides))
    return {override for override, count in counts.items() if count == len(jobs)}


def _grouped(
    jobs: Iterable[_Described], key: Callable[[_Described], Hashable]
) -> list[list[_Described]]:
    groups: dict[Hashable, list[_Described]] = {}
    for job in jobs:
        groups.setdefault(key(job), []).append(job)
    return list(groups.values())


def _matches(key: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(key, pattern) for pattern in patterns)
