"""Which runs may share a table, and which are seeds of one model."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from mammostyle.report.comparison.runs import Run
from mammostyle.report.saved_settings import spelled

_KEYS_IN_A_LABEL = 2


@dataclass(frozen=True)
class Variant:
    """One model with one recipe. It has at most one run for each task and seed."""

    label: str
    runs: list[Run]

    def seeds(self, task: str) -> list[Run]:
        """Its runs on `task`."""
        return [run for run in self.runs if run.task == task]


@dataclass(frozen=True)
class Comparison:
    """Runs that were scored alike."""

    variants: list[Variant]
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        """The runs of every variant."""
        return [run for variant in self.variants for run in variant.runs]

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks, sorted."""
        return sorted({run.task for run in self.runs})

    @property
    def phantom(self) -> bool:
        """Whether these are results on phantoms."""
        return bool(self.runs[0].settings["phantom"])

    @property
    def split(self) -> str | None:
        """The split that was scored."""
        return self.runs[0].settings.get("split")

    @property
    def encoders(self) -> list[str]:
        """The encoders in whose features style was scored, for any run."""
        return list(dict.fromkeys(name for run in self.runs for name in run.settings["encoders"]))

    def reference(self, task: str) -> Run:
        """The run that gives a task its baseline arms, with any scores that only others have."""
        runs = [run for run in self.runs if run.task == task]
        first = max(runs, key=lambda run: ("real" in run.arms, run.ended_training))
        return reduce(_completed, runs, first)


def group_runs(runs: Sequence[Run]) -> list[Comparison]:
    """Sort runs into comparisons that were scored alike, the largest first."""
    groups: list[list[Run]] = []
    for run in runs:
        home = next((group for group in groups if not _conflicts([run], group)), None)
        if home is None:
            groups.append([run])
        else:
            home.append(run)
    groups.sort(key=len, reverse=True)
    comparisons = []
    for index, group in enumerate(groups):
        alike, unshared = _scored_alike(group)
        kept, repeats = _without_repeats(alike)
        variants, legend = _variants(kept)
        notes = [*_apart(index, groups), *legend, *unshared, *repeats]
        comparisons.append(Comparison(variants, notes))
    return comparisons


def _conflicts(these: Sequence[Run], those: Sequence[Run]) -> dict[str, tuple[Any, Any]]:
    """The settings that keep two groups apart, with the value that each has."""
    ours, theirs = these[0].protocol, those[0].protocol
    found = {key: (ours.get(key), theirs.get(key)) for key in _differing([ours, theirs])}
    ours, theirs = (
        {key: value for run in runs for key, value in run.particulars.items()}
        for runs in (these, those)
    )
    shared = [key for key in ours if key in theirs]
    return found | {key: (ours[key], theirs[key]) for key in shared if ours[key] != theirs[key]}


def _differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def _apart(index: int, groups: Sequence[Sequence[Run]]) -> list[str]:
    """Each group is set against the first, and the first against the second."""
    if len(groups) == 1:
        return []
    other = 0 if index else 1
    reasons = [
        f"{key} is {spelled(here)} here and {spelled(there)} there"
        for key, (here, there) in _conflicts(groups[index], groups[other]).items()
    ]
    return [
        f"Not comparable with group {other + 1}: {'; '.join(reasons)}.",
        f"Runs: {', '.join(run.folder for run in groups[index])}.",
    ]


def _scored_alike(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """Each run without the scores that it measured otherwise than most did."""
    methods = [run.methods for run in runs]
    votes = Counter((key, spelled(value)) for each in methods for key, (value, _) in each.items())
    usual = dict(reversed([choice for choice, _ in votes.most_common()]))
    alike, notes = [], []
    for run, own in zip(runs, methods, strict=True):
        lost: set[str] = set()
        for key, (value, names) in own.items():
            if spelled(value) != usual[key]:
                lost.update(names)
                notes.append(
                    f"{run.folder} has {key}={spelled(value)}, not {usual[key]}, so these of its "
                    f"scores are left out: {', '.join(names)}."
                )
        arms = {arm: {k: v for k, v in s.items() if k not in lost} for arm, s in run.arms.items()}
        alike.append(replace(run, arms=arms))
    return alike, notes


def _completed(run: Run, other: Run) -> Run:
    """With the scores that only `other` has."""
    arms = {
        arm: scores | {k: v for k, v in other.arms.get(arm, {}).items() if k not in scores}
        for arm, scores in run.arms.items()
    }
    encoders = run.settings["encoders"] | other.settings["encoders"] | run.settings["encoders"]
    analysis = run.analysis
    if analysis and other.analysis:
        own = {k: v for k, v in analysis.errors.items() if k in run.arms["translated"]}
        analysis = replace(analysis, errors=other.analysis.errors | own)
    settings = run.settings | {"encoders": encoders}
    return replace(run, settings=settings, arms=arms, analysis=analysis)


def _without_repeats(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    kept: list[Run] = []
    notes = []
    for run in sorted(runs, key=lambda run: not run.ended_training):
        first = next((other for other in kept if _is_repeat(run, other)), None)
        if first is None:
            kept.append(run)
            continue
        note = f"{run.folder} is left out: it repeats {first.folder}, and is not another seed."
        steps = run.settings.get("step"), first.settings.get("step")
        if steps[0] != steps[1]:
            note += f" It scored step {steps[0]}, and the tables show step {steps[1]}."
        elif _same_outputs(run, first) and run.arms["translated"].keys() - first.arms["translated"]:
            kept[kept.index(first)] = _completed(first, run)
            note = f"{run.folder} scores the model of {first.folder} again, and adds its scores."
        elif not _same_outputs(run, first):
            note += " Their scores differ."
            if "direction" not in run.settings:
                note += " Score another tool's runs each with its own seed= or translated.name=."
        notes.append(note)
    return kept, notes


def _is_repeat(run: Run, other: Run) -> bool:
    if (run.task, run.recipe) != (other.task, other.recipe):
        return False
    # A checkpoint knows its seed, but another tool's is whatever the user said when scoring.
    unsure = "step" not in run.settings
    same_seed = run.settings.get("seed") == other.settings.get("seed")
    return same_seed or (unsure and _same_outputs(run, other))


def _same_outputs(run: Run, other: Run) -> bool:
    pairs = ([each.value("translated", name) for each in (run, other)] for name in ("mse", "ssim"))
    return all(a is None or b is None or math.isclose(a, b, rel_tol=1e-6) for a, b in pairs)


def _variants(runs: Sequence[Run]) -> tuple[list[Variant], list[str]]:
    """Namesakes are labelled by what differs or, if much does, by a number that a note explains."""
    variants, legend = [], []
    for model in sorted({run.model for run in runs}):
        recipes: list[dict[str, Any]] = []
        for run in runs:
            if run.model == model and run.recipe not in recipes:
                recipes.append(run.recipe)
        keys = _differing(recipes)
        for index, recipe in enumerate(recipes, 1):
            own = ", ".join(f"{key}={spelled(recipe[key])}" for key in keys if key in recipe)
            label = f"{model} ({own})" if own else model
            if len(keys) > _KEYS_IN_A_LABEL:
                label = f"{model} no. {index}"
                legend.append(f"{label} has {own or 'no recorded settings'}.")
            variants.append(Variant(label, [run for run in runs if run.recipe == recipe]))
    return variants, legend
