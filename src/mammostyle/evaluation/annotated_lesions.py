"""The annotated lesions of a trial: their summary, and the worst of them to show."""

import math
from collections.abc import Iterable

import torch

from mammostyle.datasets.patients import identity
from mammostyle.evaluation.breakdown import lesion_group
from mammostyle.evaluation.examples import PER_GALLERY, Shown, show
from mammostyle.evaluation.lesions import annotated_retention
from mammostyle.evaluation.results import LesionGroup
from mammostyle.metrics import TooSmall
from mammostyle.patches.annotated import LesionPatch
from mammostyle.translator import Translator


def measure_annotated(
    translator: Translator, lesions: Iterable[tuple[int, LesionPatch]], device: torch.device
) -> tuple[list[LesionGroup], list[Shown]]:
    """The lesions' retention, as one group or none, and the worst of them. Each has its seed."""
    kept, people = [], []
    worst: list[tuple[float, Shown]] = []
    for seed, lesion in lesions:
        before = torch.from_numpy(lesion.pixels)[None, None].to(device)
        after = translator(before, seeds=[seed])
        mask = torch.from_numpy(lesion.mask)
        try:
            share = float(annotated_retention(before, after, mask[None]))
        except TooSmall:
            share = math.nan
        kept.append(share)
        people.append(identity(lesion.record))
        if math.isfinite(share):
            centre = mask.nonzero().float().mean(dim=0).round().int().tolist()
            scores = {"lesion_retention": share}
            shown = show("annotated", lesion.record.file, scores, [before, after], centre)
            worst = sorted([*worst, (share, shown)], key=lambda each: each[0])[:PER_GALLERY]
    groups = [lesion_group("annotated", None, kept, people)] if kept else []
    return groups, [shown for _, shown in worst]
