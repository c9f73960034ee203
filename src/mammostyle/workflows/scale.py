"""Bringing the images of a run to one scale, or stopping where that would be a guess."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing

log = logging.getLogger(__name__)

DataT = TypeVar("DataT", bound=Preprocessing)
_USUAL_LONG_SIDE = 2560  # About 0.1 mm a pixel.


def with_one_scale(data: DataT, records: Sequence[Record]) -> DataT:
    """Given both rules, go by spacing if every image has one, and otherwise by the long side.

    Scaling some images one way and the rest the other would pass a difference in size off as style.
    """
    if not (data.spacing_mm and data.long_side) or all(each.spacing_mm for each in records):
        return data
    log.info("Not every image has a spacing, so all are scaled to %s px.", data.long_side)
    return replace(data, spacing_mm=None)


def check_scale(domains: Mapping[str, Sequence[Record]], settings: Preprocessing) -> None:
    """Refuse images that `settings` cannot scale. `domains` go by their keys in the settings."""
    unscaled = {
        side: [each for each in records if not (settings.spacing_mm and each.spacing_mm)]
        for side, records in domains.items()
    }
    unscaled = {side: records for side, records in unscaled.items() if records}
    if not unscaled:
        return
    shortest = min(max(each.shape) for records in domains.values() for each in records)
    if settings.spacing_mm and not settings.long_side:
        counts = [
            f"  {side}: {len(records):,} of {len(domains[side]):,}, such as {records[0].file}"
            for side, records in unscaled.items()
        ]
        keys = " ".join(f"{side}.spacing_mm=MM" for side in unscaled)
        problem = f"Images without a pixel spacing cannot be brought to {settings.spacing_mm:g} mm:"
        advice = (
            f"Give the side of a pixel with {keys}, or in the spacing column of labels.csv. If "
            "nobody knows it, and all images show a whole breast in a frame of about one size, "
            f"data.long_side={min(shortest, _USUAL_LONG_SIDE)} scales them by their length."
        )
        raise UserError("\n".join([problem, *counts, advice]))
    for side, records in unscaled.items():
        small = [each for each in records if max(each.shape) < (settings.long_side or 0)]
        if small and not settings.enlarge:
            example = min(small, key=lambda each: max(each.shape))
            raise UserError(
                f"{len(small):,} of the {len(domains[side]):,} images of {side}.root are smaller "
                f"than data.long_side={settings.long_side}, such as {example.file} with "
                f"{max(example.shape)} px. Enlarging would blur them, and magnify a crop. Leave "
                f"them out, or train with data.long_side={shortest}; data.enlarge=true insists."
            )
