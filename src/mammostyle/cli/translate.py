"""`mammostyle translate`"""

import hashlib
import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field

from mammostyle.checkpoints.loading import Checkpoint, read_checkpoint
from mammostyle.cli.config import Config, Request, anchored
from mammostyle.cli.inputs import RunKeys, is_phantom, open_domain, preprocessing
from mammostyle.cli.outputs import check_unused
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.spreadsheet import column_name, write_csv
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.inference.dataset import Format, Outcome, Recipe, translate_records
from mammostyle.inference.journal import open_journal
from mammostyle.inference.naming import Names, provide_key
from mammostyle.inference.table import write_labels
from mammostyle.inference.tiling import Tiling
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
    if any(key.startswith("target.") for key in request.named):
        raise UserError(
            "The images to translate are source.root, in either direction. Omit target."
        )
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
    settings = _preprocessing(request, checkpoint)
    translators = _on_devices(checkpoint.translator, config)
    domain = open_domain(config, "source")
    _check_apart("output_dir", folder, domain)
    columns = _kept_columns(keys.keep_columns, domain.records)
    private = _private_folder(keys, folder, domain) if keys.pseudonyms else None
    _advise(checkpoint, settings, domain.records)

    with keys.checkpoint.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    recipe = Recipe(
        settings,
        keys.tiles,
        Names(provide_key(private / "pseudonyms.key") if private else None),
        keys.format,
        keys.variants,
        keys.strength,
        run.seed,
        checkpoint.phantom,
        f"{sha256[:16]} {keys.direction}",
    )
    recorded = {"checkpoint": sha256, "direction": keys.direction} | _recorded(recipe, config)
    # Outputs that share a private folder may have the same name.
    prefix = f"{folder.name}_{digest(str(folder))[:8]}" if keys.private_dir else folder.name
    with open_journal(folder, recorded) as journal:
        outcome = translate_records(domain.records, translators, recipe, journal, run.workers)
        skipped = private / f"{prefix}_skipped.csv" if private else folder / "skipped.csv"
        masks = {mask for record in domain.records for mask in record.masks}
        unused = [each for each in domain.skipped if domain.root / each.file not in masks]
        rows = [asdict(each) for each in (*outcome.skipped, *unused)]
        write_csv(skipped, rows, ("file", "reason"))
        if not outcome.written:
            raise UserError(f"No image could be translated; {skipped} says why.")
        split = checkpoint.provenance.split if checkpoint.provenance else None
        write_labels(folder / "labels.csv", outcome.written, recipe, split, columns)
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
    named = request.named | ({"data.mask"} if "source.mask" in request.named else set())
    changed = {
        key: value
        for key, value in asdict(asked).items()
        if named & {"data", "experiment", f"data.{key}"} and value != getattr(trained, key)
    }
    if changed:
        listed = " ".join(f"data.{key}={getattr(trained, key)}" for key in changed)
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
    private.mkdir(mode=0o700, parents=True, exist_ok=True)
    return private


def _kept_columns(asked: Sequence[str], records: Sequence[Record]) -> set[str]:
    kept, found = set(map(column_name, asked)), {name for each in records for name in each.extra}
    if unknown := kept - found:
        raise UserError(
            f"keep_columns names {min(unknown)}, but the source's further columns are: "
            f"{', '.join(sorted(found)) or 'none'}."
        )
    return kept


def _advise(checkpoint: Checkpoint, settings: Preprocessing, records: Sequence[Record]) -> None:
    if settings.equalise:
        log.warning(
            "Writing patches, not whole images: this model takes equalised patches, which have "
            "lost their brightness and do not join. Train with data=whole for whole images."
        )
    if checkpoint.phantom and not is_phantom(records):
        log.warning("This model learned from phantoms, so its output is marked as phantom.")
    if checkpoint.provenance:
        forward = checkpoint.direction == "forward"
        start, end = ("source", "target") if forward else ("target", "source")
        count = checkpoint.provenance.split.count_images
        if count(records, end) > count(records, start):
            others = set(checkpoint.directions) - {checkpoint.direction}
            hint = "".join(f" Did you mean direction={other}?" for other in others)
            log.warning(
                "These images are the run's %s, whose style they have already.%s", end, hint
            )


def _recorded(recipe: Recipe, config: Config) -> dict[str, object]:
    """By the user's keys, what must not change within one output. It holds no path."""
    source = config["source"]
    root = str(Path(source["root"]).resolve())
    return {
        "version": 1,
        "source (a hash of its root, layout and where)": recipe.names.token(
            source["layout"], root, source["where"]
        ),
        "pseudonyms": recipe.names.secret,
        "private_dir": recipe.names.token("key") if recipe.names.secret else None,
        **{key: getattr(recipe, key) for key in ("format", "variants", "strength", "seed")},
        **{f"tiles.{key}": getattr(recipe.tiling, key) for key in ("size", "overlap")},
        **{f"data.{key}": value for key, value in asdict(recipe.preprocessing).items()},
    }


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
    listed = {folder / name for each in files for name in (each.file, *each.masks)}
    if stale := sorted({*folder.rglob("*.png"), *folder.rglob("*.dcm")} - listed):
        log.warning(
            "%d file(s) of an earlier run, such as %s, are no longer in labels.csv. Delete them if "
            "their sources were withdrawn.",
            len(stale),
            stale[0],
        )
    earlier = f" ({outcome.resumed} of them earlier)" if outcome.resumed else ""
    print(f"{len(outcome.written)} images translated{earlier} into {len(files)} files")
    if skips:
        print(f"{skips} files not translated; {skipped} says why")
    print(f"labels.csv and the images are in {folder}")
