"""The `labels.csv` that makes a translated dataset a folder domain."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from mammostyle.datasets.splits import HashedSplit
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import SPLITS
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.inference.dataset import Recipe
from mammostyle.inference.journal import Written


def write_labels(
    path: Path,
    written: Mapping[Record, Sequence[Written]],
    recipe: Recipe,
    split: HashedSplit | None,
    keep_columns: Collection[str] = (),
) -> None:
    """Under pseudonyms, of the source's further columns only `keep_columns` are carried along."""
    rows = []
    for record, files in written.items():
        # Any column of the user's may hold an id or a path.
        carried = {
            column: cell
            for column, cell in record.extra.items()
            if not recipe.names.secret or column in (*keep_columns, "split")
        }
        for each in files:
            row = _row(record, each, recipe, _split(record, split))
            for column, cell in carried.items():
                while column in row:
                    column = f"source_{column}"
                row[column] = cell
            rows.append(row)
    # In the source's order, pseudonyms could be matched to a sorted list of ids.
    rows.sort(key=lambda row: str(row["file"]))
    write_csv(path, rows, list(dict.fromkeys(column for row in rows for column in row)))


def _split(record: Record, split: HashedSplit | None) -> str:
    if split is None:
        return "unknown"
    names = filter(None, (record.person, record.twin, record.fingerprint))
    found = {split.find(name) for name in names}
    return next((each for each in SPLITS if each in found), "unseen")


def _row(record: Record, written: Written, recipe: Recipe, split: str) -> dict[str, object]:
    masks = written.masks
    # Most patches of a malignant breast hold no lesion.
    labelled = not written.origin or masks or written.boxes
    return {
        "file": written.file,
        "person": recipe.names.person(record),
        "side": record.side,
        "view": record.view,
        "label": record.label if labelled else None,
        "density": record.density,
        "spacing": written.spacing_mm,
        "mask": json.dumps(masks) if len(masks) > 1 else "".join(masks),
        "boxes": json.dumps(written.boxes) if written.boxes else "",
        "phantom": str(record.phantom or recipe.phantom).lower(),
        "split": split,
        "source_file": "" if recipe.names.secret else record.file,
        "source_scanner": record.scanner,
        "translator": recipe.model,
        "strength": recipe.strength,
        "variant": written.variant,
        "clipped": written.clipped,
        **({"image_label": record.label} if written.origin else {}),
        **dict(zip(("row", "column"), written.origin, strict=False)),
    }
