"""A comparison as Markdown, LaTeX, CSV and plots."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mammostyle.atomic import atomic_path, write_text
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.report.comparison import paper
from mammostyle.report.comparison.grouping import Comparison
from mammostyle.report.comparison.markup import (
    Table,
    latex_table,
    latex_text,
    markdown_table,
    markdown_text,
)
from mammostyle.report.comparison.plot import style_against_content
from mammostyle.report.comparison.ranking import Ranking, write_rankings
from mammostyle.report.comparison.tables import REFERENCES, notes, spread, tables

_KEY = (
    "A cell is the mean ± the standard deviation over n training seeds. Brackets after a kernel "
    "distance hold its deviation between subsets. Baseline is the untranslated source, and Real "
    "is other people's target images. n/a is undefined; that run's report.html says why."
)
_PHANTOM = "PHANTOM RESULTS: these images are synthetic, and say nothing about real mammograms."
_VALIDATION = (
    "These are not test scores. They are of the validation patients, who also choose checkpoints "
    "and settings, so they flatter the winner. Score it with `mammostyle evaluate`. An objective "
    "is the mean ± the standard deviation over seeds."
)
_CSV_COLUMNS = (
    *("group", "phantom", "task", "arm", "model", "score"),
    *("mean", "sd", "seeds", "paper", "split"),
)


class _Document:
    """The same content as Markdown and as LaTeX."""

    def __init__(self) -> None:
        self.markdown = ["# Comparison"]
        self.latex = [r"% Needs \usepackage{booktabs,graphicx}."]

    def heading(self, text: str) -> None:
        self.markdown.append(f"## {text}")
        self.latex.append(rf"\paragraph{{{text}}}")

    def paragraph(self, text: str) -> None:
        self.markdown.append(text)
        self.latex.append(latex_text(text))

    def remarks(self, remarks: Sequence[str]) -> None:
        if remarks:
            self.markdown.append("\n".join(f"- {markdown_text(remark)}" for remark in remarks))
            self.latex += map(latex_text, remarks)

    def table(self, table: Table, suffix: str = "") -> None:
        self.markdown += [f"### {markdown_text(table.title + suffix)}", markdown_table(table)]
        self.latex.append(latex_table(table, table.title + suffix))


def write_comparison(
    comparisons: Sequence[Comparison], folder: Path, rankings: Sequence[Ranking] = ()
) -> str:
    """Replace any earlier comparison in `folder`, and return the Markdown.

    `rankings` are of validation patients, so they have a section and a CSV file of their own.
    """
    document = _Document()
    records: list[dict[str, object]] = []
    for stale in [*folder.glob("style_against_content_[0-9]*.png"), folder / "validation.csv"]:
        stale.unlink(missing_ok=True)
    if comparisons:
        document.paragraph(_KEY)
    for group, comparison in enumerate(comparisons, 1):
        several = len(comparisons) > 1
        tags = [f"group {group}"] * several + ["phantoms"] * comparison.phantom
        tags += ["validation patients"] * (comparison.split == "validation")
        if several:
            document.heading(f"Group {group} of {len(comparisons)}")
        document.remarks([_PHANTOM] * comparison.phantom + notes(comparison))
        for table in tables(comparison):
            document.table(table, f" ({', '.join(tags)})" if tags else "")
        records += [{"group": group, **record} for record in _records(comparison)]
        if comparison.encoders:
            name = f"style_against_content_{group}.png"
            with atomic_path(folder / name) as draft:
                style_against_content(comparison).savefig(draft, dpi=150)
            document.markdown.append(f"![Style against content]({name})")
    if rankings:
        document.heading("Sweeps with jobs that have no test scores")
        document.paragraph(_VALIDATION)
        for ranking in rankings:
            document.table(ranking.table())
            document.remarks(ranking.notes())
        write_rankings(rankings, folder / "validation.csv")
    text = "\n\n".join(document.markdown) + "\n"
    write_csv(folder / "comparison.csv", records, _CSV_COLUMNS)
    write_text(folder / "comparison.tex", "\n\n".join(document.latex) + "\n")
    write_text(folder / "comparison.md", text)
    return text


def _records(comparison: Comparison) -> Iterator[dict[str, object]]:
    """Every score at full precision, also those that the tables have no room for."""
    for task in comparison.tasks:
        reference = comparison.reference(task)
        peers = [run for run in comparison.runs if run.task == task and paper.replicates(run)]
        baseline = paper.published(peers[0], baseline=True) if peers else {}
        columns = [
            ("translated", variant.label, runs, paper.published(runs[0]))
            for variant in comparison.variants
            if (runs := variant.seeds(task))
        ] + [
            (arm, "", [reference], baseline if arm == "untranslated" else {})
            for arm in REFERENCES
            if arm in reference.arms
        ]
        for arm, model, runs, published in columns:
            for name in dict.fromkeys(name for run in runs for name in run.arms[arm]):
                score = spread(runs, arm, name)
                yield {
                    "phantom": comparison.phantom,
                    "task": task,
                    "arm": arm,
                    "model": model,
                    "score": name,
                    "mean": score.mean,
                    "sd": score.deviation,
                    "seeds": score.seeds if arm == "translated" else None,
                    "paper": published.get(name),
                    "split": comparison.split,
                }
