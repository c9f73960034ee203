"""The typical and the worst images, translated once more for the report's galleries."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mammostyle.evaluation.fidelity.examination import Examination
from mammostyle.evaluation.lesions import plant
from mammostyle.evaluation.results import Example, Gallery, Shown
from mammostyle.evaluation.scoring import Scorer
from mammostyle.metrics import register
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Translator

PER_GALLERY = 4
_LARGEST_SIDE = 512
_SCORES: dict[Gallery, Sequence[str]] = {
    "typical": ("ssim", "psnr"),
    "worst": ("ssim", "psnr"),
    "shifted": ("shift_rows", "shift_columns", "ssim_cropped", "ssim_registered"),
    "planted": ("lesion_size_px", "lesion_contrast", "lesion_retention", "lesion_gain"),
}


def examples(
    translator: Translator, source: ImageSet, table: pd.DataFrame, scorer: Scorer
) -> Iterator[Shown]:
    """The pictures of each gallery, chosen by the per-image scores in `table`."""
    # By gallery, a value for each image that is lowest for those to show.
    ranks: dict[Gallery, pd.Series] = {
        "typical": (table.ssim - table.ssim.median()).abs(),
        "worst": table.ssim,
        "shifted": (table.shift_px - table.shift_px.median()).abs(),
        "planted": -(table.get("lesion_gain", table.ssim[:0]) - 1).abs(),
    }
    for gallery, rank in ranks.items():
        for index in rank.dropna().nsmallest(PER_GALLERY).index:
            seeds = range(index, index + 1)
            before = scorer.batches.read(source, seeds)
            pictures = [before, translator(before, seeds=seeds)]
            if gallery == "planted":
                planted = plant(before, seeds).images
                pictures = [planted, translator(planted, seeds=seeds), *pictures]
            if gallery == "shifted":
                how = scorer.settings.registration
                found = register(*pictures, resampling=how.resampling, crop=how.crop)
                pictures = [found.source, found.before, found.after]
            row = table.loc[index]
            mark = [int(row.lesion_row), int(row.lesion_column)] if gallery == "planted" else None
            scores = {name: float(row[name]) for name in _SCORES[gallery]}
            yield show(gallery, source.records[index].file, scores, pictures, mark)


def sights(examination: Examination) -> Iterator[Shown]:
    """The worst places that were found: source, translation, and what a scanner would give."""
    for gallery, found in examination.sights.items():
        for sight in found:
            scores: dict[str, float | None] = {**sight.scores}
            yield Example(cast(Gallery, gallery), sight.file, scores, sight.mark), sight.pictures


def show(
    gallery: Gallery,
    file: str,
    scores: dict[str, float],
    pictures: Sequence[Tensor],
    mark: Sequence[int] | None,
) -> Shown:
    """A gallery's example. A large image is cropped about `mark` or its centre, not shrunk."""
    stack = torch.cat(list(pictures))[:, 0].float().cpu().numpy()
    sides = np.array(stack.shape[1:])
    centre = np.array(mark or sides // 2)
    top, left = np.clip(centre - _LARGEST_SIDE // 2, 0, np.maximum(sides - _LARGEST_SIDE, 0))
    moved = (int(mark[0] - top), int(mark[1] - left)) if mark else None
    cropped = stack[:, top : top + _LARGEST_SIDE, left : left + _LARGEST_SIDE].copy()
    finite = {name: value if np.isfinite(value) else None for name, value in scores.items()}
    return Example(gallery, file, finite, moved), cropped
