"""`mammostyle export`"""

import json
import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.checkpoints.release import write_release
from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.cli.config import Config, Request, flatten
from mammostyle.cli.inheritance import inherit, open_run_domains
from mammostyle.cli.inputs import SIDES, RunKeys, open_floor, open_patches
from mammostyle.cli.outputs import check_unused
from mammostyle.cli.synthesis_inputs import reopen_run
from mammostyle.cli.testing import describe_domain
from mammostyle.datasets.splits import SPLITS, identity
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.datasets.written import patient_cells
from mammostyle.errors import UserError
from mammostyle.imaging.write import write_png
from mammostyle.inference.ranges import output_range
from mammostyle.patches.image_set import ImageSet
from mammostyle.progress import progress
from mammostyle.settings import parse
from mammostyle.translator import Direction

log = logging.getLogger(__name__)

_TRAITS = ("side", "view", "label", "density", "scanner", "phantom")
_SCORING = ("encoders", "encoder", "metrics", "verdict")


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path | None
    direction: Direction


def run(request: Request) -> None:
    keys, what = parse(_Keys, request.config), request.config["what"]
    if keys.checkpoint is None or what not in ("patches", "translator", "images"):
        raise UserError(
            "Give checkpoint=RUN/checkpoints/best.ckpt, and what=patches (for another tool), "
            "what=translator (for publishing) or what=images (a progressive GAN's real images)."
        )
    folder = parse(RunKeys, request.config).output_dir
    if what == "patches":
        _export_patches(request, keys.checkpoint, keys.direction, folder)
    elif what == "images":
        _export_images(request, keys.checkpoint, folder)
    elif idle := request.named - {"checkpoint", "what", "output_dir"}:
        raise UserError(f"{min(idle)} would change nothing in an exported translator. Omit it.")
    else:
        _export_translator(keys.checkpoint, folder)


def _export_translator(path: Path, folder: Path) -> None:
    check_unused(folder, ["translator.pt"])
    checkpoint = read_checkpoint(path)
    if checkpoint.provenance is None or checkpoint.card is None:
        raise UserError(f"checkpoint={path} holds a translator alone already. Publish it as it is.")
    for side in SIDES:
        root = Path(checkpoint.provenance.config[side]["root"])
        if folder.resolve().is_relative_to(root.resolve()):
            raise UserError(
                f"output_dir={folder} lies inside the run's {side}.root={root}, and input folders "
                "are never written to. Set output_dir to a folder outside it."
            )
    views = {each: read_checkpoint(path, each) for each in checkpoint.directions}
    translators = {each: view.translator for each, view in views.items()}
    ranges = {each: found for each, view in views.items() if (found := output_range(view))}
    card = replace(checkpoint.card, output_ranges=ranges)
    write_release(folder / "translator.pt", card, translators)
    subject = "Both directions are" if len(translators) == 2 else "The translator is"
    print(f"{subject} in {(folder / 'translator.pt').resolve()}")


def _export_patches(request: Request, path: Path, direction: Direction, folder: Path) -> None:
    check_unused(folder, [*SIDES, "real"])
    checkpoint = read_checkpoint(path, direction)
    config = inherit(request, checkpoint)
    domains = open_run_domains(config, checkpoint.provenance)
    start, end = SIDES if direction == "forward" else SIDES[::-1]
    drawn = open_patches(config, {side: domains[side] for side in (start, end)}, SPLITS)
    real = open_floor(config, end, domains[end]["train"], drawn["test"][0])
    names = [describe_domain(config, side)["name"] for side in (start, end)]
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
        *(f"{side}.root={folder.resolve() / part}" for side, part in roots.items()),
        *_scoring_overrides(config),
    ]
    print(
        f"The patches are in {folder.resolve()}\nTrain on source/train and target/train, translate "
        "source/test into a folder OUTPUT under the same file names, and score that with:\n\n"
        + shlex.join(command)
    )


def _export_images(request: Request, path: Path, folder: Path) -> None:
    check_unused(folder, SPLITS)
    config, _, images = reopen_run(request, read_synthesiser(path), SPLITS, None)
    name = describe_domain(config, "target")["name"]
    with ExitStack() as drafts:
        for split in SPLITS:
            _write_domain(drafts.enter_context(atomic_path(folder / split)), images[split], name)
    print(f"The real images, as the model saw them, are in {folder.resolve()}")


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


def _scoring_overrides(config: Config) -> Iterator[str]:
    """What makes `evaluate` score files as the run was scored."""
    usual = dict(flatten(Request.parse("evaluate", []).config))
    for key, value in flatten({section: config[section] for section in _SCORING}):
        if value != usual.get(key):
            text = f"[{','.join(value)}]" if isinstance(value, list) else value
            yield f"{key}={text if isinstance(text, str) else json.dumps(text)}"
