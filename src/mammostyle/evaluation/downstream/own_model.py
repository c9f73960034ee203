"""The user's frozen model, on the target's whole images as they are and harmonised."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import SupportsFloat

import numpy as np

from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.advice import BASELINE
from mammostyle.evaluation.downstream.cases import GROUPS, Truth
from mammostyle.evaluation.downstream.folds import Fold, Records
from mammostyle.evaluation.downstream.predictions import (
    OperatingPoint,
    Predictions,
    called,
    operating_points,
)
from mammostyle.evaluation.downstream.restyling import located, written
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.read import read_mammogram
from mammostyle.inference.trained import Pixels
from mammostyle.progress import progress

Predict = Callable[[Pixels], SupportsFloat]
"""From a whole image, `[H, W]` float32 in [0, 1], to a number that is higher for a positive."""


def truth_of(records: Records, classes: Mapping[str, bool]) -> Truth:
    """Each image as a case, in the class of its label."""
    return Truth.of(records, [classes[record.label or ""] for record in records])


def score_images(
    predict: Predict,
    folds: Sequence[Fold],
    classes: Mapping[str, bool],
    threshold: float | None,
    window: str | int,
) -> tuple[list[Record], dict[str, Predictions], list[str]]:
    """The labelled test images that every arm could score, the calls on them, and why not others.

    Without a `threshold`, it is fixed on each fold's source images.
    """
    left_out: dict[Record, str] = {}
    found: dict[Record, dict[str, float]] = {}

    def score(records: Records, fold: Fold | None = None) -> list[Record]:
        labelled = [record for record in records if record.label in classes]
        for record in progress([r for r in labelled if r not in found], "Predicting"):
            try:
                images = _versions(record, fold, window)
            except UnusableImage as error:
                left_out[record] = error.reason
            else:
                found[record] = {arm: _number(predict(each), record) for arm, each in images}
        return [record for record in labelled if record in found]

    tests = [score(fold.test, fold) for fold in folds]
    parts: dict[str, list[Predictions]] = defaultdict(list)
    for fold, test in zip(folds, tests, strict=True):
        if threshold is None:
            source = score(fold.source)
            at_home = np.array([[found[record][BASELINE] for record in source]])
            points = operating_points(at_home, truth_of(source, classes), np.ones(1))
        else:  # It has no error, so every group left out gives the same.
            points = [OperatingPoint(threshold)] * (1 + GROUPS)
        for arm in found[test[0]] if test else ():
            scores = np.array([found[record][arm] for record in test])
            parts[arm].append(called([scores] * len(points), points))
    predictions = {arm: Predictions.side_by_side(own) for arm, own in parts.items()}
    return [record for test in tests for record in test], predictions, list(left_out.values())


def _versions(record: Record, fold: Fold | None, window: str | int) -> list[tuple[str, Pixels]]:
    versions = [(BASELINE, read_mammogram(record.path, window=window).pixels)]
    for candidate in fold.candidates if fold else ():
        if trained := candidate.translators[1]:
            image = written(trained, record, located(record, trained.image_settings))
            versions.append((f"harmonised{candidate.suffix}", image))
    return versions


def _number(answer: SupportsFloat, record: Record) -> float:
    try:
        if math.isfinite(number := float(answer)):
            return number
    except (TypeError, ValueError, RuntimeError):
        pass
    raise UserError(
        f"predict gave {answer!r:.80} for {record.path}. It must return one finite number."
    )
