"""`comparison.html`: for each task a recommendation, the ranked table and one mammogram."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np

from mammostyle.evaluation.scorecard import Score
from mammostyle.report import glossary
from mammostyle.report.answer import listed
from mammostyle.report.comparison.ranking import Ranking
from mammostyle.report.comparison.runs import Run
from mammostyle.report.comparison.standings import Entry, Standings, difference, frechet
from mammostyle.report.comparison.tables import notes, spread
from mammostyle.report.galleries import without_air
from mammostyle.report.glossary import Term, number
from mammostyle.report.pictures import Pixels, Strip
from mammostyle.report.rendering import Cell, Table, write_page
from mammostyle.report.tables import score_cell

_MAIN = ("grain_ratio", "unexplained_structure", "planted_gain_low", "ssim")
_REFERENCES = {
    "untranslated": "Doing nothing",
    "physical": "Physical baseline",
    "real": "Real target images",
}
_DIRECTIONS: dict[str, tuple[str, Callable[[float], float]]] = {
    "lower": ("↓", lambda value: value),
    "higher": ("↑", lambda value: -value),
    "nearer 0": ("→0", abs),
    "nearer 1": ("→1", lambda value: abs(value - 1)),
}
_MOST_PAIRED = 5  # Of more models, only the first is set against each other.
_MOST_SHOWN = 10


def write_standings(tasks: Sequence[Standings], sweeps: Sequence[Ranking], path: Path) -> None:
    """`sweeps` have validation scores alone, and stand below the tasks."""
    tables = [
        (Table(t.title, t.heading, [[*map(Cell, row)] for row in t.rows]), sweep.notes())
        for sweep in sweeps
        for t in [sweep.table()]
    ]
    write_page("comparison.html", {"tasks": [*map(_parts, tasks)], "sweeps": tables}, path)


def _parts(standings: Standings) -> dict[str, object]:
    comparison, entries = standings.comparison, standings.entries
    terms = glossary.all_terms(comparison.encoders)
    others = [name for name in entries[0].runs[0].arms["translated"] if name not in terms]
    terms |= {name: Term(name) for name in others}
    shared = {name: term for name, term in terms.items() if all(e.values(name) for e in entries)}
    main = {n: shared[n] for n in (*map(frechet, standings.judges), *_MAIN) if n in shared}
    pictures, unseen = _pictures(entries[:_MOST_SHOWN])
    return {
        "standings": standings,
        "people": entries[0].runs[0].settings["source"]["people"],
        "ranked": _ranked(standings, main),
        "main": main.values(),
        "paired": _paired(standings, shared),
        "every": _every(entries, shared),
        "pictures": pictures,
        "unseen": [*unseen, *(each.label for each in entries[_MOST_SHOWN:])],
        "cautions": [*_cautions(entries)],
        "notes": notes(comparison),
    }


def _ranked(standings: Standings, terms: Mapping[str, Term]) -> Table:
    entries = standings.entries
    columns = [_cells(entries, name, term) for name, term in terms.items()]
    rows = []
    for rank, (entry, *cells) in enumerate(zip(entries, *columns, strict=True), 1):
        outcome, seeds = entry.answer.outcome, len(entry.runs)
        topics = ", ".join(entry.topics(outcome)) * (outcome != "pass")
        name = Cell(f"{rank}. {entry.label}", f"{seeds} seeds" if seeds > 1 else "")
        rows.append([name, Cell(outcome, topics, tone=outcome), *cells])
    arms = standings.comparison.reference(standings.task).arms
    for arm, label in _REFERENCES.items():
        if arm in arms and not (arm == "physical" and standings.has_physical):
            cells = [score_cell(arms[arm].get(name)) for name in terms]
            rows.append([Cell(label, "for reference"), Cell(), *cells])
    return Table("", ["Model", "Verdict", *map(_heading, terms.values())], rows)


def _every(entries: Sequence[Entry], terms: Mapping[str, Term]) -> Table:
    rows = [[Cell(_heading(term)), *_cells(entries, name, term)] for name, term in terms.items()]
    return Table("", ["Score", *(each.label for each in entries)], rows)


def _heading(term: Term) -> str:
    return f"{term.label}\xa0{_DIRECTIONS[term.better][0]}" if term.better else term.label


def _cells(entries: Sequence[Entry], name: str, term: Term) -> list[Cell]:
    """One for each model. Those that read as the best does are marked, unless all do."""
    cells = []
    for entry in entries:
        seeds = spread(entry.runs, "translated", name)
        several = Cell(number(seeds.mean), f"± {number(seeds.deviation, digits=2)}")
        one = score_cell(entry.runs[0].arms["translated"][name])
        cells.append(several if len(entry.runs) > 1 else one)
    if not term.better or len({cell.text for cell in cells}) == 1:
        return cells
    best = min((fmean(each.values(name)) for each in entries), key=_DIRECTIONS[term.better][1])
    return [replace(cell, is_best=cell.text == number(best)) for cell in cells]


def _paired(standings: Standings, terms: Mapping[str, Term]) -> Table:
    def cell(gap: Score) -> Cell:
        return replace(score_cell(gap), is_best=(gap.low or 0) > 0 or (gap.high or 0) < 0)

    entries = standings.entries
    names = [n for n in (*map(frechet, standings.comparison.encoders), "ssim") if n in terms]
    rows = [
        [Cell(f"{one.label} less {other.label}"), *(cell(difference(one, other, n)) for n in names)]
        for one, other in combinations(entries, 2)
        if len(entries) <= _MOST_PAIRED or one is entries[0]
    ]
    return Table("Paired differences", ["Models", *(_heading(terms[n]) for n in names)], rows)


def _cautions(entries: Sequence[Entry]) -> Iterator[str]:
    limits = {
        (check.name, check.rule, check.threshold)
        for entry in entries
        for run in entry.runs
        if run.analysis
        for finding in run.analysis.verdict.values()
        for check in finding.checks
    }
    checks = [(name, rule) for name, rule, _ in sorted(limits)]
    if unequal := [*dict.fromkeys(each[0] for each in checks if checks.count(each) > 1)]:
        yield (
            f"These verdicts had different limits on {listed(unequal)}, so the order may be "
            "unfair. Score the runs again with the same verdict keys."
        )


def _pictures(entries: Sequence[Entry]) -> tuple[list[Strip], list[str]]:
    """One mammogram under each model, and the models that did not save that one."""
    saved = {e.label: found for e in entries if (found := _first_whole(e.runs[0]))}
    if not saved:
        return [], [each.label for each in entries]
    alike = [
        [label for label, (other, _) in saved.items() if _same(layers[0], other[0])]
        for layers, _ in saved.values()
    ]
    labels = max(alike, key=len)
    first, real = saved[labels[0]]
    layers = [first[0]]
    for label in labels:
        # Each run has its own white. The real image, which they share, tells by how much.
        own = saved[label][1]
        ratio = real.mean() / own.mean() if real.shape == own.shape and own.any() else 1
        layers.append(saved[label][0][1] * ratio)
    panels = without_air(["Source", *labels], np.stack(layers), np.max(layers[1:], axis=0))
    panels += without_air(["Real target"], real[None], real) if real.size else []
    return [Strip([each]) for each in panels], [e.label for e in entries if e.label not in labels]


def _first_whole(run: Run) -> tuple[Pixels, Pixels] | None:
    """The layers of a run's first whole image, and its first real one, which may be empty."""
    kinds = [(e.gallery, e.is_real) for e in run.analysis.examples] if run.analysis else []
    if ("whole", False) not in kinds or not (run.path / "examples.npz").exists():
        return None
    with np.load(run.path / "examples.npz") as arrays:
        ours = arrays[arrays.files[kinds.index(("whole", False))]]
        if ("whole", True) not in kinds:
            return ours, np.empty((0, 0), np.float32)
        return ours, arrays[arrays.files[kinds.index(("whole", True))]][0]


def _same(one: Pixels, other: Pixels) -> bool:
    return one.shape == other.shape and np.allclose(one, other, atol=0.01)
