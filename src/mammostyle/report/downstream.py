"""The downstream trial's conclusion, tables, plot and page."""

import math
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure
from rich.box import SIMPLE_HEAD
from rich.table import Table
from rich.text import Text

from mammostyle.atomic import atomic_path
from mammostyle.datasets.patients import HOW_TO_SUPPLY_IDS
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.evaluation.downstream.advice import DECISIVE, WORTHWHILE
from mammostyle.evaluation.downstream.results import DownstreamResults
from mammostyle.evaluation.scorecard import Score
from mammostyle.report import rendering
from mammostyle.report.figures import BLUE, tidy
from mammostyle.report.saved_settings import flat_settings, printable, spelled, task_name

_TASKS = {"lesion": "lesion against normal tissue", "label": "the image's label"}
_MEASURES = {
    "auc": "AUC",
    "balanced_accuracy": "balanced accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "calibration": "calibration in the large",
    "brier": "Brier score",
}
_ARMS = {
    "source_only": ("no remedy", "The classifier as the source leaves it"),
    "intensity_augmented": ("mild augmentation", "Trained with random gamma, gain and offset"),
    "wide_augmented": ("wide augmentation", "Trained with random tone, sharpness and grain"),
    "histogram_matched": ("histogram matching", "Trained with copies in the target's tones"),
    "translated": ("training on translations", "Trained with copies in the target's style"),
    "harmonised": ("harmonisation", "Not retrained; test images are put in the source's style"),
    "adabn": ("AdaBN", "Not retrained; it takes the target's batch-norm statistics"),
    "target": ("the target's labels", "Trained on other people of the target, for reference"),
}


def conclusion(results: DownstreamResults) -> str:
    """Which remedy to use, or that the data cannot tell and how many more people it would take."""
    advice = results.advice
    if results.unidentified:
        return (
            f"Inconclusive: {results.unidentified:,} images have no patient id, so a test patient "
            f"may have been trained on. {HOW_TO_SUPPLY_IDS}"
        )
    if advice is None or advice.outcome == "few":
        return (
            "The data cannot tell which remedy to use: that takes at least 10 people in each class "
            "at each site, and in fine-tuning two seeds."
        )
    if advice.remedy is None:
        return (
            f"Use none of these remedies: each either does harm or gains less than {WORTHWHILE} in "
            "AUC and in balanced accuracy."
        )
    remedy, measure = _describe(advice.remedy)[0], _MEASURES[advice.measure]
    gain = _cell(results.arms[advice.remedy].gain_in(advice.measure), "+")
    if advice.outcome == "open":
        return (
            f"The data cannot tell which remedy to use; it would take {_more_people(results)}. "
            f"The lead is with {remedy}, at {gain} in {measure}, which could be luck among the "
            "remedies tried."
        )
    use = f"Use {remedy}: it changes {measure} on the target by {gain}"
    if not advice.rivals:
        return f"{use}."
    nearest, *others = (_describe(each)[0] for each in advice.rivals)
    return (
        f"{use}, though telling it from {nearest} would take {_more_people(results)}."
        + f" Nor is it shown to beat {' or '.join(others)}." * bool(others)
    )


def _more_people(results: DownstreamResults) -> str:
    assert results.advice is not None
    sets, more = results.settings["sets"], (results.advice.growth or 1) - 1
    counts = {
        site: math.ceil(more * sets[role]["people"] / 10) * 10 or 10
        for site, role in (("target", "test"), ("source", "source"))
        if role in sets
    }
    at_source = f" and {counts['source']:,} at the source" if "source" in counts else ""
    return f"about {counts['target']:,} more people at the target{at_source}"


