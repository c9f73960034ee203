"""`mammostyle translate`"""

import hashlib
import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, astuple, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field

from mammostyle.checkpoints.loading import Checkpoint, read_checkpoint
from mammostyle.cli.config import Config, Request, anchored
from mammostyle.cli.inputs import SIDES, RunKeys, is_phantom, open_domain, preprocessing
from mammostyle.cli.outputs import check_unused
from mammostyle.cli.scale import check_scale
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.spreadsheet import column_name, write_csv
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.evaluation.alignment import faults_on
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.inference.dataset import Format, Outcome, Recipe, translate_records
from mammostyle.inference.journal import Journal, open_journal
from mammostyle.inference.naming import Names, open_pseudonyms
from mammostyle.inference.ranges import measure_range, output_range
from mammostyle.inference.table import write_labels
from mammostyle.inference.tiling import Tiling
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.settings import Fraction, parse
from mammostyle.training.hardware import Hardware
from mammostyle.translator import Direction

log = logging.getLogger(__name__)

_MUCH_CLIPPED = 0.01


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path
    direction: Direction
    format: Format
    variants: Annotated[int, Field(ge=1, le=1000)]
    strength: Fraction
    tiles: Tiling
    pseudonyms: bool
    private_dir: Path | None
    keep_columns: list[str]
    force: bool


@dataclass(frozen=True)
class _Devices:
    devices: Annotated[int, Field(ge=1, le=64)] | Literal["auto"]


def run(request: Request) -> None:
    config = anchored(request.config)
    if config["checkpoint"] is None:
        raise UserError("Give checkpoint=RUN/checkpoints/best.ckpt and source.root=DIR.")
    keys, run = parse(_Keys, config), parse(RunKeys, config)
    if keys.private_dir and not keys.pseudonyms:
        raise UserError("private_dir holds the key to pseudonyms. Add pseudonyms=true, or omit it.")
    folder = run.output_dir.resolve()
    check_unused(folder, [])
    checkpoint = read_checkpoint(keys.checkpoint, keys.direction)
    keys.tiles.check_stride(checkpoint.translator.side_multiple)
    if keys.variants > 1 and not checkpoint.translator.is_random:
        raise UserError(
            f"variants={keys.variants}, but checkpoint={keys.checkpoint} draws no noise, so they "
            "would all be equal. Omit variants, or give a residual or SynDiff checkpoint."
        )
    if (reach := checkpoint.translator.reach_px) and keys.tiles.overlap < 4 * reach:
        log.warning("This model's tiles join exactly only from tiles.overlap=%d.", 4 * reach)
    trained = replace(
        TrainedTranslator.of(checkpoint),
        preprocessing=_preprocessing(request, checkpoint),
        tiling=keys.tiles,
    )
    _check_target_keys(request, trained)
    networks = _on_devices(checkpoint.translator, config)
    domain = open_domain(config, "source").without_lost_lesions()
    if not domain.records:
        raise UserError(
            f"Every image in source.root={domain.root} has lost a lesion "
            f"({domain.skipped[-1].reason}), and would pass for normal. Mend the masks or boxes."
        )
    _check_apart("output_dir", folder, domain)
    columns = _kept_columns(keys.keep_columns, domain.records)
    private = _private_folder(keys, folder, domain) if keys.pseudonyms else None
    check_scale({"source": domain.records}, trained.patch_settings)
    if not keys.force:
        _check_direction(checkpoint, domain.records)
        found = trained.faults or faults_on(networks[0], domain.records, trained.patch_settings)
        replace(trained, faults=found).check_sound("force=true")
    trained = _with_range(trained, checkpoint, config)
    if checkpoint.phantom and not is_phantom(domain.records):
        log.warning("This model learned from phantoms, so its output is marked as phantom.")

    with keys.checkpoint.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if private:
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = open_pseudonyms(private, domain.records) if private else Names()
    recorded = {"checkpoint": sha256} | _recorded(keys, trained, names, config)
    recipe = Recipe(
        names,
        keys.format,
        keys.variants,
        keys.strength,
        run.seed,
        checkpoint.phantom,
        f"{sha256[:16]} {keys.direction}",
        digest(recorded),
    )
    translators = [replace(trained, network=each) for each in networks]
    # Outputs that share a private folder may have the same name.
    prefix = f"{folder.name}_{digest(str(folder))[:8]}" if keys.private_dir else folder.name
    with open_journal(folder, recorded) as journal:
        try:
            outcome = translate_records(domain.records, translators, recipe, journal, run.workers)
        except KeyboardInterrupt:
            log.info("Stopped. To carry on: %s", request.command(folder))
            raise
        skipped = private / f"{prefix}_skipped.csv" if private else folder / "skipped.csv"
        masks = {mask for record in domain.records for mask in record.masks}
        unused = [each for each in domain.skipped if domain.root / each.file not in masks]
        rows = [asdict(each) for each in (*outcome.skipped, *unused)]
        write_csv(skipped, rows, ("file", "reason"))
        if not outcome.written:
            raise UserError(f"No image could be translated; {skipped} says why.")
        split = checkpoint.provenance.split if checkpoint.provenance else None
        write_labels(folder / "labels.csv", outcome.written, recipe, split, columns)
        _withdraw(journal, outcome)
    if private:
        _write_real_names(private / f"{prefix}_names.csv", outcome)
        print(f"The key and the real names are in {private}; do not share that folder")
    _summarise(outcome, folder, len(rows), skipped)


