"""How often the 95% intervals hold the truth in simulated cohorts, and how long they take.

Prints the figures behind docs/explanation/intervals.md.
"""

import argparse
import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import NormalDist
from time import process_time

import numpy as np
import torch

from mammostyle.evaluation.intervals import (
    Sample,
    clip_mmd_estimate,
    frechet_estimate,
    gap_closed,
    interval,
    kernel_estimate,
    mean_estimate,
    quantile_estimate,
)

DISTANCES = {"Fréchet": frechet_estimate, "Kernel": kernel_estimate, "CLIP-MMD": clip_mmd_estimate}


@dataclass(frozen=True)
class Design:
    people: int
    width: int = 8
    between: float = 0.3
    """The share of the variance that lies between people."""
    shared: int = 0
    """How many people are in both domains."""
    gap: float = 1.0
    """The domains' offset in each feature, in deviations."""


DESIGNS = {
    "10": Design(10),
    "12, wide": Design(12, width=256),
    "12, shared": Design(12, shared=6),
    "12, alike": Design(12, between=0.7),
    "12, close": Design(12, gap=0.3),
    "40": Design(40),
    "40, wide": Design(40, width=384),
}


def cohort(rng, design, name, traits):
    """Standard normal rows, about 6 a person, and whose they are."""
    sizes = np.ceil(rng.lognormal(1.5, 0.7, design.people)).astype(int)
    people, rows = [], []
    for number, size in enumerate(sizes):
        person = (
            f"both {number}" if number < design.shared and name != "real" else f"{name} {number}"
        )
        trait = traits.setdefault(person, rng.normal(size=design.width))
        noise = rng.normal(size=(size, design.width))
        rows.append(math.sqrt(design.between) * trait + math.sqrt(1 - design.between) * noise)
        people += [person] * size
    return np.concatenate(rows), people


def features(rows, people):
    """Like a network's: positive, skewed, and with a few dimensions that dominate."""
    scales = np.arange(1, rows.shape[1] + 1) ** -0.5
    return Sample(torch.from_numpy(np.logaddexp(0, 2 * rows) * scales), people)


def distance_trial(rng, design):
    traits = {}
    source, people = cohort(rng, design, "source", traits)
    target = features(*cohort(rng, design, "target", traits))
    offset = design.gap * (-1) ** np.arange(design.width)
    translated = 0.95 * source + 0.3 * rng.normal(size=source.shape) + 0.5 * offset
    arms = [
        features(translated, people),
        features(source + offset, people),
        features(*cohort(rng, design, "real", traits)),
    ]
    estimates = {}
    for name, distance in DISTANCES.items():
        after, before, real = (distance(arm, target) for arm in arms)
        estimates |= {
            f"{name}: translated": after,
            f"{name}: untranslated": before,
            f"{name}: real": real,
            f"{name}: translated − untranslated": after - before,
            f"{name}: translated − real": after - real,
            f"{name}: gap closed": gap_closed(after, before, real),
        }
    return estimates


def distance_coverage(design, trials):
    """The truth is each distance's mean over the trials."""
    rng = np.random.default_rng(0)
    results = [distance_trial(rng, design) for _ in range(trials)]
    truth = {key: np.mean([result[key].value for result in results]) for key in results[0]}
    for name in DISTANCES:
        after, before, real = (
            truth[f"{name}: {arm}"] for arm in ("translated", "untranslated", "real")
        )
        truth[f"{name}: gap closed"] = (before - after) / (before - real)
    return coverage([{key: (result[key], truth[key]) for key in truth} for result in results])


def summary_trial(rng, design):
    rows, people = cohort(rng, design, "source", {})
    first, second = rows[:, 0], 0.8 * rows[:, 0] + 0.6 * rows[:, 1] + 1

    def mean(values):
        return mean_estimate(values, people)

    def quantile(values, q):
        return quantile_estimate(values, people, q)

    return {
        "Mean": (mean(first), 0),
        "Mean, log-normal": (mean(np.exp(first)), math.exp(0.5)),
        "Mean, difference": (mean(second) - mean(first), 1),
        "Median": (quantile(first, 0.5), 0),
        "Median, difference": (quantile(second, 0.5) - quantile(first, 0.5), 1),
        "5th percentile": (quantile(first, 0.05), NormalDist().inv_cdf(0.05)),
        "5th percentile, difference": (quantile(second, 0.05) - quantile(first, 0.05), 1),
    }


def summary_coverage(design, trials):
    rng = np.random.default_rng(0)
    return coverage([summary_trial(rng, design) for _ in range(trials)])


def coverage(results):
    """The share of intervals that hold the truth, among the trials that gave one."""
    hits = defaultdict(list)
    for result in results:
        for key, (estimate, truth) in result.items():
            score = interval(estimate)
            if score.low is not None:
                hits[key].append(score.low <= truth <= score.high)
    return {key: float(np.mean(values)) for key, values in hits.items()}


def seconds(people):
    """The processor time for one arm of the paper's size."""
    rows = torch.randn(2, 3500, 2048, generator=torch.Generator().manual_seed(0)).relu()
    sample, target = (
        Sample(rows[side], [f"{side} {row % people}" for row in range(3500)]) for side in (0, 1)
    )
    times = {}
    for name, distance in DISTANCES.items():
        start = process_time()
        interval(distance(sample, target))
        times[name] = process_time() - start
    return times


def show(columns, form):
    print("\n| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for key in next(iter(columns.values())):
        cells = (format(column[key], form) for column in columns.values())
        print(f"| {key} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["summaries", "distances", "seconds"])
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.table == "seconds":
        show({f"{people} people": seconds(people) for people in (10, 40, 875)}, ".1f")
    elif arguments.table == "distances":
        show({name: distance_coverage(d, arguments.trials) for name, d in DESIGNS.items()}, ".0%")
    else:
        designs = {name: DESIGNS[name] for name in ("10", "12, alike", "40")}
        designs["40, alike"] = Design(40, between=0.7)
        show({name: summary_coverage(d, arguments.trials) for name, d in designs.items()}, ".0%")
