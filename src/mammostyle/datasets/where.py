"""Keep the records whose columns have given values."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.spreadsheet import column_name
from mammostyle.errors import UserError

_VALUES_SHOWN = 12


def select(
    records: Sequence[Record], where: Mapping[str, object], key: str
) -> tuple[list[Record], list[Skipped], list[str]]:
    """The records that meet every condition, the rest, and notes on values that match nothing.

    Values are compared as text, in any letter case. None matches an empty cell.
    """
    if not isinstance(where, Mapping):
        raise UserError(f"{key}.where is {where!r}. Give columns and values, as in {{view: CC}}.")
    if not where:
        return list(records), [], []
    table = [(record, _columns(record)) for record in records]
    names = sorted({name for _, cells in table for name in cells})
    skipped: list[Skipped] = []
    notes = []
    for heading, value in where.items():
        column = column_name(str(heading))
        if column not in names:
            raise UserError(
                f"{key}.where names the column {heading!r}. The columns are: {', '.join(names)}."
            )
        values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        wanted = {_text(one).casefold(): _text(one) for one in values}
        counts = Counter(_text(cells.get(column)) for _, cells in table)
        present = {cell.casefold() for cell in counts}
        absent = [text for folded, text in wanted.items() if folded not in present]
        if len(absent) == len(wanted):
            raise UserError(
                f"{key}.where.{heading} is {value!r}, which matches none of the {len(table):,} "
                f"images{' that the other conditions leave' if skipped else ''}. "
                f"They have: {_listing(counts)}."
            )
        if absent:
            notes.append(f"{key}.where.{heading}: no image has {', '.join(map(repr, absent))}.")
        kept = []
        for record, cells in table:
            if _text(cells.get(column)).casefold() in wanted:
                kept.append((record, cells))
            else:
                skipped.append(Skipped(record.file, f"left out by {key}.where.{heading}"))
        table = kept
    return [record for record, _ in table], skipped, notes


def _columns(record: Record) -> dict[str, object]:
    return {
        "file": record.file,
        "person": record.person,
        "side": record.side,
        "view": record.view,
        "scanner": record.scanner,
        "spacing": record.spacing_mm,
        "label": record.label,
        "density": record.density,
        "acquisition": record.acquisition,
        "lossy": record.lossy,
        "phantom": record.phantom,
        **record.extra,
    }


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _listing(counts: Counter[str]) -> str:
    shown = [f"{cell!r} ({count:,})" for cell, count in counts.most_common(_VALUES_SHOWN)]
    return ", ".join(shown) + (", …" if len(counts) > _VALUES_SHOWN else "")
