"""`downstream`"""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType

from mammostyle.datasets.patients import count_unidentified, group_images, identity
from mammostyle.datasets.record import Record
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream import trial
from mammostyle.evaluation.downstream.advice import BASELINE, CEILING
from mammostyle.evaluation.downstream.cases import Cases, Patches, Truth
from mammostyle.evaluation.downstream.classifier import Classifier, load_classifier
from mammostyle.evaluation.downstream.finetuning import FineTuning
from mammostyle.evaluation.downstream.folds import Fold, Records
from mammostyle.evaluation.downstream.learner import Learner
from mammostyle.evaluation.downstream.measures import auc_estimate, share_interval
from mammostyle.evaluation.downstream.own_model import Predict, score_images, truth_of
from mammostyle.evaluation.downstream.predictions import Predictions
from mammostyle.evaluation.downstream.probe import Encoder, Probe
from mammostyle.evaluation.downstream.restyling import restyled, translated
from mammostyle.evaluation.downstream.results import DownstreamResults, cue_warnings, summarise
from mammostyle.evaluation.downstream.settings import Task
from mammostyle.evaluation.downstream.task import choose_classes
from mammostyle.evaluation.scorecard import Score
from mammostyle.models.histogram import HistogramMatching
from mammostyle.patches.draw import drawing_order
from mammostyle.patches.labelled import Cutting, labelled_patches
from mammostyle.report import downstream as report
from mammostyle.workflows.claim import claim
from mammostyle.workflows.inputs import draw_patches
from mammostyle.workflows.outputs import save_settings
from mammostyle.workflows.results import Result
from mammostyle.workflows.trial_plan import Plan, TrialSettings, plan_trial

log = logging.getLogger(__name__)

_PROBE_SIDE = 64
_HISTOGRAM_IMAGES, _HISTOGRAM_PATCHES = 50, 1000
_LEAST_PEOPLE = 3  # One to test, and two of whom each in turn is held out for the threshold.


@dataclass(frozen=True, kw_only=True)
class DownstreamTrial(Result):
    """Which remedy helped a classifier on the target."""

    results: DownstreamResults

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each arm: its measures and its gains over `source_only`, with intervals."""
        return pd.DataFrame(report.table_rows(self.results))

    @property
    def report(self) -> Path:
        """The page."""
        return self.folder / "downstream.html"

    def tables(self) -> Iterable[RenderableType]:
        return report.summary(self.results)

    def footer(self) -> str:
        return f"\nThe results are in {self.folder}; open downstream.html"

    def _table(self) -> pd.DataFrame:
        return self.scores


@dataclass(frozen=True)
class _Calls:
    """Every arm's predictions, with each case's image and class, and what the results add."""

    records: Records
    truth: Truth
    predictions: Mapping[str, Predictions]
    cues: dict[str, Score]
    notes: list[str]
    described: dict[str, Any]


def downstream(keys: TrialSettings, predict: Predict | None = None) -> DownstreamTrial:
    """Try each remedy on a classifier of ours, or harmonisation on the user's `predict`."""
    if predict is None and keys.downstream.threshold is not None:
        raise UserError("downstream.threshold is for a model of your own, as predict=. Omit it.")
    if predict is not None and not callable(predict):
        raise UserError(f"predict={predict!r:.80}: give a function from an image to a number.")
    with claim("downstream", keys, ["downstream.json"]):
        return run_trial(plan_trial(keys), predict)


def run_trial(plan: Plan, predict: Predict | None = None) -> DownstreamTrial:
    """Carry out `plan`, and write the results."""
    keys = plan.keys
    calls = _own_model(keys, plan, predict) if predict else _classifiers(keys, plan)
    arms, advice = summarise(calls.predictions, calls.truth)
    warnings = [*cue_warnings(calls.cues, arms[BASELINE].auc), *plan.warnings, *calls.notes]
    described: dict[str, Any] = asdict(keys.downstream) | {"seeds": [0], "weights": None}
    described |= calls.described
    unknown = count_unidentified([*plan.source, *plan.halves[0], *plan.halves[1]])
    results = DownstreamResults(
        described | plan.described, arms, calls.cues, warnings, unknown, advice
    )
    folder = keys.output_dir
    save_settings(keys, folder)
    _write_predictions(calls, described["seeds"], folder / "predictions.csv")
    report.write_table(results, folder / "downstream.csv")
    report.write_plot(results, folder / "downstream.png")
    report.write_page(results, folder / "downstream.html")
    results.save(folder / "downstream.json")  # Last, so that it marks a complete trial.
    for warning in warnings:
        log.warning("%s", warning)
    return DownstreamTrial(folder, [report.conclusion(results)], results=results)


