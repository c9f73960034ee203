"""The picture of `mammostyle sites`."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mammostyle.evaluation.sites import TRAITS
from mammostyle.report.figures import BLUE, ORANGE, tidy


def sites_figure(sites: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each trait and a row for each site, from tables of `patient_traits`."""
    everyone, random = pd.concat(sites.values()), np.random.default_rng(0)
    traits = [trait for trait in TRAITS if everyone[trait].notna().any()]
    figure = Figure(figsize=(2 + 2.3 * len(traits), 1.7 + 0.55 * len(sites)), layout="constrained")
    panels = figure.subplots(1, len(traits), sharey=True, squeeze=False)[0]
    for axes, trait in zip(panels, traits, strict=True):
        tidy(axes, fill(TRAITS[trait], 26), "").set_title(trait.capitalize())
        for row, table in enumerate(sites.values()):
            octaves = (table[trait] - everyone[trait].median()) / np.log(2)
            heights = row + random.uniform(-0.2, 0.2, len(table))
            axes.scatter(octaves, heights, s=14, color=BLUE, alpha=0.5, linewidths=0)
            axes.vlines(octaves.mean(), row - 0.35, row + 0.35, color=ORANGE, linewidth=2.5)
        # At least a factor of two either way, so that a small difference looks small.
        axes.set_xlim(min(axes.get_xlim()[0], -1.1), max(axes.get_xlim()[1], 1.1))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter(lambda octave, _: f"{2**octave:.3g}×")
    labels = [f"{fill(name, 24)} ({len(table)})" for name, table in sites.items()]
    panels[0].set_yticks(range(len(sites)), labels, parse_math=False)
    panels[0].set_ylim(len(sites) - 0.5, -0.5)
    figure.suptitle(
        "Each dot is a patient and each bar a mean, as multiples of the median patient", fontsize=10
    )
    return figure
