"""From the keys of `downstream` to its folds: the checkpoints, and whom each may be tested on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from mammostyle.checkpoints.loading import Checkpoint, read_checkpoint
from mammostyle.checkpoints.profile import StoredProfile
from mammostyle.datasets.record import SPLITS, Record
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.folds import Candidate, Fold, Pair, Records, Refit, plan_folds
from mammostyle.evaluation.downstream.settings import DownstreamSettings
from mammostyle.inference.loading import output_range
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.physical import PhysicalTranslator
from mammostyle.models.physical.survey import Survey, by_length
from mammostyle.networks.encoders.weights import weights_checksum
from mammostyle.translator import Direction
from mammostyle.workflows.inputs import SIDES, Parts, is_phantom, open_run_domains
from mammostyle.workflows.scale import with_one_scale
from mammostyle.workflows.settings import CheckpointSettings


@dataclass(frozen=True, kw_only=True)
class TrialSettings(CheckpointSettings):
    """The keys of `downstream`. Of `checkpoint=[A,B]`, all but the first are `others`."""

    downstream: DownstreamSettings
    others: list[Path] = field(default_factory=list)

    @property
    def sides(self) -> tuple[str, str]:
        """The run's domain that the classifier comes from, and the one that it is tested on."""
        return ("source", "target") if self.direction == "forward" else ("target", "source")


@dataclass(frozen=True)
class Plan:
    """The images of a trial.

    Attributes:
        source: All that a classifier may train on.
        halves: The target's test split, and the rest of it that is used.
        described: What the results say of the translators.
    """

    keys: TrialSettings
    source: Records
    halves: tuple[Records, Records]
    folds: Sequence[Fold]
    warnings: list[str]
    described: dict[str, Any]


def plan_trial(keys: TrialSettings) -> Plan:
    """Open the checkpoints and both domains, and divide the target's patients into folds."""
    paths = [keys.checkpoint, *keys.others]
    checkpoints = [read_checkpoint(path) for path in paths]
    domains = open_run_domains(keys, checkpoints[0].known)
    records = [r for side in SIDES for r in chain.from_iterable(domains[side].values())]
    keys = replace(keys, data=with_one_scale(keys.data, records))
    start, end = keys.sides
    # Fine-tuning is too dear for a second fold, so it keeps to the run's split.
    used = SPLITS[:1] if keys.downstream.schedule else SPLITS
    source = [record for split in used for record in domains[start][split]]
    test = domains[end]["test"]
    rest = [record for split in used if split != "test" for record in domains[end][split]]
    for group, name in ((source, start), (test, end), (rest, end)):
        if not group:
            raise UserError(f"{name}.root has too few people to train and test on. Add people.")
    pairs = [(test, rest)] if keys.downstream.schedule else [(test, rest), (rest, test)]
    if made := [r.file for tested, _ in pairs for r in tested if r.extra.get("translator")]:
        raise UserError(
            f"{len(made)} test images of {end}.root, such as {made[0]}, are translations. "
            "The trial needs real images of people whom nothing has seen."
        )

    candidates, warnings = [], []
    for path, checkpoint, suffix in zip(paths, checkpoints, _suffixes(paths), strict=True):
        seen = _seen(checkpoint, records, domains[end])
        candidates.append(Candidate(suffix, *_translators(keys, path, checkpoint), seen))
        subject = f"The translator {suffix[1:]}".strip()
        # A profile is of the run's target, so backward it holds nobody who is tested.
        if checkpoint.provenance is None and not (checkpoint.profile and end == "source"):
            warnings.append(
                f"{subject} does not say whom it learned from, so a leak cannot be ruled out: the "
                "test people may be among them."
            )
        for trained in filter(None, candidates[-1].translators):
            for fault in trained.faults or ():
                warnings.append(f"{subject} {fault}, so `translate` would refuse it.")
    if not (folds := plan_folds(source, pairs, candidates)):
        raise UserError(
            f"Every person of {end}.root has been seen by one of the checkpoints. Give runs that "
            "share a split_seed, or add people."
        )
    if shared := set(source) - set.intersection(*(set(fold.source) for fold in folds)):
        warnings.append(
            f"{len(shared)} image(s) of {start}.root are of people in {end}.root. None trains a "
            "classifier that is tested on its person."
        )
    versions = [
        {
            "weights": digest(path.read_text()) if c.profile else weights_checksum(c.translator),
            "step": c.step,
        }
        for path, c in zip(paths, checkpoints, strict=True)
    ]
    described = {
        "phantom": any(c.phantom for c in checkpoints) or is_phantom([*source, *test, *rest]),
        **{f"translator{c.suffix}": v for c, v in zip(candidates, versions, strict=True)},
        "direction": keys.direction,
        "split_seed": keys.split_seed,
        "folds": len(folds),
        **{role: keys.describe(side) for role, side in zip(SIDES, keys.sides, strict=True)},
    }
    return Plan(keys, source, (test, rest), folds, list(dict.fromkeys(warnings)), described)


