"""Keep special images, such as spot views and implants, from being pooled with standard views."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mammostyle.datasets.cells import folded, is_blank
from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.spreadsheet import column_name
from mammostyle.imaging.acquisition import ACQUISITIONS, STANDARD

COLUMN = "acquisition"
_LEFT_OUT = "left out by default as a special image"


def with_listed_acquisition(record: Record) -> Record:
    """A table's cell outranks the header, unless the user means something else by the column."""
    cell = record.extra.get(COLUMN)
    if cell is None or (kind := "" if is_blank(cell) else folded(cell)) not in ("", *ACQUISITIONS):
        return record
    extra = {name: each for name, each in record.extra.items() if name != COLUMN}
    return replace(record, acquisition=kind or record.acquisition, extra=extra)


def without_special_images(
    records: Sequence[Record], filtered_by: Iterable[str], key: str
) -> tuple[list[Record], list[Skipped]]:
    """The standard views, and the rest. All stay if they are of one kind, or were chosen by kind.

    `filtered_by` are the columns of `where`, and `key` is the domain's name in the configuration.
    """
    chosen = COLUMN in (column_name(str(name)) for name in filtered_by) and not any(
        COLUMN in record.extra for record in records
    )
    if chosen or len({record.acquisition for record in records}) == 1:
        return list(records), []
    return [record for record in records if record.acquisition == STANDARD], [
        Skipped(
            record.file,
            f"{_LEFT_OUT} ({record.acquisition}); to use it, give "
            f"{key}.special_images=true or {key}.where.acquisition={record.acquisition}",
        )
        for record in records
        if record.acquisition != STANDARD
    ]


def special_kind(skipped: Skipped) -> str | None:
    """The kind of acquisition for which a file was left out, if that was why."""
    found = re.match(rf"{_LEFT_OUT} \((\w+)\)", skipped.reason)
    return found[1] if found else None
