"""Who is tested, so that nothing which decides her result has learned from her."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mammostyle.datasets.patients import of_same_patients
from mammostyle.datasets.record import Record
from mammostyle.inference.trained import TrainedTranslator

Records = Sequence[Record]
Pair = tuple[TrainedTranslator | None, TrainedTranslator | None]
Refit = Callable[[Records, Records], Pair]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A checkpoint on trial.

    Attributes:
        suffix: Ends the names of its arms.
        translators: Into the target's style, and into the source's; None for a way it lacks.
        refit: For a closed-form method, fits both ways to the source and target images given.
        seen: The images whose patients it trained or validated on.
    """

    suffix: str
    translators: Pair
    refit: Refit | None = None
    seen: frozenset[Record] = frozenset()


@dataclass(frozen=True, eq=False)
class Fold:
    """The target's `test` images, with all that may be learned from for them."""

    test: Records
    source: Records
    others: Records
    """The target's other half, whose classes no remedy sees."""
    candidates: Sequence[Candidate]


def plan_folds(
    source: Records, halves: Sequence[tuple[Records, Records]], candidates: Sequence[Candidate]
) -> list[Fold]:
    """A fold for each pair of target patients to test and others, unless nobody is left to test.

    Whom a network has seen is not tested. A closed-form method is fitted again without her.
    """
    barred = [record for each in candidates if not each.refit for record in each.seen]
    folds = []
    for wanted, others in halves:
        if test := apart(wanted, barred):
            clear, rest = apart(source, test), apart(others, test)
            fitted = [_for_fold(each, test, clear, rest) for each in candidates]
            folds.append(Fold(test, clear, rest, fitted))
    return folds


def _for_fold(candidate: Candidate, test: Records, source: Records, others: Records) -> Candidate:
    if candidate.refit is None:
        return candidate
    leaks = of_same_patients(test, list(candidate.seen))
    own, fitted = (None, None) if leaks else candidate.translators, candidate.refit(source, others)
    return replace(candidate, translators=(own[0] or fitted[0], own[1] or fitted[1]))


def apart(records: Records, others: Records) -> list[Record]:
    """Those `records` that share neither patient nor pixels with `others`."""
    shared = set(of_same_patients(records, others))
    return [record for record in records if record not in shared]
