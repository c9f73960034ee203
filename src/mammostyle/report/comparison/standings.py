"""The models of one task in order, their paired differences, and which to use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, variance

from mammostyle.evaluation.findings import WORST_FIRST, Outcome, worst
from mammostyle.evaluation.intervals.estimate import Estimate, combine, interval
from mammostyle.evaluation.scorecard import Score
from mammostyle.evaluation.style import distance_names
from mammostyle.report.answer import Answer, Origin, Step, answer, listed
from mammostyle.report.comparison.grouping import Comparison
from mammostyle.report.comparison.runs import Run

_UNJUDGED = Answer(
    "inconclusive",
    "Its verdict is not known.",
    "",
    Step("Its folder lacks analysis.json. Score it again.", ["evaluate", "checkpoint=RUN"]),
)


@dataclass(frozen=True)
class Entry:
    """One model on one task: a run for each seed, and the answer of the worst."""

    label: str
    runs: Sequence[Run]
    answer: Answer

    def values(self, name: str) -> list[float]:
        """A score for each seed; none unless every seed has it."""
        found = [run.value("translated", name) for run in self.runs]
        return [] if None in found else [each or 0.0 for each in found]

    def topics(self, outcome: Outcome) -> list[str]:
        """Those on which any seed has this outcome."""
        verdicts = [run.analysis.verdict for run in self.runs if run.analysis]
        return [*dict.fromkeys(t for v in verdicts for t in v if v[t].outcome == outcome)]

    @property
    def teacher(self) -> str:
        """The encoder whose features it was trained to match, if any."""
        return str(self.runs[0].settings["model"].get("encoder") or "")


@dataclass(frozen=True)
class Standings:
    """One task's models: by their verdict, and then by their distance to the target.

    Attributes:
        judges: The encoders that scored every model, and if possible taught none. The first orders.
    """

    comparison: Comparison
    task: str
    entries: Sequence[Entry]
    judges: Sequence[str]

    @classmethod
    def of(cls, comparison: Comparison, task: str, origin: Callable[[Run], Origin]) -> "Standings":
        """`origin` gives the keys for a run's commands."""
        entries = []
        for variant in comparison.variants:
            if runs := variant.seeds(task):
                answers = [
                    answer(run.card, run.analysis, origin(run)) if run.analysis else _UNJUDGED
                    for run in runs
                ]
                outcome = worst(each.outcome for each in answers)
                decisive = next(each for each in answers if each.outcome == outcome)
                entries.append(Entry(variant.label, runs, decisive))
        shared = [e for e in comparison.encoders if all(x.values(frechet(e)) for x in entries)]
        judges = [e for e in shared if all(each.teacher != e for each in entries)] or shared

        def place(entry: Entry) -> tuple[int, float]:
            distance = fmean(entry.values(frechet(judges[0]))) if judges else 0
            return -WORST_FIRST.index(entry.answer.outcome), distance

        return cls(comparison, task, sorted(entries, key=place), judges)

    @property
    def has_physical(self) -> bool:
        """Whether the physical baseline stands among the models."""
        return any(entry.runs[0].model == "physical" for entry in self.entries)

    def beats(self, one: Entry, other: Entry) -> bool:
        """Whether every judge finds `one` nearer to the target, by more than chance."""
        gaps = [difference(one, other, frechet(e)) for e in self.judges if e != one.teacher]
        return bool(gaps) and all(gap.high is not None and gap.high < 0 for gap in gaps)

    @property
    def answer(self) -> Answer:
        """Which model to use, or that there is no telling."""
        leader, *others = self.entries
        own, name = leader.answer, leader.label
        if not others:
            return replace(own, sentence=f"{name} is the only model. {own.sentence}")
        if own.outcome == "fail":
            sentence = "Use none of these models: each fails a check."
            return Answer("fail", sentence, "The table says which.", own.step)
        peers = [each for each in others if each.answer.outcome == own.outcome]
        level = [each for each in peers if not self.beats(leader, each)]
        doubt = "" if own.outcome == "pass" else f" No model has passed yet. {own.sentence}"
        if level:
            sentence = f"{listed([name, *(each.label for each in level)])} cannot be told apart."
            grounds = self._why_level(leader, level[0])
            grounds += doubt or " Each passes every check, so any of them will do."
            return Answer("inconclusive", sentence, grounds, self._settling(leader) or own.step)
        standing = "passes every check" if own.outcome == "pass" else "fails no check"
        grounds = f"It alone {standing}."
        if peers:
            rivals = listed([each.label for each in peers])
            grounds = f"It {standing}, and is nearer to the target's look than {rivals}."
        baseline = "" if self.has_physical else own.baseline
        sentence = f"Use {name}." if own.outcome == "pass" else f"{name} leads, but is not cleared."
        return Answer(own.outcome, sentence, grounds + doubt, own.step, baseline)

    def _why_level(self, leader: Entry, other: Entry) -> str:
        if not self.judges:
            return "No encoder has scored the style of them all."
        if list(self.judges) == [leader.teacher]:
            return f"Only {leader.teacher} judged them, and {leader.label} was trained to match it."
        gaps = [difference(leader, other, frechet(each)) for each in self.judges]
        if any(gap.low is None for gap in gaps):
            return "They have no paired interval, which takes 10 patients a side."
        if any((gap.low or 0) > 0 for gap in gaps):
            return "The encoders disagree on which is nearer to the target's look."
        return "Their difference in style is no more than chance gives."

    def _settling(self, leader: Entry) -> Step | None:
        """What is lacking, if that is a fair judge."""
        if "step" in leader.runs[0].settings and list(self.judges) in ([], [leader.teacher]):
            fair = "resnet50" if leader.teacher == "dinov2_small" else "dinov2_small"
            path = leader.runs[0].path
            words = [f"checkpoint={path}", f"encoders=[{fair}]", f"output_dir={path}_{fair}"]
            advice = "Score each model with one more encoder, as here, and compare again."
            return Step(advice, ["evaluate", *words])
        return None


def frechet(encoder: str) -> str:
    """The name of its Fréchet distance."""
    return distance_names(encoder)[0]


def difference(one: Entry, other: Entry, name: str) -> Score:
    """A score less another model's, paired by patient. Several seeds add the luck of training."""
    samples = [one.values(name), other.values(name)]
    if not all(samples):
        return Score(None)
    value = fmean(samples[0]) - fmean(samples[1])
    terms = []
    for sign, entry in ((1, one), (-1, other)):
        for run in entry.runs:
            if not (errors := run.analysis and run.analysis.errors.get(name)):
                return Score(value)
            terms.append((sign / len(entry.runs), Estimate(0, errors.shares, errors.freedom)))
    if len({frozenset(each.contributions) for _, each in terms}) > 1:  # Patients were regrouped.
        return Score(value)
    paired = combine(value, terms)
    parts = [(paired.standard_error**2, paired.freedom)]
    parts += [(variance(each) / len(each), len(each) - 1) for each in samples if len(each) > 1]
    if not (total := sum(part for part, _ in parts)):
        return Score(value, value, value)
    freedom = total**2 / sum(part**2 / count for part, count in parts)  # Welch and Satterthwaite
    return interval(Estimate(value, {"all": math.sqrt(total)}, freedom))
