"""What the page of a set without a source shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mammostyle.evaluation.results import Results
from mammostyle.evaluation.sets.neighbours import LARGE_PICTURES
from mammostyle.metrics.moments import MOMENTS
from mammostyle.report import figures, glossary, set_glossary, tables
from mammostyle.report.pictures import Strip, grey
from mammostyle.report.saved_settings import domain_name

_MOST_BINS = 30


def page_parts(results: Results) -> dict[str, Any]:
    """The tables and pictures that the template needs for a set."""
    card = results.scorecard
    distances = glossary.style_terms(card.settings["encoders"])
    topics = {
        "Distances": distances | set_glossary.sliced_terms(card.arms["translated"]),
        "Variety": set_glossary.VARIETY,
        "Moments": set_glossary.MOMENT_SCORES,
        "Copies": set_glossary.COPIES,
    }
    nearest = _pairs(results, "nearest", "Nearest real", "copy")
    return {
        "target": domain_name(card.settings, "target") if "name" in card.settings["target"] else "",
        "arms": {topic: tables.arm_table(topic, terms, card) for topic, terms in topics.items()},
        "closest": nearest[:LARGE_PICTURES],
        "further": nearest[LARGE_PICTURES:],
        "twins": _pairs(results, "twins", "Another of the set", "twin"),
        "moments": moment_plots(results.per_image, results.analysis.target_moments),
    }


def moment_plots(ours: pd.DataFrame, target: Mapping[str, Sequence[float]]) -> str:
    """Each moment's histograms, above its scatter against the next."""
    figure = Figure(figsize=(12.5, 5.2))
    sets = {"Target": (pd.DataFrame(target), figures.ORANGE), "Scored": (ours, figures.BLUE)}
    bins = min(_MOST_BINS, 2 * round(np.sqrt(min(len(table) for table, _ in sets.values()))))
    columns = figure.subplots(2, len(MOMENTS)).T
    for (above, below), name, following in zip(columns, MOMENTS, np.roll(MOMENTS, -1), strict=True):
        figures.tidy(above, name.capitalize(), "Share of images" if name == MOMENTS[0] else "")
        figures.tidy(below, name.capitalize(), following.capitalize())
        both = np.concatenate([table[name] for table, _ in sets.values()])
        # The margin gives equal values a range that can be cut into bins.
        edges = np.linspace(both.min() - 1e-9, both.max() + 1e-9, bins + 1)
        for label, (table, colour) in sets.items():
            shares = np.histogram(table[name], edges)[0] / len(table)
            above.stairs(shares, edges, fill=True, color=colour, alpha=0.45, label=label)
            points = table[name], table[following]
            below.scatter(*points, s=12, color=colour, alpha=0.5, linewidths=0, rasterized=True)
        for axes in (above, below):
            axes.locator_params(nbins=4)
    columns[-1, 0].legend(frameon=False, fontsize=9)
    return figures.svg_uri(figure)


def _pairs(results: Results, gallery: str, neighbour: str, fault: str) -> list[Strip]:
    settings, found = results.scorecard.settings, []
    for example, pictures in zip(results.analysis.examples, results.pictures, strict=True):
        if example.gallery == gallery:
            likeness = example.scores["likeness"] or 0.0
            is_fault = likeness >= settings["sets"]["copy_likeness"]
            suffix = f": a {fault}" * (is_fault and "copy_share" not in settings["undefined"])
            panels = [*map(grey, ("Scored", neighbour), pictures)]
            files = [example.file, example.neighbour or ""]
            found.append(Strip(panels, f"Likeness {likeness:.2f}{suffix}", files))
    return found
