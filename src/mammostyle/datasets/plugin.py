"""A layout of the user's own, whose reader gives the rows that a `labels.csv` would have."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mammostyle.datasets import folder
from mammostyle.datasets.record import Domain
from mammostyle.datasets.scan import Tree
from mammostyle.datasets.spreadsheet import Row, column_name
from mammostyle.errors import UserError


def read_rows(name: str, reader: Callable[[Path], Any], tree: Tree) -> Domain:
    """The images that `reader` lists, checked as a table's are."""
    found = reader(tree.root)
    entries = found.to_dict("records") if isinstance(found, pd.DataFrame) else list(found or ())
    if not all(isinstance(each, Mapping) for each in entries):
        raise UserError(
            f"The reader of the layout {name} must give a dictionary for each image, such as "
            "{'file': 'a.png', 'person': '007'}, or a DataFrame with those columns."
        )
    table = Path(f"layout {name}")
    rows = [
        Row(table, number, {column_name(str(key)): _cell(value) for key, value in entry.items()})
        for number, entry in enumerate(entries, 1)
    ]
    return folder.read_listed(tree, table, rows)


def _cell(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return json.dumps(
            value, default=lambda x: x.tolist() if hasattr(x, "tolist") else os.fspath(x)
        )
    return "" if pd.isna(value) else str(value).strip()
