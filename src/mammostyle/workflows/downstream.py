"""`downstream`"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
from rich.console import RenderableType

from mammostyle.checkpoints.loading import Checkpoint, read_checkpoint
from mammostyle.datasets.cells import canonical
from mammostyle.datasets.patients import count_unidentified, identity
from mammostyle.datasets.record import Record
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.arms import Arm, restyle, translated
from mammostyle.evaluation.downstream.classifier import load_classifier
from mammostyle.evaluation.downstream.leaks import check_unseen
from mammostyle.evaluation.downstream.results import BASELINE, DownstreamResults
from mammostyle.evaluation.downstream.settings import DownstreamSettings, Task
from mammostyle.evaluation.downstream.task import choose_classes
from mammostyle.evaluation.downstream.trial import Cases, Predictions, run_arms, summarise
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.histogram import HistogramMatching
from mammostyle.networks.encoders.weights import weights_checksum
from mammostyle.patches.labelled import Cutting, LabelledPatch, labelled_patches
from mammostyle.patches.store import Patches
from mammostyle.report.downstream import conclusion, summary, table_rows, write_plot, write_table
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.inputs import SIDES, draw_patches, is_phantom, open_run_domains
from mammostyle.workflows.outputs import save_settings
from mammostyle.workflows.results import Result
from mammostyle.workflows.scoring import trained_translator
from mammostyle.workflows.settings import CheckpointSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrialSettings(CheckpointSettings):
    """The keys of `downstream`."""

    downstream: DownstreamSettings


@dataclass(frozen=True, kw_only=True)
class DownstreamTrial(Result):
    """Whether translations helped a classifier."""

    results: DownstreamResults

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each arm: its AUC and its gain over `source_only`, with their intervals."""
        return pd.DataFrame(table_rows(self.results))

    def tables(self) -> Iterable[RenderableType]:
        return summary(self.results)

    def footer(self) -> str:
        return f"\nThe results and downstream.png are in {self.folder}"

    def _table(self) -> pd.DataFrame:
        return self.scores


@dataclass(frozen=True)
class _Group:
    name: str
    side: str
    """The run's `source` or `target`, which `direction=backward` exchanges."""
    records: Sequence[Record]


@claiming("downstream", ["downstream.json"])
def downstream(keys: TrialSettings) -> DownstreamTrial:
    """Train a classifier with and without translations, and test it on the real target."""
    settings, folder, hardware = keys.downstream, keys.output_dir, keys.trainer
    checkpoint = read_checkpoint(keys.checkpoint, keys.direction)
    groups = _open_groups(keys, checkpoint)
    classes = choose_classes({each.name: each.records for each in groups.values()}, settings)
    task: Task = "lesion" if classes is None else "label"
    classifier = load_classifier(settings, keys.data.patch_size)
    warnings = _caveats(checkpoint, settings)
    sets = {}
    for role, group in groups.items():
        sets[role], notes = _cut(keys, group, classes)
        warnings += notes

    variants = settings.variants if checkpoint.translator.is_random else 1
    source, cases = sets["source"], Cases.of(sets["test"], task)
    curve = HistogramMatching.fit(*(_unlabelled(keys, groups[role]) for role in SIDES))
    trained = trained_translator(keys, checkpoint)
    translations = [translated(source, trained, each + 1) for each in range(variants)]
    arms = {
        BASELINE: Arm(source),
        "intensity_augmented": Arm(source, jitter=True),
        "histogram_matched": Arm(source, [restyle(source, curve)]),
        "translated": Arm(source, translations),
        "target": Arm(sets["target"]),
    }
    predictions = run_arms(
        arms,
        cases,
        lambda seed: hardware.arrange(classifier.build(seed).to(hardware.device)),
        settings,
        bfloat16=hardware.lightning_precision == "bf16-mixed",
    )

    records = list(chain.from_iterable(group.records for group in groups.values()))
    described = {
        **asdict(settings),
        "task": task,
        "variants": variants,
        "size": classifier.size,
        "weights": classifier.checksum,
        "precision": hardware.lightning_precision,
        "phantom": checkpoint.phantom or is_phantom(records),
        "translator": {"weights": weights_checksum(checkpoint.translator), "step": checkpoint.step},
        "direction": checkpoint.direction,
        "split_seed": keys.split_seed,
        **{role: keys.describe(groups[role].side) for role in SIDES},
        "sets": {role: _count(patches) for role, patches in sets.items()},
    }
    results = DownstreamResults(
        described,
        summarise(predictions, cases),
        cases.cues(),
        warnings,
        count_unidentified(records),
    )
    save_settings(keys, folder)
    _write_predictions(predictions, cases, settings.seeds, folder / "predictions.csv")
    write_table(results, folder / "downstream.csv")
    write_plot(results, folder / "downstream.png")
    results.save(folder / "downstream.json")  # Last, so that it marks a complete trial.
    for warning in results.warnings:
        log.warning("%s", warning)
    return DownstreamTrial(folder, [conclusion(results)], results=results)