def _preprocessing(request: Request, checkpoint: Checkpoint) -> Preprocessing:
    """As the checkpoint was trained, except for what the user names."""
    asked, trained = preprocessing(request.config, "source"), checkpoint.preprocessing
    if trained is None:
        log.warning(
            "An official file does not say how its images were prepared, so the `data` keys "
            "decide. Give those of its training, such as data=paper."
        )
        return asked
    start = 0 if checkpoint.direction == "forward" else 1
    layout = checkpoint.card.layouts[start] if checkpoint.card else None
    if trained.mask == "none" and layout not in ("folder", request.config["source"]["layout"]):
        # That dataset came segmented, and these images need not.
        trained = replace(trained, mask=asked.mask)
    named = request.named | ({"data.mask"} if "source.mask" in request.named else set())
    changed = {
        key: value
        for key, value in asdict(asked).items()
        if named & {"data", "experiment", f"data.{key}"} and value != getattr(trained, key)
    }
    if differing := changed.keys() - {"enlarge"}:
        listed = " ".join(f"data.{key}={getattr(trained, key)}" for key in sorted(differing))
        log.warning("The model was trained with other preprocessing: %s.", listed)
    return replace(trained, **changed)


def _on_devices(translator: NetworkTranslator, config: Config) -> list[NetworkTranslator]:
    count = parse(_Devices, config["trainer"], "trainer").devices
    hardware = parse(Hardware, {**config["trainer"], "devices": 1}, "trainer")
    kind = hardware.device.type
    if count == "auto":
        count = torch.cuda.device_count() if kind == "cuda" else 1
    if kind == "cuda" and count > (found := torch.cuda.device_count()):
        raise UserError(f"trainer.devices={count}, but torch finds {found}. Ask for no more.")
    devices = [f"cuda:{index}" if kind == "cuda" else kind for index in range(count)]
    return [hardware.arrange(deepcopy(translator).to(device)) for device in devices]


def _check_apart(key: str, folder: Path, domain: Domain) -> None:
    # Links may lead from the root to folders elsewhere, which are input too.
    for read in {domain.root, *(record.path.parent.resolve() for record in domain.records)}:
        if folder.is_relative_to(read) or read.is_relative_to(folder):
            raise UserError(
                f"{key}={folder} overlaps {read}, and input folders are never written to. "
                f"Set {key} to a folder apart from source.root."
            )


def _private_folder(keys: _Keys, folder: Path, domain: Domain) -> Path:
    private = (keys.private_dir or Path(f"{folder}_private")).resolve()
    if private.is_relative_to(folder):
        raise UserError(
            f"private_dir={private} lies inside output_dir, where it would give the pseudonyms "
            "away. Set it to a folder outside."
        )
    _check_apart("private_dir", private, domain)
    return private


def _kept_columns(asked: Sequence[str], records: Sequence[Record]) -> set[str]:
    kept, found = set(map(column_name, asked)), {name for each in records for name in each.extra}
    if unknown := kept - found:
        raise UserError(
            f"keep_columns names {min(unknown)}, but the source's further columns are: "
            f"{', '.join(sorted(found)) or 'none'}."
        )
    return kept


