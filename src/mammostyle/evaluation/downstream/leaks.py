"""The check that neither network has seen a test patient."""

from collections.abc import Sequence

from mammostyle.datasets.patients import of_same_patients
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import HashedSplit
from mammostyle.errors import UserError


def check_unseen(
    test: Sequence[Record], trained: Sequence[Record], translator: HashedSplit | None
) -> None:
    """Refuse a test patient or image that a classifier or the translator learns from.

    The split is made so that this cannot happen, but a leak would look like a good result.
    """
    _refuse(of_same_patients(test, trained), "a classifier trains on")
    if translator:
        # With the trained images, which show whether the test patients' site is the run's.
        splits = translator.splits_of([*test, *trained])
        used = [each for each, found in zip(test, splits, strict=False) if found - {"test"}]
        _refuse(used, "the translator trained or validated on")


def _refuse(leaked: Sequence[Record], use: str) -> None:
    if leaked:
        raise UserError(
            f"A leak: {len(leaked)} test image(s), such as {leaked[0].path}, share their person or "
            f"their pixels with images that {use}. Remove them from the target, or correct the "
            "person column of its labels.csv."
        )
