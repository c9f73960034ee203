"""The split that a user or a dataset supplies."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mammostyle.datasets.labels import is_blank
from mammostyle.datasets.patients import group_images
from mammostyle.datasets.record import SPLITS, Record, Split
from mammostyle.datasets.written import current_columns

_SPELLINGS: dict[Split, str] = {
    "train": "train|training|trainval",
    "validation": "val|valid|validate|validation|dev|development|tune|tuning",
    "test": "test|testing|holdout|heldout",
}
# These may hold anything, so unlike `split` they count only where they name a split.
_OTHER_COLUMNS = ("set", "subset", "partition", "data_split", "dataset_split")


def parse_split(text: str | None) -> Split | None:
    """`Training`, `hold-out` and `test set` name a split; a fold's number names none."""
    word = re.sub(r"[-_. ]", "", (text or "").casefold()).removesuffix("set")
    return next((split for split, words in _SPELLINGS.items() if word in words.split("|")), None)


def split_column(cells: Mapping[str, str]) -> str | None:
    """The name of the column that gives this row's split, if any."""
    if "split" in cells:
        return "split"
    return next((column for column in _OTHER_COLUMNS if parse_split(cells.get(column))), None)


def with_supplied_split(records: Sequence[Record]) -> list[Record]:
    """Fill in `split` and `held_out`. Give every image of the root, before any is filtered out."""
    cells = [_cell(record) for record in records]
    if not any(cells):
        return list(records)
    group_of = group_images(records)
    held_out: dict[str, Split] = {}
    for record, cell in zip(records, cells, strict=True):
        if (split := parse_split(cell)) and split != "train":
            group = group_of[record.fingerprint]
            held_out[group] = max(split, held_out.get(group, split), key=SPLITS.index)
    return [
        replace(record, split=cell, held_out=held_out.get(group_of[record.fingerprint]))
        for record, cell in zip(records, cells, strict=True)
    ]


def with_split_of_folders(records: Sequence[Record]) -> list[Record]:
    """Folders such as train/ and test/ supply a split where no column does."""
    found = [next(filter(parse_split, record.file.split("/")[:-1]), "") for record in records]
    if len({*map(parse_split, found)} - {None}) < 2 or any(map(_cell, records)):
        return list(records)
    return [
        replace(record, extra={**record.extra, "split": folder})
        for record, folder in zip(records, found, strict=True)
    ]


def _cell(record: Record) -> str | None:
    cells = current_columns(record.extra)
    column = split_column(cells)
    return cells[column] if column and not is_blank(cells[column]) else None