def _suffixes(paths: Sequence[Path]) -> list[str]:
    """Several checkpoints are told apart by their folders' names, or failing that by number."""
    if len(paths) == 1:
        return [""]
    names = [(p.parents[1] if p.parent.name == "checkpoints" else p.parent).name for p in paths]
    counts = Counter(names)
    return [f"_{name}" + f"_{n}" * (counts[name] > 1) for n, name in enumerate(names, 1)]


def _seen(checkpoint: Checkpoint, records: Records, target: Parts) -> frozenset[Record]:
    """Those of both domains' `records` that the checkpoint must be taken to have learned from."""
    if checkpoint.known:
        splits = zip(records, checkpoint.known.splits_of(records), strict=True)
        return frozenset(record for record, found in splits if found - {"test"})
    # An exported file's run had this split, if it had these folders and this seed.
    return frozenset([] if checkpoint.profile else [*target["train"], *target["validation"]])


def _translators(keys: TrialSettings, path: Path, first: Checkpoint) -> tuple[Pair, Refit | None]:
    """Those that the file holds, and for the physical method the means to fit both ways."""
    # The keys hold the first checkpoint's preprocessing, with whatever the user has changed.
    settings = {side: keys.preprocessing(side) for side in SIDES}
    if first.card and (first.profile or path != keys.checkpoint):
        if first.card.source.equalise != keys.data.equalise:
            raise UserError(
                f"checkpoint={path} does not suit data.equalise={keys.data.equalise}, which the "
                "trial has. Give it a trial of its own, with its own `data` keys."
            )
        if not first.profile:
            settings = {side: getattr(first.card, side) for side in SIDES}
        elif by_length(settings["source"]):  # A profile goes by each image's own spacing.
            settings = {side: replace(own, long_side=None) for side, own in settings.items()}

    def opened(side: str) -> TrainedTranslator | None:
        direction: Direction = "forward" if side == "source" else "backward"
        if first.profile or direction not in first.directions:
            return None
        checkpoint = first if direction == "forward" else read_checkpoint(path, direction)
        trained = replace(
            TrainedTranslator.of(checkpoint),
            preprocessing=settings[side],
            target_range=output_range(checkpoint),
        )
        return trained.to(keys.trainer.device)

    @cache
    def profile(side: str, records: tuple[Record, ...]) -> StoredProfile:
        if first.profile and side == "target":
            return first.profile
        survey = Survey.of_files(records, settings[side], jobs=keys.jobs)
        return StoredProfile.of(survey, f"The part of {side}.root that is not being tested")

    def between(side: str, ours: StoredProfile, theirs: StoredProfile) -> TrainedTranslator:
        network = PhysicalTranslator.between(ours.profile, theirs.profile)
        return TrainedTranslator(network, settings[side], theirs.levels).to(keys.trainer.device)

    def refit(source: Records, target: Records) -> Pair:
        ours, theirs = profile(start, tuple(source)), profile(end, tuple(target))
        return between(start, ours, theirs), between(end, theirs, ours)

    start, end = keys.sides
    closed_form = isinstance(first.translator, PhysicalTranslator) and not keys.data.equalise
    return (opened(start), opened(end)), refit if closed_form else None