def _open_groups(keys: TrialSettings, checkpoint: Checkpoint) -> dict[str, _Group]:
    domains, (start, end) = open_run_domains(keys, checkpoint.known), checkpoint.sides
    source, target, test = domains[start]["train"], domains[end]["train"], domains[end]["test"]
    if made := [record.file for record in test if record.extra.get("translator")]:
        raise UserError(
            f"{len(made)} test images of {end}.root, such as {made[0]}, are translations. "
            "The trial needs real images of people whom nothing has seen."
        )
    check_unseen(test, [*source, *target], checkpoint.known)
    groups = {
        "source": _Group(f"the training people of {start}.root", start, source),
        "target": _Group(f"the training people of {end}.root", end, target),
        "test": _Group(f"the test people of {end}.root", end, test),
    }
    for group in groups.values():
        if not group.records:
            raise UserError(f"None of {group.name} is there. Add people to it.")
    return groups


def _caveats(checkpoint: Checkpoint, settings: DownstreamSettings) -> list[str]:
    caveats = []
    if checkpoint.provenance is None:
        caveats.append(
            "The translator's file does not say whom it trained on, so a leak cannot be ruled "
            "out: the test people may be among them."
        )
    for fault in TrainedTranslator.of(checkpoint).faults or ():
        caveats.append(f"The translator {fault}, so `translate` would refuse it.")
    if not settings.pretrained:
        caveats.append("The classifier started from random weights.")
    return caveats


def _cut(
    keys: TrialSettings, group: _Group, classes: Mapping[str, bool] | None
) -> tuple[list[LabelledPatch], list[str]]:
    limits = keys.downstream.per_image, keys.downstream.max_patches
    cutting = Cutting(keys.preprocessing(group.side), *limits, keys.split_seed, keys.jobs)
    patches, left_out = labelled_patches(group.records, classes, cutting)
    notes = [
        f"{count} image(s) of {group.name} left out: {why}." for why, count in left_out.items()
    ]
    if len({patch.positive for patch in patches}) < 2:
        problem = f"The {len(patches)} patches of {group.name} do not hold both classes."
        remedy = "Raise downstream.max_patches, or lower data.patch_size."
        raise UserError("\n".join([problem, *notes, remedy]))
    counts = _count(patches)
    log.info("%d patches from %d of %s", counts["patches"], counts["people"], group.name)
    return patches, notes


def _unlabelled(keys: TrialSettings, group: _Group) -> Patches:
    """The draw that the translator trained on, in which no label or lesion has a say."""
    patches = draw_patches(keys, group.side, group.records, keys.data.patches["train"])
    if not len(patches):
        raise UserError(f"No patch of {group.name} holds enough tissue. Lower data.min_tissue.")
    return patches


def _count(patches: Sequence[LabelledPatch]) -> dict[str, int]:
    return {
        "people": len({canonical(identity(patch.record)) for patch in patches}),
        "images": len({patch.record.fingerprint for patch in patches}),
        "patches": len(patches),
        "positive_patches": sum(patch.positive for patch in patches),
    }


def _write_predictions(
    predictions: Predictions, cases: Cases, seeds: Sequence[int], path: Path
) -> None:
    rows: list[dict[str, object]] = [
        {"file": case.record.file, "person": identity(case.record), "positive": int(case.positive)}
        for case in cases.first
    ]
    for arm, by_seed in predictions.items():
        for seed, scores in zip(seeds, by_seed, strict=True):
            for row, score in zip(rows, scores.tolist(), strict=True):
                row[f"{arm}_seed_{seed}"] = score
    write_csv(path, rows, list(rows[0]))