def _own_model(keys: TrialSettings, plan: Plan, predict: Predict) -> _Calls:
    settings, (start, end) = keys.downstream, keys.sides
    if settings.task == "lesion" or settings.schedule:
        raise UserError(
            "predict= is scored on whole images against their labels, and is never trained. Omit "
            "downstream.task=lesion and the keys of fine-tuning."
        )
    if not all(each.translators[1] for each in plan.folds[0].candidates):
        raise UserError(
            f"Harmonising for predict= needs a translator from {end} to {start}, and a checkpoint "
            f"goes only the other way. Train it with the two exchanged, and add direction=backward."
        )
    groups = {f"the test people of {end}.root": [r for fold in plan.folds for r in fold.test]}
    if settings.threshold is None:
        groups[f"the people of {start}.root (needed without downstream.threshold)"] = [*plan.source]
    classes = choose_classes(groups, replace(settings, task="label")) or {}
    records, predictions, left_out = score_images(
        predict, plan.folds, classes, settings.threshold, keys.data.window
    )
    notes = [f"{count} image(s) left out: {why}." for why, count in Counter(left_out).items()]
    if len({classes[record.label or ""] for record in records}) < 2:
        raise UserError("\n".join([f"The images of {end}.root do not hold both classes.", *notes]))
    sets = {"test": _count(records)}
    if settings.threshold is None:
        sets["source"] = _count([record for record in plan.source if record.label in classes])
        notes.append(
            "The threshold comes from the source's images. If the model trained on them, give its "
            "own as downstream.threshold."
        )
    described = {"task": "label", "method": "predict", "classifier": None, "sets": sets}
    return _Calls(records, truth_of(records, classes), predictions, {}, notes, described)


def _classifiers(keys: TrialSettings, plan: Plan) -> _Calls:
    settings, (start, end) = keys.downstream, keys.sides
    schedule, testable = settings.schedule, [r for fold in plan.folds for r in fold.test]
    # A head is cross-validated, so only fine-tuning needs both classes in each of the halves.
    names = [f"the {'training ' * bool(schedule)}people of {side}.root" for side in keys.sides]
    groups = {
        names[0]: plan.source,
        names[1]: plan.halves[1] if schedule else [*plan.halves[0], *plan.halves[1]],
        f"the test people of {end}.root": testable,
    }
    classes = choose_classes(groups, settings)
    task: Task = "lesion" if classes is None else "label"
    context = settings.context if task == "lesion" and not keys.data.equalise else None
    side = _PROBE_SIDE if context and not schedule else keys.data.patch_size
    classifier = load_classifier(settings, side)
    cuttings = [_cutting(keys, each, context, classifier.size) for each in keys.sides]

    notes = [] if settings.pretrained else ["The classifier started from random weights."]
    least = 1 if schedule else _LEAST_PEOPLE
    source = _cut([plan.source], classes, cuttings[0], start, notes)
    target = _cut(plan.halves, classes, cuttings[1], end, notes)
    tested = target.among(testable)
    known = target.among(plan.folds[0].others) if schedule else target
    for name, cases, fewest in zip(groups, (source, known, tested), (least, least, 1), strict=True):
        _require(cases, name, fewest, notes)

    variants = settings.variants or (4 if schedule else 1)
    folds = [fold for fold in plan.folds if target.among(fold.test).patches]
    for fold in folds:
        _require(source.among(fold.source), f"{names[0]} who are not being tested", least, notes)
    learners = _learners(keys, classifier, [source.among(fold.source) for fold in folds])
    rounds = (  # One at a time, since each holds several copies of the patches.
        trial.Round(
            learner,
            source.among(fold.source),
            target.among(fold.test),
            *_restyle(keys, fold, (source, target), cuttings, variants),
            adapt_to=target.among(fold.others).patches if classifier.has_batch_norm else (),
        )
        for fold, learner in zip(folds, learners, strict=True)
    )
    predictions = trial.run_arms(rounds, tested)
    splits = [(known, tested)] if schedule else trial.cross_validation(target, tested)
    predictions[CEILING] = trial.ceiling(learners[0], splits, tested)

    truth = tested.truth
    cues = {
        name: share_interval(auc_estimate(cue, truth.positive, truth.people))
        for name, cue in tested.cues().items()
    }
    sets = {"source": source, "target": known, "test": tested}
    described = {
        **(asdict(schedule) if schedule else {}),
        "task": task,
        "method": "finetune" if schedule else "probe",
        "variants": variants,
        "context": context,
        "size": classifier.size,
        "weights": classifier.checksum,
        "precision": keys.trainer.lightning_precision if schedule else "32-true",
        "sets": {role: _count_patches(cases.patches) for role, cases in sets.items()},
    }
    return _Calls(
        [case.record for case in tested.first], truth, predictions, cues, notes, described
    )


