"""How many images and lesions each check reached, so that none is left out in silence."""

from collections.abc import Sequence

import pandas as pd

from mammostyle.datasets.record import Record
from mammostyle.evaluation.results import Coverage, LesionGroup
from mammostyle.patches.image_set import ImageSet


def coverage(
    drawn_from: Sequence[Record],
    source: ImageSet,
    wholes: int,
    examined: pd.DataFrame,
    per_image: pd.DataFrame,
    annotated: Sequence[LesionGroup],
) -> list[Coverage]:
    """The counts of one evaluation.

    Args:
        drawn_from: The mammograms of the split, if `source` holds patches of them.
        wholes: How many of them were examined whole.
        examined: An Examination's table.
        annotated: The group of annotated lesions whose raw contrast was measured, if any.
    """
    records = [each.only_lesions() for each in drawn_from or source.records]
    marked = sum(len(each.masks) + len(each.boxes) + bool(each.lost_lesion) for each in records)

    def measured(table: pd.DataFrame, column: str) -> int:
        return int(table[column].notna().sum()) if column in table else 0

    found = [
        Coverage(
            "Mammograms that gave patches",
            len({each.file for each in source.records}),
            len(drawn_from),
            "The rest are duplicates, hold too little tissue, or were not reached by the number of "
            "patches in data.patches.",
        ),
        Coverage(
            "Mammograms examined whole",
            wholes,
            len(drawn_from) if wholes else 0,
            "Up to 100 of those that gave patches are, and those with an annotated lesion.",
        ),
        Coverage(
            "Annotated lesions checked",
            measured(examined, "annotated_gain"),
            marked,
            "The rest lie outside the breast, have a mask that cannot be read or an image that is "
            "too small, or come after the first 200.",
        ),
        Coverage(
            "Annotated lesions with a raw contrast",
            sum(group.count for group in annotated),
            marked,
            "Only a lesion that stands out from the tissue around it has one. The verdict does not "
            "rest on it.",
        ),
        Coverage(
            "Planted lesions checked",
            measured(per_image, "lesion_gain"),
            len(per_image) if "lesion_gain" in per_image else 0,
            "One is planted in each scored image. The rest had no room for theirs, or the change "
            "of scanner leaves too little of it to compare.",
        ),
    ]
    return [each for each in found if each.total]
