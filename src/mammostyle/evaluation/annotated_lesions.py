"""The annotated lesions of a trial, one by one."""

import math
from collections.abc import Iterable

import torch

from mammostyle.datasets.patients import identity
from mammostyle.evaluation.breakdown import lesion_group
from mammostyle.evaluation.fidelity.examination import Examination
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.fidelity.lesions import annotated
from mammostyle.evaluation.fidelity.tiles import Pair
from mammostyle.evaluation.lesions import annotated_retention
from mammostyle.evaluation.results import LesionGroup
from mammostyle.metrics import TooSmall
from mammostyle.patches.annotated import LesionPatch
from mammostyle.translator import Translator


def measure_annotated(
    translator: Translator,
    lesions: Iterable[tuple[int, LesionPatch]],
    examiner: Examiner,
    device: torch.device,
) -> tuple[list[LesionGroup], Examination]:
    """The lesions' raw retention, as one group or none. Each has its seed.

    They are examined too, if these patches are all that there is of their images.
    """
    kept, people, examined = [], [], []
    for seed, lesion in lesions:
        before = torch.from_numpy(lesion.pixels)[None, None].to(device)
        after = translator(before, seeds=[seed])
        mask = torch.from_numpy(lesion.mask)
        try:
            kept.append(float(annotated_retention(before, after, mask[None])))
        except TooSmall:
            kept.append(math.nan)
        people.append(identity(lesion.record))
        if examiner.preprocessing and not examiner.in_whole:
            pair = Pair(before[0, 0].cpu(), after[0, 0].float().cpu(), examiner.tissue(before)[0])
            examined.append(
                annotated(examiner.case(lesion.record, people[-1], pair, [mask]), device)
            )
    groups = [lesion_group("annotated", None, kept, people)] if kept else []
    return groups, Examination.join(examined)
