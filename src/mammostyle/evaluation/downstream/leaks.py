"""The check that every test person is a stranger to both networks."""

from collections.abc import Sequence
from dataclasses import replace

from mammostyle.datasets.splits import HashedSplit
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import canonical
from mammostyle.errors import UserError


def check_unseen(
    test: Sequence[Record], trained: Sequence[Record], translator: HashedSplit | None
) -> None:
    """Refuse a test person or image that a classifier trains on or the translator has learned from.

    The split is made so that this cannot happen, but a leak would look like a good result.
    """
    seen = {name for record in trained for name in _names(record)}
    _refuse([each for each in test if seen & _names(each)], "a classifier trains on")
    if translator is None:
        return
    for side, members in translator.members.items():
        # Side by side, since `find` stops at the first that knows the name.
        find = replace(translator, members={side: members}).find
        used = [each for each in test if {*map(find, _ids(each))} & {"train", "validation"}]
        _refuse(used, "the translator trained or validated on")


def _ids(record: Record) -> list[str]:
    return [name for name in (record.person, record.twin, record.fingerprint) if name]


def _names(record: Record) -> set[str]:
    return set(map(canonical, _ids(record)))


def _refuse(leaked: Sequence[Record], use: str) -> None:
    if leaked:
        raise UserError(
            f"A leak: {len(leaked)} test image(s), such as {leaked[0].path}, share their person or "
            f"their pixels with images that {use}. Remove them from the target, or correct the "
            "person column of its labels.csv."
        )