def _check_target_keys(request: Request, trained: TrainedTranslator) -> None:
    has_range = trained.target_range or trained.patch_settings.equalise
    if has_range and any(key.startswith("target.") for key in request.named):
        raise UserError(
            "The images to translate are source.root, in either direction. Omit target."
        )


def _check_direction(checkpoint: Checkpoint, records: Sequence[Record]) -> None:
    if checkpoint.provenance is None:
        return
    start, end = SIDES if checkpoint.direction == "forward" else SIDES[::-1]
    known = checkpoint.provenance.split.count_images
    if known(records, end) > known(records, start):
        others = set(checkpoint.directions) - {checkpoint.direction}
        hint = "".join(f"direction={other} for the other style, or " for other in others)
        raise UserError(
            f"These images are the run's {end}, whose style they have already. Give {hint}"
            "force=true to go on."
        )


def _with_range(
    trained: TrainedTranslator, checkpoint: Checkpoint, config: Config
) -> TrainedTranslator:
    """With the target's grey levels, which an older or official file does not record."""
    settings = trained.patch_settings
    if settings.equalise:
        log.warning(
            "Writing patches, not whole images: this model takes equalised patches, which have "
            "lost their brightness and do not join. Train with data=whole for whole images."
        )
        return trained
    if config["target"]["root"] is not None and not trained.target_range:
        measured = replace(settings, mask=config["target"]["mask"] or "breast")
        found = measure_range(open_domain(config, "target").records, measured)
    else:
        found = output_range(checkpoint)
    if found is None:
        log.warning(
            "The checkpoint does not record the target's grey levels, so the images span the "
            "full range, on black. Give target.root=DIR to match a folder of target images."
        )
    return replace(trained, target_range=found)


def _recorded(
    keys: _Keys, trained: TrainedTranslator, names: Names, config: Config
) -> dict[str, object]:
    """By the user's keys, what must not change within one output. It holds no path."""
    source, levels = config["source"], trained.target_range
    root = str(Path(source["root"]).resolve())
    return {
        "direction": keys.direction,
        "source (a hash of its root, layout and where)": names.token(
            source["layout"], root, source["where"]
        ),
        "target (its low, high and background)": levels and list(astuple(levels)),
        "pseudonyms": names.secret,
        "private_dir": names.token("key") if names.secret else None,
        **{key: config[key] for key in ("format", "variants", "strength", "seed")},
        **{f"tiles.{key}": getattr(trained.tiling, key) for key in ("size", "overlap")},
        # Whether small images are enlarged or refused changes none that has been written.
        **{f"data.{k}": v for k, v in asdict(trained.patch_settings).items() if k != "enlarge"},
    }


def _withdraw(journal: Journal, outcome: Outcome) -> None:
    """Move the files of images that have left the source out of the dataset."""
    files = chain.from_iterable(outcome.written.values())
    kept = {name for each in files for name in (each.file, *each.masks)}
    numbered = (Path(f"{journal.folder}_withdrawn", str(number)) for number in count(1))
    destination = next(each for each in numbered if not each.exists())
    if moved := journal.withdraw(kept, destination):
        print(f"{moved} files are no longer part of the dataset, and were moved to {destination}")


def _write_real_names(path: Path, outcome: Outcome) -> None:
    rows = [
        {"file": each.file, "source_file": record.file, "source_person": record.person}
        for record, files in outcome.written.items()
        for each in files
    ]
    write_csv(path, rows, list(rows[0]))


def _summarise(outcome: Outcome, folder: Path, skips: int, skipped: Path) -> None:
    files = [each for written in outcome.written.values() for each in written]
    if clipped := sum(each.clipped > _MUCH_CLIPPED for each in files):
        log.warning(
            "In %d file(s), over %.0f%% of the breast was cut off at black or white; see the "
            "column `clipped`. A lower strength keeps more.",
            clipped,
            100 * _MUCH_CLIPPED,
        )
    earlier = f" ({outcome.resumed} of them earlier)" if outcome.resumed else ""
    print(f"{len(outcome.written)} images translated{earlier} into {len(files)} files")
    if skips:
        print(f"{skips} files not translated; {skipped} says why")
    print(f"labels.csv and the images are in {folder}")