def _cutting(keys: TrialSettings, side: str, context: float | None, size: int) -> Cutting:
    settings, limits = keys.preprocessing(side), keys.downstream
    unpadded = replace(settings, fit="none") if settings.fit == "pad" else settings
    return Cutting(
        unpadded, limits.per_image, limits.max_patches, context, size, keys.split_seed, keys.jobs
    )


def _cut(
    parts: Sequence[Records],
    classes: Mapping[str, bool] | None,
    cutting: Cutting,
    side: str,
    notes: list[str],
) -> Cases:
    """The cases of one domain. What is left out is added to `notes`."""
    patches, reasons = zip(
        *(labelled_patches(each, classes, cutting) for each in parts), strict=True
    )
    left_out = sum(reasons, Counter[str]())
    notes += [f"{n} image(s) of {side}.root left out: {why}." for why, n in left_out.items()]
    return Cases.of([patch for each in patches for patch in each], "label" if classes else "lesion")


def _require(cases: Cases, name: str, least: int, notes: Sequence[str]) -> None:
    people = len(set(cases.truth.people))
    if len(set(cases.truth.positive)) < 2 or people < least:
        problem = (
            f"The trial needs both classes and {least} or more of {name}, and has "
            f"{len(cases.patches)} patches of {people}."
        )
        remedy = "Add people, raise downstream.max_patches, or cut smaller patches."
        raise UserError("\n".join([problem, *notes, remedy]))


def _learners(
    keys: TrialSettings, classifier: Classifier, sources: Sequence[Cases]
) -> list[Learner]:
    """One for each fold's source cases."""
    settings, hardware = keys.downstream, keys.trainer
    if schedule := settings.schedule:
        tuning = FineTuning(
            lambda seed: hardware.arrange(classifier.build(seed).to(hardware.device)),
            schedule,
            settings.share,
            hardware.lightning_precision == "bf16-mixed",
        )
        return [tuning] * len(sources)
    frozen = Encoder(hardware.arrange(classifier.build(0, headless=True).to(hardware.device)))
    return [Probe(frozen.rebased(cases.patches), settings.share) for cases in sources]


def _restyle(
    keys: TrialSettings,
    fold: Fold,
    cases: tuple[Cases, Cases],
    cuttings: Sequence[Cutting],
    variants: int,
) -> tuple[dict[str, Sequence[Patches]], dict[str, Patches]]:
    """By arm, the copies of a fold's source patches, and its harmonised test patches."""
    source, test = cases[0].among(fold.source).patches, cases[1].among(fold.test).patches
    unlabelled = []  # No label or lesion has a say in these.
    for side, records in zip(keys.sides, (fold.source, fold.others), strict=True):
        few = drawing_order(records, keys.split_seed)[:_HISTOGRAM_IMAGES]
        unlabelled.append(draw_patches(keys, side, few, _HISTOGRAM_PATCHES))
        if not len(unlabelled[-1]):
            raise UserError(f"No patch of {side}.root holds enough tissue. Lower data.min_tissue.")
    copies: dict[str, Sequence[Patches]] = {
        "histogram_matched": [restyled(source, HistogramMatching.fit(*unlabelled))]
    }
    harmonised = {}
    for each in fold.candidates:
        forward, backward = each.translators
        if forward:
            count = variants if getattr(forward.network, "is_random", True) else 1
            copies[f"translated{each.suffix}"] = translated(source, forward, cuttings[0], count)
        if backward:
            (harmonised[f"harmonised{each.suffix}"],) = translated(test, backward, cuttings[1])
    return copies, harmonised


def _count(records: Sequence[Record]) -> dict[str, int]:
    people = group_images(records)
    return {"people": len(set(people.values())), "images": len(people)}


def _count_patches(patches: Patches) -> dict[str, int]:
    counts = {"patches": len(patches), "positive_patches": sum(each.positive for each in patches)}
    return _count([patch.record for patch in patches]) | counts


def _write_predictions(calls: _Calls, seeds: Sequence[int], path: Path) -> None:
    table = pd.DataFrame(
        {
            "file": [record.file for record in calls.records],
            "person": list(map(identity, calls.records)),
            "positive": calls.truth.positive.astype(int),
        }
    )
    columns = {
        f"{arm}_{kind}_{seed}": row
        for arm, own in calls.predictions.items()
        for kind, rows in (("seed", own.margins), ("risk", own.risks))
        for seed, row in zip(seeds, rows, strict=False)
    }
    table = table.join(pd.DataFrame(columns).dropna(axis="columns"))
    write_csv(path, table.to_dict("records"), list(table))
