"""`export`"""

import logging
import shlex
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.checkpoints.release import write_release
from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import SPLITS
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.datasets.written import patient_cells
from mammostyle.errors import UserError
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.imaging.write import write_png
from mammostyle.inference.loading import output_range
from mammostyle.patches.image_set import ImageSet
from mammostyle.progress import progress
from mammostyle.settings import as_overrides, flatten, plain
from mammostyle.workflows.claim import claim
from mammostyle.workflows.inputs import SIDES, open_patches, open_real_baseline, open_run_domains
from mammostyle.workflows.results import Result
from mammostyle.workflows.settings import CheckpointSettings
from mammostyle.workflows.synthesis import reopen_run

log = logging.getLogger(__name__)

_TRAITS = ("side", "view", "label", "density", "scanner", "phantom")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(CheckpointSettings):
    """The keys of `export`."""

    what: Literal["patches", "translator", "images"]


def export(settings: ExportSettings) -> Result:
    """Write a run's patches, its translator alone, or a progressive GAN's real images."""
    write, results = {
        "patches": (_patches, (*SIDES, "real")),
        "translator": (_translator, ("translator.pt",)),
        "images": (_images, SPLITS),
    }[settings.what]
    with claim("export", settings, results, guest_of=["train"]):
        return Result(settings.output_dir, [write(settings, settings.output_dir)])


def _translator(settings: ExportSettings, folder: Path) -> str:
    path = settings.checkpoint
    checkpoint = read_checkpoint(path)
    if checkpoint.provenance is None or checkpoint.card is None:
        raise UserError(f"checkpoint={path} holds a translator alone already. Publish it as it is.")
    views = {each: read_checkpoint(path, each) for each in checkpoint.directions}
    translators = {each: view.translator for each, view in views.items()}
    ranges = {each: found for each, view in views.items() if (found := output_range(view))}
    card = replace(checkpoint.card, output_ranges=ranges)
    write_release(folder / "translator.pt", card, translators)
    subject = "Both directions are" if len(translators) == 2 else "The translator is"
    return f"{subject} in {folder / 'translator.pt'}"


def _patches(settings: ExportSettings, folder: Path) -> str:
    checkpoint = read_checkpoint(settings.checkpoint, settings.direction)
    domains, (_, end) = open_run_domains(settings, checkpoint.known), checkpoint.sides
    drawn = open_patches(settings, {side: domains[side] for side in checkpoint.sides}, SPLITS)
    real = open_real_baseline(settings, end, domains[end]["train"], drawn["test"][0])
    names = [settings.describe(side)["name"] for side in checkpoint.sides]

    # Nothing gets its name until all is written, so a broken export does not block the next.
    with ExitStack() as drafts:
        for index, role in enumerate(SIDES):
            draft = drafts.enter_context(atomic_path(folder / role))
            for split in SPLITS:
                _write_domain(draft / split, drawn[split][index], names[index])
        if real:
            _write_domain(drafts.enter_context(atomic_path(folder / "real")), real, names[1])
        else:
            log.warning("The target's training people give too few patches for `real`.")

    roots = {"source": "source/test", "target": "target/test"} | ({"real": "real"} if real else {})
    command = [
        *("mammostyle", "evaluate", "translated.root=OUTPUT", "translated.name=TOOL"),
        *(f"{side}.root={folder / part}" for side, part in roots.items()),
        *_scoring_overrides(settings),
    ]
    return (
        f"The patches are in {folder}\nTrain on source/train and target/train, translate "
        "source/test into a folder OUTPUT under the same file names, and score that with:\n\n"
        + shlex.join(command)
    )


def _images(settings: ExportSettings, folder: Path) -> str:
    _, images = reopen_run(settings, read_synthesiser(settings.checkpoint), SPLITS)
    name = settings.describe("target")["name"]
    with ExitStack() as drafts:
        for split in SPLITS:
            _write_domain(drafts.enter_context(atomic_path(folder / split)), images[split], name)
    return f"The real images, as the model saw them, are in {folder}"


def _write_domain(folder: Path, patches: ImageSet, name: str) -> None:
    rows = []
    for index in progress(range(len(patches)), "Writing"):
        record, (row, column) = patches.records[index], patches.origins[index]
        # A folder is read in the order of its names, and seeds and KID subsets follow the order.
        file = f"{index:06d}.png"
        write_png(folder / file, patches.read([index])[0, 0], phantom=record.phantom)
        traits = {trait: getattr(record, trait) for trait in _TRAITS}
        origin = {"domain": name, "image": record.file, "row": row, "column": column}
        rows.append({"file": file, **patient_cells(record, identity(record)), **traits, **origin})
    write_csv(folder / "labels.csv", rows, list(rows[0]))


def _scoring_overrides(settings: ExportSettings) -> list[str]:
    """What makes `evaluate` score files as the run was scored. `metrics=basic` has the defaults."""
    usual = dict(flatten(plain({"metrics": MetricSettings(), "verdict": Thresholds()})))
    ours = {key: getattr(settings, key) for key in ("encoders", "encoder", "metrics", "verdict")}
    changed = {key: value for key, value in flatten(plain(ours)) if value != usual.get(key)}
    return ["metrics=basic", *as_overrides(changed)]
