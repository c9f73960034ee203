"""The set scores of each arm of a translator's evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from mammostyle.evaluation.intervals import Estimate
from mammostyle.evaluation.scoring import Features, Scorer
from mammostyle.evaluation.sets import scores
from mammostyle.evaluation.sets.framing import Framed, common_shape, resized
from mammostyle.evaluation.sets.set_statistics import set_statistics
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Translator


@dataclass(frozen=True)
class _Translated(Framed):
    translator: Translator
    device: torch.device

    def read(self, indices: Sequence[int]) -> NDArray[np.float32]:
        outputs = (
            self.translator(torch.from_numpy(self.images.read([i])).to(self.device), seeds=[i])
            for i in indices
        )
        return torch.cat([resized(each.float().cpu(), self.shape) for each in outputs]).numpy()


def arm_scores(
    arms: Mapping[str, tuple[Translator, ImageSet, Features]], target: ImageSet, scorer: Scorer
) -> dict[str, dict[str, Estimate]]:
    """Each arm's set scores. An arm is a translator, its input, and the features of its output."""
    shape = common_shape(arms["translated"][1], target)
    theirs = set_statistics(Framed(target, shape), target.people, scorer.batches)
    usual = scores.own_scores(theirs, {}, [])["ms_ssim_within"]
    found = {}
    for arm, (translator, images, features) in arms.items():
        outputs = _Translated(images, shape, translator, scorer.batches.device)
        ours = set_statistics(outputs, images.people, scorer.batches)
        each = scores.own_scores(ours, features, scorer.encoders)
        each["variety_lost"] = scores.variety_lost(each["ms_ssim_within"], usual)
        found[arm] = each | scores.scores_against(ours, theirs)
    return found
