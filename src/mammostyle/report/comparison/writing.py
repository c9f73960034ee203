"""A comparison as Markdown, LaTeX, CSV and plots."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mammostyle.atomic import atomic_path, write_text
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.report.comparison import paper
from mammostyle.report.comparison.grouping import Comparison
from mammostyle.report.comparison.plot import style_against_content
from mammostyle.report.comparison.tables import REFERENCES, Table, notes, spread, tables
from mammostyle.report.dotted import printable

_KEY = (
    "A cell is the mean ± the standard deviation over n training seeds. Brackets after a kernel "
    "distance hold its deviation between subsets. Baseline is the untranslated source, and Real "
    "is other people's target images. n/a is undefined; that run's report.html says why."
)
_PHANTOM = "PHANTOM RESULTS: these images are synthetic, and say nothing about real mammograms."
_CSV_COLUMNS = ("group", "phantom", "task", "arm", "model", "score", "mean", "sd", "seeds", "paper")
# An underscore inside a word means nothing to Markdown.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's `\\`, these would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "→": r"$\rightarrow$",
        "±": r"$\pm$",
    }
)


def write_comparison(comparisons: Sequence[Comparison], folder: Path) -> str:
    """Replace any earlier comparison in `folder`, and return the Markdown."""
    markdown = ["# Comparison", _KEY]
    latex = [r"% Needs \usepackage{booktabs,graphicx}.", _latex(_KEY)]
    records: list[dict[str, object]] = []
    for stale in folder.glob("style_against_content_[0-9]*.png"):
        stale.unlink()
    for group, comparison in enumerate(comparisons, 1):
        tags = [f"group {group}"] * (len(comparisons) > 1) + ["phantoms"] * comparison.phantom
        suffix = f" ({', '.join(tags)})" if tags else ""
        remarks = [_PHANTOM] * comparison.phantom + notes(comparison)
        if len(comparisons) > 1:
            markdown.append(f"## Group {group} of {len(comparisons)}")
            latex.append(rf"\paragraph{{Group {group} of {len(comparisons)}}}")
        if remarks:
            markdown.append("\n".join(f"- {_markdown(remark)}" for remark in remarks))
            latex += map(_latex, remarks)
        for table in tables(comparison):
            markdown += [f"### {_markdown(table.title + suffix)}", _markdown_table(table)]
            latex.append(_latex_table(table, table.title + suffix))
        records += [{"group": group, **record} for record in _records(comparison)]
        if comparison.encoders:
            name = f"style_against_content_{group}.png"
            with atomic_path(folder / name) as draft:
                style_against_content(comparison).savefig(draft, dpi=150)
            markdown.append(f"![Style against content]({name})")
    text = "\n\n".join(markdown) + "\n"
    write_csv(folder / "comparison.csv", records, _CSV_COLUMNS)
    write_text(folder / "comparison.tex", "\n\n".join(latex) + "\n")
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
            for name in runs[0].arms[arm]:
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
                }


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _markdown_table(table: Table) -> str:
    """Padded, so that it reads as a table in a terminal too."""
    grid = [[_markdown(cell) for cell in row] for row in (table.heading, *table.rows)]
    first, *widths = (max(3, *map(len, column)) for column in zip(*grid, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in grid]
    lines.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def _latex_table(table: Table, caption: str) -> str:
    heading, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.heading, *table.rows))
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.heading) - 1)}}}",
        *(r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)
