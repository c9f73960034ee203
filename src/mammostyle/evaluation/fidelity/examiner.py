"""Examining the images of a set, be they prepared patches or somebody's files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mammostyle.datasets.record import Record
from mammostyle.evaluation.arrays import as_arrays, tissue_of
from mammostyle.evaluation.fidelity.appearance import appearance
from mammostyle.evaluation.fidelity.examination import LEAST_SIDE, Case, Examination, examine
from mammostyle.evaluation.fidelity.lesions import annotated
from mammostyle.evaluation.fidelity.tiles import Pair, eroded
from mammostyle.imaging.geometry import Geometry
from mammostyle.imaging.mask import breast_mask
from mammostyle.imaging.prepare import Preprocessing, resampled_shape
from mammostyle.patches.annotated import outlines

STANDARD_MM, STANDARD_SIDE = 0.2, 1024
"""The scale of the checks: pixels of that size or, without a spacing, a mammogram that long."""

_LEAST_REDUCED = 64
_LEAST_MAMMOGRAM = 300
_LEAST_BREAST = 0.04


def standard_zoom(record: Record, *, by_spacing: bool = True) -> float:
    """How many of a file's pixels span one of the standard scale."""
    if by_spacing and record.spacing_mm:
        return STANDARD_MM / record.spacing_mm
    return max(record.shape) / STANDARD_SIDE


@dataclass(frozen=True)
class Examiner:
    """Knows the scale of a set's images, and where their tissue is.

    Attributes:
        preprocessing: How they were prepared, or None for files as they are.
        by_spacing: Whether all files, the target's too, have a spacing to compare their looks at.
        in_whole: Whether the patches' whole mammograms are examined in their place.
    """

    preprocessing: Preprocessing | None = None
    by_spacing: bool = False
    in_whole: bool = False

    def tissue(self, images: Tensor) -> Tensor:
        """`[B, H, W]`, for a batch `[B, 1, H, W]`. Labels and a film's border are left out."""
        masks = []
        for image in as_arrays(images):
            mask = tissue_of(image)
            if self.preprocessing is None and min(image.shape) >= _LEAST_MAMMOGRAM:
                breast = breast_mask(image)
                if breast.mean() >= _LEAST_BREAST:
                    # Tools differ by a little in where they take the skin to be.
                    margin = math.ceil(2 * max(image.shape) / STANDARD_SIDE)
                    mask = eroded(torch.from_numpy(mask & breast), margin).numpy()
            masks.append(torch.from_numpy(mask))
        return torch.stack(masks)

    def examine(
        self,
        records: Sequence[Record],
        people: Sequence[str],
        images: Tensor,
        translated: Tensor,
        tissue: Tensor,
    ) -> Examination:
        """A batch `[B, 1, H, W]` against its translation. Files bring their annotated lesions."""
        if self.in_whole:
            return Examination()
        pairs = map(Pair, images[:, 0].float().cpu(), translated[:, 0].float().cpu(), tissue)
        cases = [
            self.case(
                record, person, pair, () if self.preprocessing else marked_lesions(record, pair)
            )
            for record, person, pair in zip(records, people, pairs, strict=True)
        ]
        return examine_all(cases, images.device)

    def case(self, record: Record, person: str, pair: Pair, lesions: Sequence[Tensor] = ()) -> Case:
        """One image of the set, with its scale."""
        zoom = standard_zoom(record)
        if self.preprocessing and max(record.shape):
            shape = resampled_shape(
                record.path, record.shape, record.spacing_mm, self.preprocessing
            )
            zoom *= max(shape) / max(record.shape)
        return Case(record.file, person, pair, _bounded(zoom, pair.source), lesions)

    def looks(self, records: Sequence[Record], images: Tensor, tissue: Tensor) -> pd.DataFrame:
        """The traits of each of `[B, 1, H, W]`: patches as they are, and files at one scale."""
        images, tissue = images[:, 0].float(), tissue.to(images.device)
        if min(images.shape[1:]) < LEAST_SIDE:
            return pd.DataFrame(index=range(len(images)))
        zooms = [_bounded(standard_zoom(r, by_spacing=self.by_spacing), images) for r in records]
        if self.preprocessing or set(zooms) == {1}:
            return pd.DataFrame(appearance(images, tissue, 1))
        each = zip(images[:, None], tissue[:, None], zooms, strict=True)
        return pd.DataFrame([appearance(*image)[0] for image in each])


def marked_lesions(record: Record, pair: Pair) -> list[Tensor]:
    """The masks and boxes of an image as it is stored. One that cannot be read is empty."""
    shape = (pair.source.shape[0], pair.source.shape[1])
    return [
        torch.from_numpy(each) if isinstance(each, np.ndarray) else torch.zeros_like(pair.tissue)
        for each in outlines(record, Geometry(shape, False, shape, shape))
    ]


def examine_all(cases: Sequence[Case], device: torch.device) -> Examination:
    """The cases' tissue, and their annotated lesions."""
    return Examination.join([examine(cases, device), *(annotated(each, device) for each in cases)])


def _bounded(zoom: float, image: Tensor) -> float:
    return max(1.0, min(zoom, min(image.shape[-2:]) / _LEAST_REDUCED))
