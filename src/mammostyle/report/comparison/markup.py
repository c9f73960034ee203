"""Tables and text as Markdown and as LaTeX, with whatever a name holds escaped."""

import re
from dataclasses import dataclass

from mammostyle.report.saved_settings import printable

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


@dataclass(frozen=True)
class Table:
    """A table of plain text, not yet escaped."""

    title: str
    heading: list[str]
    rows: list[list[str]]


def markdown_text(text: str) -> str:
    """`text` on one line, escaped for Markdown."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def markdown_table(table: Table) -> str:
    """A Markdown table, padded so that it reads as a table in a terminal too."""
    grid = [[markdown_text(cell) for cell in row] for row in (table.heading, *table.rows)]
    first, *widths = (max(3, *map(len, column)) for column in zip(*grid, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in grid]
    lines.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def latex_text(text: str) -> str:
    """`text` on one line, escaped for LaTeX."""
    return printable(text).translate(_LATEX)


def latex_table(table: Table, caption: str) -> str:
    """A booktabs table, shrunk to the line's width if it is wider."""
    heading, *rows = (
        " & ".join(map(latex_text, row)) + r" \\" for row in (table.heading, *table.rows)
    )
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{latex_text(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.heading) - 1)}}}",
        *(r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)
