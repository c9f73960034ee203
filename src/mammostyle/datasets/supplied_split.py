"""The split that a user or a dataset supplies."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from mammostyle.datasets.cells import folded, is_blank
from mammostyle.datasets.headings import letters
from mammostyle.datasets.patients import group_images
from mammostyle.datasets.record import SPLITS, Record, Split
from mammostyle.datasets.written import current_columns, users_split_column

_SPELLINGS: dict[Split, str] = {
    "train": "train|training|trainval",
    "validation": "val|valid|validate|validation|dev|development|tune|tuning",
    "test": "test|testing|holdout|heldout",
}
# These may hold anything, so unlike `split` they count only where they name a split.
_OTHER_COLUMNS = re.compile(
    r"(sub)?set|partition|(data(set)?)?splits?|(split)?train(val)?test(split)?"
)
_NNUNET = {"imagesTr": "train", "imagesVal": "val", "imagesTs": "test"}
_VAGUE = re.compile(r"dev|tun|valid(?!ation)", re.IGNORECASE)
_FILLER = re.compile(
    r"(data)?sets?|data|split|(image|img|file|case|patient|png|jpe?g|tiff?|dicom|mammogram)s?"
    r"|dcm|external|internal|final|\d+"
)


@lru_cache
def parse_split(text: str | None) -> Split | None:
    """`Training`, `hold-out` and `test set` name a split; a fold's number names none."""
    word = re.sub(r"[-_. ]", "", folded(text or "")).removesuffix("set")
    return next((split for split, words in _SPELLINGS.items() if word in words.split("|")), None)


def split_column(cells: Mapping[str, str]) -> str | None:
    """The name of the column that gives this row's split, if any."""
    if "split" in cells:
        return "split"
    others = (column for column in cells if _OTHER_COLUMNS.fullmatch(letters(column)))
    return next((column for column in others if parse_split(cells[column])), None)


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


def folder_split(name: str) -> tuple[Split, str] | None:
    """The split in a folder's name, and its other words: GE_test_images gives test and `ge`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _NNUNET.get(name, name)).casefold()
    words = re.findall(r"h[eo]ld[-_ ]?out|[^\W\d_]+|\d+", spaced)
    words = [re.sub(r"(?<=.)(images|imgs|data(set)?)$", "", word) for word in words]
    if not (splits := [*filter(None, map(parse_split, words))]):
        return None
    if {"train", "test"} <= {*splits}:  # train_test_split/ holds both.
        return None
    rest = [word for word in words if not parse_split(word) and not _FILLER.fullmatch(word)]
    return min(splits, key=SPLITS.index), " ".join(rest)


def with_split_of_folders(records: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """Let folders such as test/ supply a split. Also return the files whose cell they overrule."""
    folders = _splits_of_folders([record.file for record in records])
    if not folders:
        return list(records), []
    settled, overruled = [], []
    for record in records:
        cell, folder = _cell(record), folders.get(record.file)
        stated = parse_split(cell)
        if folder and stated and SPLITS.index(folder) > SPLITS.index(stated):
            overruled.append(record.file)
            cell = None
        cells = {**record.extra, users_split_column(record.extra): cell or folder or ""}
        settled.append(replace(record, extra=cells))
    return settled, overruled


def _splits_of_folders(files: Sequence[str]) -> dict[str, Split]:
    """The most held-out split on each file's path; empty unless the folders part the files."""
    paths = {file: file.split("/")[:-1] for file in files if not file.startswith(("/", "../"))}
    # A folder around every image parts nothing.
    shared = len(posixpath.commonprefix([*paths.values()]))
    names = {name for path in paths.values() for name in path[shared:]}
    named = {name: found for name in names if (found := folder_split(name))}
    kin = defaultdict(set)
    for split, rest in named.values():
        kin[rest].add(split)
    # Without a counterpart, stress_test/, dev/ and valid/ may mean anything.
    splits = {
        name: split
        for name, (split, rest) in named.items()
        if len(kin[rest]) > 1 or (not rest and split != "train" and not _VAGUE.search(name))
    }
    passed = {
        file: [splits[name] for name in path[shared:] if name in splits]
        for file, path in paths.items()
    }
    return {file: max(each, key=SPLITS.index) for file, each in passed.items() if each}


def _cell(record: Record) -> str | None:
    cells = current_columns(record.extra)
    column = split_column(cells)
    return cells[column] if column and not is_blank(cells[column]) else None
