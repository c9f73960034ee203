"""Style against content: a panel for each task and encoder, and a point for each seed."""

from itertools import cycle, product

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mammostyle.evaluation.style import distance_names
from mammostyle.report import glossary
from mammostyle.report.comparison.grouping import Comparison
from mammostyle.report.comparison.runs import Run
from mammostyle.report.comparison.tables import REFERENCES
from mammostyle.report.figures import tidy
from mammostyle.report.saved_settings import printable

_COLUMNS = 3
_LOGARITHMIC_RATIO = 20


def style_against_content(comparison: Comparison) -> Figure:
    """Plot each run's style distance against its SSIM."""
    panels = list(product(comparison.encoders, comparison.tasks))
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    legend_height = 0.25 * (len(comparison.variants) + len(REFERENCES))
    figure = Figure((max(6, 4 * columns), 3.2 * rows + legend_height), layout="constrained")
    # Registered, so that a shift of a pixel or two does not read as lost tissue.
    registered = all(run.value("translated", "ssim_registered") for run in comparison.runs)
    content = "ssim_registered" if registered else "ssim"
    terms = glossary.all_terms(comparison.encoders)
    for index, (encoder, task) in enumerate(panels, 1):
        style = distance_names(encoder)[0]
        axes = figure.add_subplot(rows, columns, index)
        tidy(axes, terms[content].label, terms[style].label)
        _draw(axes, comparison, task, content, style)
    labels = [printable(variant.label) for variant in comparison.variants]
    legend = figure.legend(
        figure.axes[0].lines,
        [*labels, *REFERENCES.values()],
        loc="outside lower center",
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    warning = "PHANTOM RESULTS. " if comparison.phantom else ""
    patients = "Validation patients. " if comparison.split == "validation" else ""
    figure.suptitle(f"{warning}{patients}Lower right is better.", fontsize=11)
    return figure


def _draw(axes: Axes, comparison: Comparison, task: str, content: str, style: str) -> None:
    """One line for each entry of the legend, in its order, even where it has no points."""

    def points(runs: list[Run], arm: str, marker: str, colour: tuple[float, ...]) -> None:
        pairs = [(run.value(arm, content), run.value(arm, style)) for run in runs]
        known = [(x, y) for x, y in pairs if x is not None and y is not None]
        xs, ys = [x for x, _ in known], [y for _, y in known]
        axes.plot(xs, ys, marker, color=colour, alpha=0.8, clip_on=False, in_layout=False)

    for index, (variant, marker) in enumerate(zip(comparison.variants, cycle("o^Dv<>P"))):
        points(variant.seeds(task), "translated", marker, colormaps["tab10"](index % 10))
    reference = comparison.reference(task)
    points([reference], "untranslated", "s", (0.6, 0.6, 0.6))
    points([reference], "histogram_matched", "x", (0, 0, 0))
    baseline = reference.value("real", style)
    axes.axhline(np.nan if baseline is None else baseline, color="grey", linestyle="--", lw=1)
    distances = [y for line in axes.lines for y in np.ravel(line.get_ydata()) if np.isfinite(y)]
    if distances and 0 < _LOGARITHMIC_RATIO * min(distances) < max(distances):
        axes.set_yscale("log")
    axes.set_title(printable(task), fontsize=11, parse_math=False)
