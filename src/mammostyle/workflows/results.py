"""What the verbs return: a folder, with its tables as DataFrames."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from rich.console import RenderableType

from mammostyle.datasets.spreadsheet import read_table

_ROWS_SHOWN = 40


@dataclass(frozen=True)
class Result:
    """A verb's output. It stands for its `folder` wherever a path is taken."""

    folder: Path
    lines: Sequence[str] = field(default=(), repr=False)
    """What the command prints."""

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def tables(self) -> Iterable[RenderableType]:
        """What a terminal shows above `footer`."""
        return ()

    def footer(self) -> str:
        """The text with which the command ends."""
        return str(self)

    def _table(self) -> pd.DataFrame | None:
        return None

    def _repr_html_(self) -> str:
        table = self._table()
        shown = "" if table is None else table.to_html(max_rows=_ROWS_SHOWN, index=False)
        return f"<pre>{html.escape(str(self))}</pre>{shown}"


def text_table(path: Path, numbers: Sequence[str] = ()) -> pd.DataFrame:
    """One of our CSV files. All but `numbers` stay text, so that ids keep their leading zeros."""
    table = pd.DataFrame([row.cells for row in read_table(path)])
    for name in table.columns.intersection(numbers):
        table[name] = pd.to_numeric(table[name].where(table[name] != ""))
    return table
