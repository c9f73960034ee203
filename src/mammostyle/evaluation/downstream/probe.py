"""A linear head on a frozen network, cross-validated over patients."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from torch import nn

from mammostyle.digest import derive_seed
from mammostyle.evaluation.downstream.augmentation import augmented
from mammostyle.evaluation.downstream.cases import GROUPS, Cases, Patches
from mammostyle.evaluation.downstream.learner import Trained, Training, adapted, outputs, rebased
from mammostyle.evaluation.downstream.predictions import (
    Predictions,
    Scores,
    balanced,
    called,
    operating_points,
)
from mammostyle.patches.labelled import LabelledPatch
from mammostyle.progress import progress

Features = NDArray[np.float32]
_AUGMENTED_COPIES = 3
_PENALTY = 1.0
"""Of the ridge, in units of the features' mean variance."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """A frozen network that encodes each patch once, however many arms and folds ask for it."""

    network: nn.Module
    _features: dict[bytes, Features] = field(default_factory=dict)
    _adapted: dict[tuple[LabelledPatch, ...], "Encoder"] = field(default_factory=dict)

    def __call__(self, patches: Patches) -> Features:
        """`[N, D]`."""
        turned = list(map(_turned, patches))
        keys = [hashlib.sha256(patch.pixels.tobytes()).digest() for patch in turned]
        new = {k: patch for k, patch in zip(keys, turned, strict=True) if k not in self._features}
        rows = progress(outputs(self.network, list(new.values())), "Encoding", len(new))
        self._features.update(zip(new, (row.numpy() for row in rows), strict=True))
        return np.array([self._features[key] for key in keys])

    def rebased(self, patches: Patches) -> "Encoder":
        """With the same features, as a network whose home is the site of `patches`."""
        return Encoder(rebased(self.network, patches), self._features)

    def adapted(self, patches: Patches) -> "Encoder":
        """With the batch-norm statistics of `patches`."""
        if (key := tuple(patches)) not in self._adapted:
            self._adapted[key] = Encoder(adapted(self.network, patches))
        return self._adapted[key]


@dataclass(frozen=True, eq=False)
class Probe:
    """A Learner. Copies together have the weight `share`, and originals the rest."""

    encoder: Encoder
    share: float

    def __call__(self, training: Training) -> Trained:
        cases, truth = training.cases, training.cases.truth
        copies = _copies(training)
        shares = [1 - self.share, *[self.share / len(copies)] * len(copies)] if copies else [1.0]
        weights = np.array(shares)
        features = np.array([self.encoder(patches) for patches in (cases.patches, *copies)])
        positive, group = truth.positive[cases.case_of], truth.group[cases.case_of]

        # The heads that leave a group out give both the threshold and the error of training.
        heads = [
            fit_head(features[:, kept], positive[kept], weights)
            for kept in (group != left_out for left_out in range(-1, GROUPS))
        ]
        held_out = np.empty(features.shape[:2])
        for left_out, (slopes, intercept) in enumerate(heads[1:]):
            held_out[:, group == left_out] = features[:, group == left_out] @ slopes + intercept
        points = operating_points(np.array(list(map(cases.pool, held_out))), truth, weights)

        def predict(cases: Cases, adapt_to: Patches = ()) -> Predictions:
            encoded = (self.encoder.adapted(adapt_to) if adapt_to else self.encoder)(cases.patches)
            scores = [cases.pool(encoded @ slopes + intercept) for slopes, intercept in heads]
            return called(scores[: len(points)], points)

        return predict


def _copies(training: Training) -> list[Patches]:
    if (change := training.augmentation) is None:
        return list(training.copies)
    return [
        [augmented(patch, change, _seed(patch, draw)) for patch in training.cases.patches]
        for draw in range(_AUGMENTED_COPIES)
    ]


def fit_head(
    features: Features, positive: NDArray[np.bool_], shares: Scores
) -> tuple[Scores, float]:
    """The slopes and intercept of a ridge, from `[V, N, D]` features of V versions of N patches.

    The weights sum to 1, so that more copies do not loosen the penalty.
    """
    rows, classes = features.reshape(-1, features.shape[-1]), np.tile(positive, len(features))
    weights = balanced(classes, np.repeat(shares, len(positive)))
    penalty = _PENALTY * float(features[0].var(axis=0).mean()) or 1.0
    mean, roots = (weights @ rows).astype(np.float32), np.sqrt(weights, dtype=np.float32)
    scaled = (rows - mean) * roots[:, None]
    normal = scaled.T @ scaled + penalty * np.eye(len(mean))
    slopes = linalg.solve(normal, (roots * (classes - 0.5)) @ scaled, assume_a="pos")
    return slopes, -float(mean @ slopes)


def _turned(patch: LabelledPatch) -> LabelledPatch:
    """Patches of one lesion overlap, and say more if each lies another way. Arms agree on it."""
    turns, mirrored = divmod(_seed(patch, "turn") % 8, 2)
    return replace(patch, pixels=np.rot90(patch.pixels.T if mirrored else patch.pixels, turns))


def _seed(patch: LabelledPatch, purpose: object) -> int:
    return derive_seed(purpose, patch.record.fingerprint, patch.window)
