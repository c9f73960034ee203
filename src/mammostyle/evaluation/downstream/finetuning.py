"""Training the whole network, once for each seed. A batch depends only on the seed and the step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.augmentation import augmented
from mammostyle.evaluation.downstream.cases import Cases, Patches
from mammostyle.evaluation.downstream.learner import Trained, Training, adapted, outputs
from mammostyle.evaluation.downstream.predictions import Predictions
from mammostyle.evaluation.downstream.settings import Schedule
from mammostyle.patches.draw import WHITE
from mammostyle.progress import progress

_WARM_UP = 0.1


@dataclass(frozen=True, eq=False)
class FineTuning:
    """A Learner. `build` gives a seed's network, and `share` of a batch are copies.

    Batches hold both classes equally, so the threshold is a logit of 0.
    """

    build: Callable[[int], nn.Module]
    schedule: Schedule
    share: float
    bfloat16: bool = False

    def __call__(self, training: Training) -> Trained:
        networks = [self._train(training, seed) for seed in self.schedule.seeds]

        def predict(cases: Cases, adapt_to: Patches = ()) -> Predictions:
            used = (adapted(each, adapt_to) if adapt_to else each for each in networks)
            logits = np.array([cases.pool(list(outputs(each, cases.patches))) for each in used])
            if not np.isfinite(logits).all():
                raise UserError(f"A classifier diverged. Lower downstream.lr={self.schedule.lr}.")
            return Predictions(logits, expit(logits), len(networks))

        return predict

    def batch(self, training: Training, seed: int, step: int) -> tuple[Tensor, Tensor]:
        """`[B, 1, P, P]` in [0, 1] and `[B]` classes, half of each."""
        cases, size = training.cases, self.schedule.batch_size
        positive = cases.truth.positive[cases.case_of]
        classes = np.flatnonzero(~positive), np.flatnonzero(positive)
        # Every arm draws all the numbers, whether it uses them or not, and so stays in step.
        lots = np.random.default_rng(derive_seed(seed, "batch", step)).random((size, 5))
        images = []
        for position, (which, turn, mirror, alter, copy) in enumerate(lots):
            members = classes[position % 2]
            index = members[int(which * len(members))]
            patch = cases.patches[index]
            if alter < self.share and training.copies:
                patch = training.copies[int(copy * len(training.copies))][index]
            elif alter < self.share and training.augmentation:
                patch = augmented(patch, training.augmentation, derive_seed(seed, step, position))
            images.append(np.rot90(patch.pixels.T if mirror < 0.5 else patch.pixels, int(4 * turn)))
        pixels = torch.from_numpy(np.array(images, dtype=np.float32) / WHITE)
        return pixels[:, None], (torch.arange(size) % 2).float()

    def _train(self, training: Training, seed: int) -> nn.Module:
        def rate(step: int) -> float:
            done = (step + 0.5) / self.schedule.steps
            return min(1, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2

        network = self.build(seed).train()
        device = next(network.parameters()).device
        optimiser = torch.optim.AdamW(network.parameters(), self.schedule.lr, fused=True)
        decay = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
        torch.manual_seed(derive_seed(seed, "dropout"))
        for step in progress(range(self.schedule.steps), "Training a classifier"):
            images, classes = (each.to(device) for each in self.batch(training, seed, step))
            with torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16):
                logits = network(images)
            nn.functional.binary_cross_entropy_with_logits(logits.float(), classes).backward()
            optimiser.step()
            optimiser.zero_grad()
            decay.step()
        return network
