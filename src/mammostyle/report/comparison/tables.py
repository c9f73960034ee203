"""The paper's tables II to V, for one group of runs that were scored alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from mammostyle.evaluation.style import distance_names
from mammostyle.report import glossary
from mammostyle.report.comparison import paper
from mammostyle.report.comparison.departures import DEPARTURES, overrides
from mammostyle.report.comparison.grouping import Comparison, Variant
from mammostyle.report.comparison.markup import Table
from mammostyle.report.comparison.runs import Run
from mammostyle.report.glossary import number

CONTENT = (
    *("ssim", "psnr", "mse", "dists", "fsim", "cw_ssim", "cw_ssim_1d"),
    *("ssim_registered", "shift_px", "lesion_retention_p5"),
)
REFERENCES = {"untranslated": "Baseline", "histogram_matched": "Histogram matched", "real": "Real"}
_SHORT_LABELS = {"shift_px": "Shift, px", "lesion_retention_p5": "Lesions kept, p5"}


@dataclass(frozen=True)
class Spread:
    """A score's mean and standard deviation, over the seeds for which it is defined."""

    mean: float | None
    deviation: float | None
    seeds: int

    def __str__(self) -> str:
        if self.deviation is None:
            return number(self.mean)
        return f"{number(self.mean)} ± {number(self.deviation, digits=2)}"


def spread(runs: Sequence[Run], arm: str, name: str) -> Spread:
    """The mean and standard deviation of a score, over the runs that have it."""
    values = [value for run in runs if (value := run.value(arm, name)) is not None]
    mean = fmean(values) if values else None
    return Spread(mean, stdev(values) if len(values) > 1 else None, len(values))


def tables(comparison: Comparison) -> Iterator[Table]:
    """A content table for each variant, then a style table for each distance."""
    for variant in comparison.variants:
        yield _content(variant, comparison.tasks)
    terms = glossary.style_terms(comparison.encoders)
    for encoder in comparison.encoders:
        for name in (*distance_names(encoder), *(["clip_mmd"] if encoder == "clip" else [])):
            if any(name in run.arms["translated"] for run in comparison.runs):
                yield _style(comparison, name, terms[name].label)


def notes(comparison: Comparison) -> list[str]:
    """What a reader must know to interpret the tables."""
    found = list(comparison.notes)
    for task in comparison.tasks:
        reference = comparison.reference(task)
        real_sets = [run.settings.get("real") for run in comparison.runs if run.task == task]
        if len({real["sample"] for real in real_sets if real}) > 1:
            found.append(
                f"The runs of {task} had different real images. Its histogram and real arms are "
                f"those of {reference.folder}."
            )
    for variant in comparison.variants:
        runs = [run for task in comparison.tasks for run in variant.seeds(task)]
        if (teacher := runs[0].settings["model"].get("encoder")) in comparison.encoders:
            found.append(
                f"{variant.label} was trained to match {teacher}'s features, so {teacher}'s "
                "scores flatter it."
            )
    replications = [run for run in comparison.runs if paper.replicates(run)]
    if replications:
        found.append(
            "Values marked (paper) are from Ahmed, Thomas and Bench (2025), arXiv 2502.02475."
        )
        found += [f"Departure from the paper: {text}" for text in DEPARTURES]
    overridden: dict[str, list[str]] = {}
    for run in replications:
        if changes := "; ".join(overrides(run)):
            overridden.setdefault(changes, []).append(run.folder)
    return found + [
        f"Overridden in {', '.join(folders)}: {changes}." for changes, folders in overridden.items()
    ]


def _content(variant: Variant, tasks: Sequence[str]) -> Table:
    rows = []
    for task in filter(variant.seeds, tasks):
        runs = variant.seeds(task)
        scores = [spread(runs, "translated", name) for name in CONTENT]
        cells = [f"{s}, n={s.seeds}" if 0 < s.seeds < len(runs) else str(s) for s in scores]
        rows.append([task, str(len(runs)), *cells])
        if theirs := paper.published(runs[0]):
            rows.append([f"{task} (paper)", "", *(theirs.get(name, "") for name in CONTENT)])
    terms = glossary.all_terms([])
    labels = [_SHORT_LABELS.get(name, terms[name].label) for name in CONTENT]
    return Table(f"Content: {variant.label}", ["Task", "Seeds", *labels], rows)


def _style(comparison: Comparison, name: str, title: str) -> Table:
    rows = []
    for task in comparison.tasks:
        reference = comparison.reference(task)
        baseline, *others = (_distance([reference], arm, name) for arm in REFERENCES)
        seeds = [variant.seeds(task) for variant in comparison.variants]
        rows.append([task, baseline, *(_distance(r, "translated", name) for r in seeds), *others])

        firsts = [runs[0] for runs in seeds if runs and name in paper.published(runs[0])]
        if firsts:
            theirs = [paper.published(firsts[0], baseline=True)]
            theirs += [paper.published(runs[0]) if runs else {} for runs in seeds]
            rows.append([f"{task} (paper)", *(_quoted(each, name) for each in theirs), "", ""])
    first, *last = REFERENCES.values()
    models = [variant.label for variant in comparison.variants]
    return Table(f"Style: {title}", ["Task", first, *models, *last], rows)


def _distance(runs: Sequence[Run], arm: str, name: str) -> str:
    if not any(name in run.arms.get(arm, {}) for run in runs):
        return ""
    score, between_subsets = spread(runs, arm, name), spread(runs, arm, f"{name}_std")
    text = f"{score} ({number(between_subsets.mean)})" if between_subsets.seeds else str(score)
    return f"{text}, n={score.seeds}" if arm == "translated" else text


def _quoted(scores: Mapping[str, str], name: str) -> str:
    deviation = scores.get(f"{name}_std")
    return scores.get(name, "") + (f" ({deviation})" if deviation else "")
