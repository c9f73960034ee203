"""Training every arm from every seed, and scoring it on the target's test patients."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from mammostyle.datasets.cells import canonical
from mammostyle.datasets.patients import identity
from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.arms import Arm, as_images
from mammostyle.evaluation.downstream.auc import auc_estimate, auc_interval
from mammostyle.evaluation.downstream.results import BASELINE, ArmResult
from mammostyle.evaluation.downstream.settings import DownstreamSettings, Task
from mammostyle.evaluation.intervals import Estimate
from mammostyle.evaluation.intervals.estimate import numbered
from mammostyle.evaluation.scorecard import Score
from mammostyle.patches.labelled import LabelledPatch
from mammostyle.progress import progress

log = logging.getLogger(__name__)

_WARM_UP = 0.1

Predictions = dict[str, list[NDArray[np.float64]]]
"""For each arm and seed, the score of every case."""


@dataclass(frozen=True, eq=False)
class Cases:
    """What the AUC counts: patches in the lesion task, and images in the label task."""

    patches: Sequence[LabelledPatch]
    case_of: NDArray[np.int64]
    """For each patch."""
    first: Sequence[LabelledPatch]
    """Of each case."""

    @classmethod
    def of(cls, patches: Sequence[LabelledPatch], task: Task) -> "Cases":
        """One case for each image if the task is `label`, otherwise for each patch."""
        images = numbered(patch.record.fingerprint for patch in patches)
        case_of = np.array(images) if task == "label" else np.arange(len(patches))
        first = np.unique(case_of, return_index=True)[1]
        return cls(patches, case_of, [patches[index] for index in first])

    def pool(self, by_patch: ArrayLike) -> NDArray[np.float64]:
        """The mean, since the maximum would grow with the number of patches."""
        sums = np.bincount(self.case_of, np.asarray(by_patch, dtype=np.float64))
        return np.asarray(sums / np.bincount(self.case_of), dtype=np.float64)

    def auc(self, scores: NDArray[np.float64]) -> Estimate:
        """The AUC of `scores`, which has an entry for each case."""
        people = [canonical(identity(case.record)) for case in self.first]
        return auc_estimate(scores, np.array([case.positive for case in self.first]), people)

    def cues(self) -> dict[str, Score]:
        """The AUCs of tissue share and of brightness, which need no classifier."""
        cues = {
            "tissue_share": [each.tissue.mean() for each in self.patches],
            "brightness": [each.pixels.sum() / max(each.tissue.sum(), 1) for each in self.patches],
        }
        return {name: auc_interval(self.auc(self.pool(cue))) for name, cue in cues.items()}


def run_arms(
    arms: Mapping[str, Arm],
    cases: Cases,
    build: Callable[[int], nn.Module],
    settings: DownstreamSettings,
    *,
    bfloat16: bool = False,
) -> Predictions:
    """Train each arm from each seed's network, which `build` gives, and score its last step."""
    predictions: Predictions = {name: [] for name in arms}
    for seed in settings.seeds:
        initial = build(seed)
        for name, arm in arms.items():
            network = deepcopy(initial)
            _train(network, arm, seed, settings, bfloat16)
            scores = cases.pool(_logits(network, cases.patches, settings.batch_size))
            if not np.isfinite(scores).all():
                raise UserError(f"The {name} arm diverged. Lower downstream.lr={settings.lr}.")
            predictions[name].append(scores)
            log.info("Seed %d, %s: AUC %.3f", seed, name, cases.auc(scores).value)
    return predictions


def summarise(predictions: Predictions, cases: Cases) -> dict[str, ArmResult]:
    """Each arm's AUC over its seeds, and its gain over the baseline arm."""
    aucs = {name: [cases.auc(scores) for scores in seeds] for name, seeds in predictions.items()}
    return {
        name: ArmResult.of(seeds, None if name == BASELINE else aucs[BASELINE])
        for name, seeds in aucs.items()
    }


def _train(
    network: nn.Module, arm: Arm, seed: int, settings: DownstreamSettings, bfloat16: bool
) -> None:
    def rate(step: int) -> float:
        done = (step + 0.5) / settings.steps
        return min(1, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2

    device = next(network.parameters()).device
    optimiser = torch.optim.AdamW(network.parameters(), settings.lr, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
    torch.manual_seed(derive_seed(seed, "dropout"))
    network.train()
    for step in progress(range(settings.steps), "Training a classifier", settings.steps):
        images, classes = arm.batch(seed, step, settings.batch_size, settings.share)
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            logits = network(images.to(device))
        loss = nn.functional.binary_cross_entropy_with_logits(logits.float(), classes.to(device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


@torch.no_grad()
def _logits(network: nn.Module, patches: Sequence[LabelledPatch], size: int) -> NDArray[np.float32]:
    device = next(network.eval().parameters()).device
    batches = (as_images(patches[start : start + size]) for start in range(0, len(patches), size))
    return torch.cat([network(images.to(device)).cpu() for images in batches]).numpy()
