"""The arms: training each on the source, and calling the target's test cases."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammostyle.evaluation.downstream import augmentation
from mammostyle.evaluation.downstream.advice import BASELINE, CEILING, WIDE
from mammostyle.evaluation.downstream.cases import Cases, Patches
from mammostyle.evaluation.downstream.learner import Learner, Training
from mammostyle.evaluation.downstream.predictions import Predictions

log = logging.getLogger(__name__)

_CEILING_FOLDS = 5
Part = tuple[Cases, Predictions]


@dataclass(frozen=True, eq=False)
class Round:
    """One fold's patches.

    Attributes:
        copies: By arm, restyled versions of the source's patches to train on.
        harmonised: By arm, the test patches in the source's style.
        adapt_to: Other target patients' patches for AdaBN; none if there is no batch norm.
    """

    learner: Learner
    source: Cases
    test: Cases
    copies: Mapping[str, Sequence[Patches]]
    harmonised: Mapping[str, Patches]
    adapt_to: Patches


def run_arms(rounds: Iterable[Round], tested: Cases) -> dict[str, Predictions]:
    """Each arm's calls on `tested`, which are the test cases of all `rounds`."""
    parts: dict[str, list[Part]] = defaultdict(list)
    for number, each in enumerate(rounds, 1):
        trainings = {
            BASELINE: Training(each.source),
            "intensity_augmented": Training(each.source, augmentation=augmentation.intensity),
            WIDE: Training(each.source, augmentation=augmentation.wide),
            **{name: Training(each.source, copies) for name, copies in each.copies.items()},
        }
        for name, training in trainings.items():
            log.info("Fold %d: %s", number, name)
            predict = each.learner(training)
            parts[name].append((each.test, predict(each.test)))
            if name == BASELINE:
                untouched = predict
        for name, patches in each.harmonised.items():
            parts[name].append((each.test, untouched(replace(each.test, patches=patches))))
        if each.adapt_to:
            parts["adabn"].append((each.test, untouched(each.test, each.adapt_to)))
    complete = len(parts[BASELINE])
    return {name: joined(own, tested) for name, own in parts.items() if len(own) == complete}


def ceiling(learner: Learner, splits: Sequence[tuple[Cases, Cases]], tested: Cases) -> Predictions:
    """The one arm that learns the target's classes. `splits` has its training and test cases."""
    log.info("The ceiling: %s", CEILING)
    parts = [(test, learner(Training(training))(test)) for training, test in splits]
    return replace(joined(parts, tested), site="target")


def cross_validation(target: Cases, tested: Cases) -> list[tuple[Cases, Cases]]:
    """Splits that test each of `tested` once, and train on the other four fifths of `target`."""
    ours, theirs = (each.truth.group % _CEILING_FOLDS for each in (tested, target))
    return [(target.where(theirs != fold), tested.where(ours == fold)) for fold in np.unique(ours)]


def joined(parts: Sequence[Part], tested: Cases) -> Predictions:
    """The calls on parts of `tested`, in its order."""
    place = {case: index for index, case in enumerate(tested.first)}
    order = np.argsort([place[case] for cases, _ in parts for case in cases.first])
    calls = Predictions.side_by_side([calls for _, calls in parts])
    return replace(calls, margins=calls.margins[:, order], risks=calls.risks[:, order])
