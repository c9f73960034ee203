"""`mammostyle downstream`"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from rich.console import Console

from mammostyle.checkpoints.loading import Checkpoint, read_checkpoint
from mammostyle.cli.config import Config, Request
from mammostyle.cli.inheritance import inherit, open_run_domains, trained_translator
from mammostyle.cli.inputs import SIDES, RunKeys, Sampling, is_phantom, preprocessing
from mammostyle.cli.outputs import check_unused, save_config
from mammostyle.cli.testing import describe_domain
from mammostyle.datasets.patients import count_unidentified
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import canonical, identity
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
from mammostyle.patches.draw import Draw
from mammostyle.patches.labelled import Cutting, LabelledPatch, labelled_patches
from mammostyle.patches.store import Patches, PatchStore
from mammostyle.report.downstream import summary, write_plot, write_table
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware
from mammostyle.translator import Direction

log = logging.getLogger(__name__)

_FILES = ("downstream.json", "downstream.csv", "downstream.png", "predictions.csv", "config.yaml")
_IDLE = (
    *("model", "selection", "logger", "metrics", "encoder", "encoders", "verdict", "report"),
    *("seed", "test", "trainer.max_steps", "trainer.devices", "trainer.num_nodes"),
    *("data.batch_size", "data.augmentation"),
)


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path | None
    direction: Direction
    downstream: DownstreamSettings


@dataclass(frozen=True)
class _Group:
    name: str
    side: str
    """The run's `source` or `target`, which `direction=backward` exchanges."""
    records: Sequence[Record]


def run(request: Request) -> None:
    path = _check_request(request)
    checkpoint = read_checkpoint(path, request.config["direction"])
    config = inherit(request, checkpoint)
    settings, folder = parse(_Keys, config).downstream, parse(RunKeys, config).output_dir
    hardware = parse(Hardware, config["trainer"], "trainer")
    checkpoint.translator.to(hardware.device)

    groups = _open_groups(config, checkpoint)
    classes = choose_classes({each.name: each.records for each in groups.values()}, settings)
    task: Task = "lesion" if classes is None else "label"
    classifier = load_classifier(settings, preprocessing(config, "source").patch_size)
    warnings = _caveats(checkpoint, settings)
    sets = {}
    for role, group in groups.items():
        sets[role], notes = _cut(config, group, classes, settings)
        warnings += notes

    variants = settings.variants if checkpoint.translator.is_random else 1
    source, cases = sets["source"], Cases.of(sets["test"], task)
    curve = HistogramMatching.fit(*(_unlabelled(config, groups[role]) for role in SIDES))
    trained = trained_translator(config, checkpoint)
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
        "split_seed": config["split_seed"],
        **{role: describe_domain(config, groups[role].side) for role in SIDES},
        "sets": {role: _count(patches) for role, patches in sets.items()},
    }
    results = DownstreamResults(
        described,
        summarise(predictions, cases),
        cases.cues(),
        warnings,
        count_unidentified(records),
    )
    save_config(config, folder)
    _write_predictions(predictions, cases, settings.seeds, folder / "predictions.csv")
    _publish(results, folder)


def _check_request(request: Request) -> Path:
    checkpoint = parse(_Keys, request.config).checkpoint
    if checkpoint is None:
        raise UserError("checkpoint is missing. Give checkpoint=RUN/checkpoints/best.ckpt.")
    for key in sorted(request.named):
        if any(f"{key}.".startswith(f"{idle}.") for idle in _IDLE):
            raise UserError(
                f"{key} would change nothing here. Omit it; the classifier's keys are under "
                "`downstream`, such as downstream.steps and downstream.seeds."
            )
    check_unused(parse(RunKeys, request.config).output_dir, _FILES)
    return checkpoint


def _open_groups(config: Config, checkpoint: Checkpoint) -> dict[str, _Group]:
    trained = checkpoint.provenance
    domains = open_run_domains(config, trained)
    start, end = SIDES if checkpoint.direction == "forward" else SIDES[::-1]
    source, target, test = domains[start]["train"], domains[end]["train"], domains[end]["test"]
    if made := [record.file for record in test if record.extra.get("translator")]:
        raise UserError(
            f"{len(made)} test images of {end}.root, such as {made[0]}, are translations. "
            "The trial needs real images of people whom nothing has seen."
        )
    check_unseen(test, [*source, *target], trained.split if trained else None)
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
    for fault in TrainedTranslator.of(checkpoint).faults:
        caveats.append(f"The translator {fault}, so `translate` would refuse it.")
    if not settings.pretrained:
        caveats.append("The classifier started from random weights.")
    return caveats


def _cut(
    config: Config, group: _Group, classes: Mapping[str, bool] | None, settings: DownstreamSettings
) -> tuple[list[LabelledPatch], list[str]]:
    keys = parse(RunKeys, config)
    cutting = Cutting(
        preprocessing(config, group.side),
        settings.per_image,
        settings.max_patches,
        keys.split_seed,
        keys.workers or -1,
    )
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


def _unlabelled(config: Config, group: _Group) -> Patches:
    """The draw that the translator trained on, in which no label or lesion has a say."""
    keys, sampling = parse(RunKeys, config), parse(Sampling, config["data"], "data")
    draw = Draw(sampling.patches["train"], sampling.max_patches_per_image, keys.split_seed)
    store = PatchStore(keys.cache_dir / "patches", keys.workers or -1)
    patches = store.open(group.records, preprocessing(config, group.side), draw)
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


def _publish(results: DownstreamResults, folder: Path) -> None:
    """`downstream.json` comes last, so that it marks a complete trial."""
    write_table(results, folder / "downstream.csv")
    write_plot(results, folder / "downstream.png")
    results.save(folder / "downstream.json")
    for warning in results.warnings:
        log.warning("%s", warning)
    console = Console(highlight=False)
    for part in summary(results):
        console.print(part)
    print(f"\nThe results and downstream.png are in {folder.resolve()}")
