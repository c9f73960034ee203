"""The `labels.csv` that makes a translated dataset a folder domain."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from mammostyle.datasets.labels import LESION_TYPE
from mammostyle.datasets.patients import group_images
from mammostyle.datasets.reading import MAX_SPACING_MM, MIN_SPACING_MM
from mammostyle.datasets.record import SPLITS, Box, Record, Split
from mammostyle.datasets.splits import HashedSplit
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.datasets.supplied_split import split_column
from mammostyle.datasets.written import current_columns, is_translation, patient_cells
from mammostyle.inference.dataset import Recipe
from mammostyle.inference.journal import Written

# Those of our columns that a user's table may have too.
_COMMON_WORDS = (
    *("source_file", "strength", "variant", "clipped"),
    *("image_label", "row", "column", "acquisition"),
)


def write_labels(
    path: Path,
    written: Mapping[Record, Sequence[Written]],
    recipe: Recipe,
    split: HashedSplit | None,
    keep_columns: Collection[str] = (),
) -> None:
    """Write `labels.csv`. Under pseudonyms, further columns go, but split and `keep_columns`."""
    splits = _translator_splits(list(written), split)
    rows = []
    for record, files in written.items():
        carried = dict(current_columns(record.extra))
        again = is_translation(carried)
        if recipe.names.secret:  # Any column of the user's may hold an id or a path.
            kept = (*keep_columns, split_column(carried))
            carried = {column: cell for column, cell in carried.items() if column in kept}
        for each in files:
            ours = _provenance(record, each, recipe, splits[record])
            rows.append(_joined(_labels(record, each, recipe) | ours, carried, again))
    # In the source's order, pseudonyms could be matched to a sorted list of ids.
    rows.sort(key=lambda row: str(row["file"]))
    write_csv(path, rows, list(dict.fromkeys(column for row in rows for column in row)))


def _translator_splits(records: Sequence[Record], split: HashedSplit | None) -> dict[Record, str]:
    if split is None:
        return dict.fromkeys(records, "unknown")
    group_of = group_images(records)
    found: dict[str, set[Split]] = defaultdict(set)
    for record, splits in zip(records, split.splits_of(records), strict=True):
        found[group_of[record.fingerprint]] |= splits
    return {
        record: next(
            (each for each in SPLITS if each in found[group_of[record.fingerprint]]), "unseen"
        )
        for record in records
    }


def _joined(
    ours: Mapping[str, object], carried: Mapping[str, str], again: bool
) -> dict[str, object]:
    """The user's columns keep their names. Those of an earlier translation make way for ours."""
    row: dict[str, object] = {}
    for column, cell in ours.items():
        aside = f"translator_{column}"
        users = column in _COMMON_WORDS and (aside if again else column) in carried
        row[aside if users else column] = cell
    for column, cell in carried.items():
        while column in row:
            column = f"source_{column}"
        row[column] = cell
    return row


def _labels(record: Record, written: Written, recipe: Recipe) -> dict[str, object]:
    """The columns of any folder domain."""
    masks, names, spacing = written.masks, recipe.names, written.spacing_mm
    # Most patches of a malignant breast hold no lesion.
    labelled = not written.origin or masks or written.boxes
    return {
        "file": written.file,
        **patient_cells(record, names.person(record), secret=names.secret),
        "side": record.side,
        "view": record.view,
        "label": record.label if labelled else None,
        "density": record.density,
        "acquisition": record.acquisition,
        "spacing": spacing if spacing and MIN_SPACING_MM <= spacing <= MAX_SPACING_MM else None,
        "mask": json.dumps(masks) if len(masks) > 1 else "".join(masks),
        "boxes": json.dumps(written.boxes) if written.boxes else "",
        **({LESION_TYPE: _categories(record, written)} if record.findings else {}),
        "phantom": str(record.phantom or recipe.phantom).lower(),
    }


def _categories(record: Record, written: Written) -> str:
    """One text if all of the file's masks and boxes share it, or else a JSON list."""
    marks: list[Path | Box | None] = [*record.masks, *record.boxes]
    shown = [marks[index] for index in written.marks] if written.origin else marks or [None]
    texts = [
        "; ".join(sorted({each.category for each in record.findings if each.mark == mark}))
        for mark in shown
    ]
    return json.dumps(texts) if len(set(texts)) > 1 else "".join(texts[:1])


def _provenance(record: Record, written: Written, recipe: Recipe, split: str) -> dict[str, object]:
    return {
        "translator_split": split,
        "source_file": "" if recipe.names.secret else record.file,
        "source_scanner": record.scanner,
        "translator": recipe.model,
        "strength": recipe.strength,
        "variant": written.variant,
        "clipped": written.clipped,
        **({"image_label": record.label} if written.origin else {}),
        **dict(zip(("row", "column"), written.origin, strict=False)),
    }
