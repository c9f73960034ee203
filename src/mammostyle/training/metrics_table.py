"""`metrics.csv`"""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger

from mammostyle.atomic import write_text


class MetricsTable(Logger):
    """A row for each call, after those that `file` holds up to the resumed `first_step`.

    Lightning's CSVLogger deletes an earlier table, and rewrites its own in place for a new column.
    Here rows are appended, and the file is otherwise replaced whole.
    """

    name, version = "metrics", ""

    def __init__(self, file: Path, first_step: int) -> None:
        super().__init__()
        self.file = file
        self.columns: set[str] = set()
        # Version 0.1.0 kept the table under this name while it rewrote it.
        spare = file.with_suffix(".before_resuming.csv")
        self._replace(
            row
            for row in read_rows(spare if spare.exists() else file)
            # The test is the last thing to be logged, and is about to be repeated.
            if int(row["step"]) <= first_step and not any(key.startswith("test/") for key in row)
        )
        spare.unlink(missing_ok=True)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {name: float(value) for name, value in metrics.items()} | {"step": step}
        if row.keys() <= self.columns:
            with self.file.open("a", encoding="utf-8", newline="") as file:
                csv.DictWriter(file, sorted(self.columns), lineterminator="\n").writerow(row)
        else:
            self._replace([*read_rows(self.file), row])

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in `config.yaml`."""

    def _replace(self, rows: Iterable[Mapping[str, object]]) -> None:
        rows, text = list(rows), io.StringIO()
        self.columns = {"step"}.union(*rows)
        writer = csv.DictWriter(text, sorted(self.columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.file, text.getvalue())


def read_rows(file: Path) -> list[dict[str, str]]:
    """Without empty cells, and without a last line that a kill or a full disk has cut short."""
    lines = file.read_text(encoding="utf-8").split("\n")[:-1] if file.exists() else []
    return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(lines)]