def summary(results: DownstreamResults) -> Iterator[Table | Text]:
    """The arms, the cues and the conclusion, for the terminal."""
    yield Text(f"{_title(results)}\n{_scope(results)}")
    for measure in DECISIVE[::-1]:
        rates = ("sensitivity", "specificity") if measure != "auc" else ()
        headings = "", _MEASURES[measure], "gain over source only", *(each[:4] for each in rates)
        table = Table(*headings, box=SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
        for name, arm in results.arms.items():
            level = _cell(arm.at_threshold.get(measure, arm.auc))
            beside = (_cell(Score(arm.at_threshold[each].value)) for each in rates)
            table.add_row(Text(name), level, _cell(arm.gain_in(measure), "+"), *beside)
        for name, cue in () if rates else results.cues.items():
            table.add_row(f"cue: {name}", _cell(cue), "-")
        yield table
        yield Text()
    yield Text(conclusion(results))


def table_rows(results: DownstreamResults) -> list[dict[str, object]]:
    """A row for each arm."""
    rows = []
    for name, arm in results.arms.items():
        row: dict[str, object] = {"arm": name, "phantom": results.settings["phantom"]}
        scores = {"auc": arm.auc, "gain": arm.gain, **arm.at_threshold}
        for column, each in (
            scores | {"balanced_accuracy_gain": arm.balanced_accuracy_gain}
        ).items():
            score = each or Score(None)
            row |= {column: score.value, f"{column}_low": score.low, f"{column}_high": score.high}
        seeds = zip(results.settings["seeds"], arm.by_seed, strict=True)
        rows.append(row | {"seed_sd": arm.seed_sd} | {f"auc_seed_{n}": auc for n, auc in seeds})
    return rows


def write_table(results: DownstreamResults, path: Path) -> None:
    """The arms as CSV."""
    rows = table_rows(results)
    write_csv(path, rows, list(rows[0]))


def write_plot(results: DownstreamResults, path: Path) -> None:
    """Each arm's AUC and its two gains, in the format of the path's extension."""
    figure = Figure((10, 1.6 + 0.35 * len(results.arms)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for row, arm in enumerate(results.arms.values()):
        for axes, score in zip(
            panels, (arm.auc, arm.gain, arm.balanced_accuracy_gain), strict=True
        ):
            if score and score.low is not None:
                axes.hlines(row, score.low, score.high, color=BLUE)
            if score and score.value is not None:
                axes.plot(score.value, row, "o", color=BLUE)
    names = list(map(printable, results.arms))
    tidy(panels[0], "AUC", "").set_yticks(range(len(names)), names, parse_math=False)
    panels[0].invert_yaxis()
    for axes, measure in zip(panels[1:], DECISIVE[::-1], strict=True):
        tidy(axes, f"Gain in {_MEASURES[measure]}", "").axvline(0, color="grey", ls="--", lw=1)
    caption = f"{_title(results)}\n{_scope(results)}; 95% intervals"
    figure.suptitle(caption, fontsize=11, parse_math=False)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=150)


def write_page(results: DownstreamResults, path: Path) -> None:
    """One page that opens offline. It holds no image, and names no file or patient."""
    gains = [arm.gain_in(measure) for arm in results.arms.values() for measure in DECISIVE]
    ends = [0.0, *(end or 0 for gain in gains if gain for end in (gain.low, gain.value, gain.high))]
    least, most = min(ends) - 0.01, max(ends) + 0.01
    parts = {
        "results": results,
        "title": _title(results),
        "scope": _scope(results),
        "conclusion": conclusion(results),
        "measures": _MEASURES,
        "describe": _describe,
        "warnings": list(map(printable, results.warnings)),
        "percent": lambda gain: f"{(gain - least) / (most - least):.1%}",
        "listing": {k: printable(spelled(v)) for k, v in flat_settings(results.settings).items()},
    }
    rendering.write_page("downstream.html", parts, path)


def _describe(arm: str) -> tuple[str, str]:
    """An arm's remedy in words, and what it does. Of several checkpoints, it says which."""
    if arm in _ARMS:
        return _ARMS[arm]
    kind, _, checkpoint = arm.partition("_")
    return f"{_ARMS[kind][0]} ({printable(checkpoint)})", _ARMS[kind][1]


def _title(results: DownstreamResults) -> str:
    settings = results.settings
    marked = "PHANTOM RESULTS. " if settings["phantom"] else ""
    return f"{marked}{printable(task_name(settings))}: {_TASKS[settings['task']]}"


def _scope(results: DownstreamResults) -> str:
    settings, test = results.settings, results.settings["sets"]["test"]
    classifier = {
        "probe": f"A linear head on a frozen {settings['classifier']}",
        "finetune": f"{settings['classifier']}, fine-tuned from {len(settings['seeds'])} seed(s)",
        "predict": "Your own model",
    }[settings.get("method", "finetune")]
    cases = "patches" if settings["task"] == "lesion" else "images"
    return f"{classifier}, tested on {test[cases]:,} {cases} of {test['people']:,} people"


def _cell(score: Score | None, sign: str = "") -> str:
    if score is None or score.value is None:
        return "-"
    limits = "" if score.low is None else f" ({score.low:{sign}.3f}, {score.high:{sign}.3f})"
    return f"{score.value:{sign}.3f}{limits}"
