"""The downstream trial's table, plot and conclusion."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.box import SIMPLE_HEAD
from rich.table import Table
from rich.text import Text

from mammostyle.atomic import atomic_path
from mammostyle.datasets.patients import HOW_TO_SUPPLY_IDS
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.evaluation.downstream.results import BASELINE, DownstreamResults
from mammostyle.evaluation.scorecard import Score
from mammostyle.report.figures import tidy
from mammostyle.report.saved_settings import printable, task_name

_TASKS = {"lesion": "lesion against normal tissue", "label": "the image's label"}


def summary(results: DownstreamResults) -> Iterator[Table | Text]:
    """The table of AUCs and the conclusion, for the terminal."""
    yield Text(_title(results))
    headings = "", "AUC", "seed SD", "gain over source only"
    table = Table(*headings, box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, arm in results.arms.items():
        spread = "-" if arm.seed_sd is None else f"{arm.seed_sd:.3f}"
        table.add_row(_label(name), _cell(arm.auc), spread, _cell(arm.gain, "+"))
    yield table
    cues = "; ".join(f"{_label(name)} {_cell(auc)}" for name, auc in results.cues.items())
    yield Text(f"AUC without a classifier: {cues}\n{conclusion(results)}")


def conclusion(results: DownstreamResults) -> str:
    """The result in words. The interval omits the luck of training, so seeds must agree too."""
    if results.unidentified:
        return (
            f"Inconclusive: {results.unidentified:,} images have no patient id, so a test patient "
            f"may have been trained on. {HOW_TO_SUPPLY_IDS}"
        )
    gain, gains = results.arms["translated"].gain, _gains(results, "translated")
    if gain is None or gain.low is None or gain.high is None:
        return "Too few test people to say whether translation helps: each class needs 10."
    if len(gains) < 2:
        return "One seed cannot say whether translation helps."
    if gain.low > 0 and min(gains) > 0:
        return "Translation helped: the gain's interval lies above 0, and every seed agrees."
    if gain.high < 0 and max(gains) < 0:
        return "Translation did harm: the gain's interval lies below 0, and every seed agrees."
    reason = "the gain's interval includes 0" if gain.low <= 0 <= gain.high else "seeds disagree"
    return f"No effect of translation is shown: {reason}."


def table_rows(results: DownstreamResults) -> list[dict[str, object]]:
    """A row for each arm."""
    rows = []
    for name, arm in results.arms.items():
        row: dict[str, object] = {"arm": name, "phantom": results.settings["phantom"]}
        for column, score in (("auc", arm.auc), ("gain", arm.gain or Score(None))):
            row |= {column: score.value, f"{column}_low": score.low, f"{column}_high": score.high}
        seeds = zip(results.settings["seeds"], arm.by_seed, strict=True)
        rows.append(row | {"seed_sd": arm.seed_sd} | {f"auc_seed_{n}": auc for n, auc in seeds})
    return rows


def write_table(results: DownstreamResults, path: Path) -> None:
    """The arms as CSV."""
    rows = table_rows(results)
    write_csv(path, rows, list(rows[0]))


def write_plot(results: DownstreamResults, path: Path) -> None:
    """Save `plot` in the format of the path's extension."""
    with atomic_path(path) as draft:
        plot(results).savefig(draft, dpi=150)


def plot(results: DownstreamResults) -> Figure:
    """Each arm's AUC and its gain over source only, with intervals and seeds."""
    figure = Figure((9, 3.8), layout="constrained")
    absolute, paired = figure.subplots(1, 2, sharey=True)
    for row, (name, arm) in enumerate(results.arms.items()):
        _draw(absolute, row, arm.auc, arm.by_seed)
        if arm.gain:
            _draw(paired, row, arm.gain, _gains(results, name))
    tidy(absolute, "AUC", "").set_yticks(range(len(results.arms)), map(_label, results.arms))
    tidy(paired, "Gain over source only", "").axvline(0, color="grey", linestyle="--", lw=1)
    absolute.invert_yaxis()
    figure.suptitle(_title(results), fontsize=11, parse_math=False)
    figure.supxlabel("Means with 95% intervals over people; a cross for each seed", fontsize=9)
    return figure


def _draw(axes: Axes, row: int, score: Score, seeds: list[float]) -> None:
    if score.low is not None and score.high is not None:
        axes.hlines(row, score.low, score.high, color="C0")
    if score.value is not None:
        axes.plot(score.value, row, "o", color="C0")
    axes.plot(seeds, [row + 0.2] * len(seeds), "x", color="grey", markersize=4)


def _gains(results: DownstreamResults, name: str) -> list[float]:
    pairs = zip(results.arms[name].by_seed, results.arms[BASELINE].by_seed, strict=True)
    return [auc - baseline for auc, baseline in pairs]


def _title(results: DownstreamResults) -> str:
    settings, test = results.settings, results.settings["sets"]["test"]
    return (
        f"{'PHANTOM RESULTS. ' if settings['phantom'] else ''}"
        f"{printable(task_name(settings))}: {_TASKS[settings['task']]}\n"
        f"{test['patches']} patches of {test['people']} test people, "
        f"{len(settings['seeds'])} seed(s)"
    )


def _label(name: str) -> str:
    return "target (ceiling)" if name == "target" else name.replace("_", " ")


def _cell(score: Score | None, sign: str = "") -> str:
    if score is None:
        return "-"
    limits = "" if score.low is None else f" ({score.low:{sign}.3f}, {score.high:{sign}.3f})"
    return f"{score.value:{sign}.3f}{limits}"
