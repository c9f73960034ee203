"""Keep the records whose columns have given values, or group them by one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from mammostyle.datasets import labels
from mammostyle.datasets.cells import canonical, comparable, is_blank
from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.spreadsheet import column_name
from mammostyle.errors import UserError
from mammostyle.settings import flatten

_VALUES_SHOWN = 12
# A value is read as a cell of its column would be.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "side": labels.spell_side,
    "label": labels.spell_label,
    "density": labels.spell_density,
    "scanner": labels.spell_scanner,
    labels.LESION_TYPE: labels.spell_category,
}


def select(
    records: Sequence[Record], where: Mapping[str, object], key: str
) -> tuple[list[Record], list[Skipped], list[str]]:
    """The records that meet every condition, the rest, and notes on values that match nothing.

    None matches an empty cell. The values of `lesion_type` also decide which marks are lesions.
    """
    if not isinstance(where, Mapping):
        raise UserError(f"{key}.where is {where!r}. Give columns and values, as in {{view: CC}}.")
    if not where:
        return list(records), [], []
    table = [(record, columns(record)) for record in records]
    names = {comparable(name): name for _, cells in table for name in cells}
    skipped: list[Skipped] = []
    notes = []
    # A configuration parts a heading at its dots.
    for heading, value in flatten(where):
        name = f"{key}.where.{heading}"
        if (column := names.get(comparable(column_name(heading)))) is None:
            listed = ", ".join(sorted(names.values()))
            raise UserError(f"{key}.where names the column {heading!r}. The columns are: {listed}.")
        values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        held = [_texts(cells.get(column)) for _, cells in table]
        counts = Counter(chain.from_iterable(held))
        matches = _matches(column, [_text(one) for one in values], counts)
        absent = [text for text, cells in matches.items() if not cells]
        if len(absent) == len(matches):
            raise UserError(
                f"{name} is {value!r}, which matches none of the {len(table):,} "
                f"images{' that the other conditions leave' if skipped else ''}. "
                f"They have: {_listing(counts)}."
            )
        if absent:
            _refuse_parted(name, absent, counts)
            notes.append(f"{name}: no image has {', '.join(map(repr, absent))}.")
        wanted = set().union(*matches.values())
        kept = []
        for (record, cells), texts in zip(table, held, strict=True):
            if wanted.isdisjoint(texts):
                skipped.append(Skipped(record.file, f"left out by {name}"))
            else:
                chosen = _with_lesions(record, wanted) if column == labels.LESION_TYPE else record
                kept.append((chosen, cells))
        table = kept
    return [record for record, _ in table], skipped, notes


def grouped(records: Sequence[Record], by: str) -> dict[str, list[Record]]:
    """By the cell in a column, or by the top `folder`. Blank cells form the group ""."""
    table = [columns(each) for each in records]
    for cells in table:  # A site's folder may hold one for each patient.
        cells["folder"] = str(cells["folder"]).partition("/")[0]
    names = {comparable(name): name for cells in table for name in cells}
    if (column := names.get(comparable(column_name(by)))) is None:
        raise UserError(
            f"by={by} is no column. The columns are: {', '.join(sorted(names.values()))}."
        )
    texts = [", ".join(_texts(cells.get(column))) for cells in table]
    first: dict[str, str] = {}
    groups: dict[str, list[Record]] = {}
    for record, text in zip(records, texts, strict=True):
        name = "" if is_blank(text) else first.setdefault(comparable(text), text)
        groups.setdefault(name, []).append(record)
    return dict(sorted(groups.items()))


def _matches(column: str, values: Iterable[str], cells: Collection[str]) -> dict[str, set[str]]:
    """The `cells` that each value stands for."""

    def spelt(text: str) -> str:
        if column == "person":
            return text and f"id {canonical(text)}"  # The id 0 is not an empty cell.
        return comparable(_SPELLINGS.get(column, str)(text))

    equal: dict[str, set[str]] = {"": set(filter(is_blank, cells))}
    for cell in cells:
        equal.setdefault(spelt(cell), set()).add(cell)
    return {value: equal.get(spelt(value), set()) for value in values}


def _refuse_parted(name: str, absent: Iterable[str], cells: Iterable[str]) -> None:
    """In a list, an unquoted `HOLOGIC, Inc.` is two values that match nothing."""
    parts = set(map(comparable, absent))
    for cell in cells:
        if "," in cell and parts.issuperset(map(comparable, cell.split(","))):
            raise UserError(
                f"{name} parts {cell!r} at its comma. Put it in quotation marks: "
                f"""'{name}=["{cell}",…]'."""
            )


def _with_lesions(record: Record, categories: Collection[str]) -> Record:
    findings = (each._replace(is_lesion=each.category in categories) for each in record.findings)
    return replace(record, findings=tuple(findings))


def columns(record: Record) -> dict[str, object]:
    """The cells by which a record can be selected."""
    return {
        "file": record.file,
        "person": record.person,
        "side": record.side,
        "view": record.view,
        "scanner": record.scanner,
        "spacing": record.spacing_mm,
        "label": record.label,
        "density": record.density,
        labels.LESION_TYPE: {each.category for each in record.findings},
        "acquisition": record.acquisition,
        "folder": record.file.rpartition("/")[0],
        "size": "{1}x{0}".format(*record.shape),
        "lossy": record.lossy,
        "phantom": record.phantom,
        **record.extra,
    }


def _texts(cell: object) -> list[str]:
    return (sorted(cell) or [""]) if isinstance(cell, set) else [_text(cell)]


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _listing(counts: Counter[str]) -> str:
    shown = [f"{cell!r} ({count:,})" for cell, count in counts.most_common(_VALUES_SHOWN)]
    return ", ".join(shown) + (", …" if len(counts) > _VALUES_SHOWN else "")
