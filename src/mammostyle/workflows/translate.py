"""`translate`"""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, astuple, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
from pydantic import Field

from mammostyle.checkpoints.loading import Checkpoint, read_checkpoint
from mammostyle.checkpoints.profile import StoredProfile
from mammostyle.datasets.record import Domain, Record
from mammostyle.datasets.spreadsheet import column_name, read_table, write_csv
from mammostyle.datasets.written import PREVIEW, SOURCE_PROFILE
from mammostyle.digest import checksum, digest
from mammostyle.errors import UserError
from mammostyle.inference.alignment import faults_on
from mammostyle.inference.dataset import Format, Outcome, Recipe, translate_records
from mammostyle.inference.journal import Journal, open_journal
from mammostyle.inference.loading import measure_range, output_range
from mammostyle.inference.naming import Names, open_pseudonyms
from mammostyle.inference.table import write_labels
from mammostyle.inference.tiling import Tiling
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.report.preview import write_preview
from mammostyle.settings import Fraction
from mammostyle.training.hardware import Hardware
from mammostyle.translator import Translator
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.inputs import is_phantom, open_domain
from mammostyle.workflows.profile import survey_of
from mammostyle.workflows.results import Result, text_table
from mammostyle.workflows.scale import check_scale
from mammostyle.workflows.settings import CheckpointSettings

log = logging.getLogger(__name__)

_MUCH_CLIPPED = 0.01


@dataclass(frozen=True, kw_only=True)
class TranslateSettings(CheckpointSettings):
    """The keys of `translate`."""

    format: Format
    variants: Annotated[int, Field(ge=1, le=1000)]
    strength: Fraction
    tiles: Tiling
    pseudonyms: bool
    private_dir: Path | None
    keep_columns: list[str]
    force: bool


@dataclass(frozen=True)
class Translation(Result):
    """A translated dataset, which is a folder domain."""

    @property
    def labels(self) -> pd.DataFrame:
        """A row for each file that was written."""
        return text_table(self.folder / "labels.csv", ("spacing", "clipped"))

    def _table(self) -> pd.DataFrame:
        return self.labels


@claiming("translate")
def translate(keys: TranslateSettings) -> Translation:
    """Write a translated copy of `source`, or carry on with the one in `output_dir`."""
    if keys.private_dir and not keys.pseudonyms:
        raise UserError("private_dir holds the key to pseudonyms. Add pseudonyms=true, or omit it.")
    folder = keys.output_dir.resolve()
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
        preprocessing=keys.preprocessing("source"),
        tiling=keys.tiles,
    )
    if keys.target.root and (trained.target_range or keys.data.equalise):
        raise UserError(
            "The images to translate are source.root, in either direction. Omit target."
        )
    domain = open_domain(keys, "source").without_lost_lesions()
    if not domain.records:
        raise UserError(
            f"Every image in source.root={domain.root} has lost a lesion "
            f"({domain.skipped[-1].reason}), and would pass for normal. Mend the masks or boxes."
        )
    _check_apart("output_dir", folder, domain)
    columns = _kept_columns(keys.keep_columns, domain.records)
    private = _private_folder(keys, folder, domain) if keys.pseudonyms else None
    check_scale({"source": domain.records}, trained.patch_settings)
    site = _source_profile(keys, folder, domain) if checkpoint.profile else None
    trained = trained.from_site(site) if site else trained
    networks = _on_devices(trained.network, keys.trainer)
    if not (keys.force or site):
        _check_direction(checkpoint, domain.records)
        found = trained.faults or faults_on(networks[0], domain.records, trained.patch_settings)
        replace(trained, faults=found).check_sound("force=true")
    trained = _with_range(trained, checkpoint, keys)
    if checkpoint.phantom and not is_phantom(domain.records):
        log.warning("This model learned from phantoms, so its output is marked as phantom.")

    sha256 = checksum(keys.checkpoint)
    if private:
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = open_pseudonyms(private, domain.records) if private else Names()
    recorded = {"checkpoint": sha256} | _recorded(keys, trained, names)
    if site:  # It was measured at this scale.
        recorded["source.spacing_mm"] = keys.source.spacing_mm
    recipe = Recipe(
        names,
        keys.format,
        keys.variants,
        keys.strength,
        keys.seed,
        checkpoint.phantom,
        f"{sha256[:16]} {keys.direction}",
        digest(recorded),
    )
    translators = [replace(trained, network=each) for each in networks]
    # Outputs that share a private folder may have the same name.
    prefix = f"{folder.name}_{digest(str(folder))[:8]}" if keys.private_dir else folder.name
    # Under pseudonyms, a source's pixels would lead back to its patient.
    preview = private / f"{prefix}_{PREVIEW}" if private else folder / PREVIEW
    with open_journal(folder, recorded) as journal:
        preview.unlink(missing_ok=True)  # It may show a patient who has left the source.
        if site:
            site.write(folder / SOURCE_PROFILE)
        outcome = translate_records(domain.records, translators, recipe, journal, keys.workers)
        skipped = private / f"{prefix}_skipped.csv" if private else folder / "skipped.csv"
        masks = {mask for record in domain.records for mask in record.masks}
        unused = [each for each in domain.skipped if domain.root / each.file not in masks]
        rows = [asdict(each) for each in (*outcome.skipped, *unused)]
        write_csv(skipped, rows, ("file", "reason"))
        lines = _withdraw(journal, outcome)
        if not outcome.written:
            (folder / "labels.csv").unlink(missing_ok=True)
            raise UserError(f"No image could be translated; {skipped} says why.")
        split = checkpoint.provenance.split if checkpoint.provenance else None
        write_labels(folder / "labels.csv", outcome.written, recipe, split, columns)
    phantom = checkpoint.phantom or is_phantom(domain.records)
    write_preview(outcome.written, trained, folder, preview, phantom=phantom)
    lines.append(f"{preview} shows a few images before and after")
    if private:
        _write_real_names(private / f"{prefix}_names.csv", outcome)
        lines.append(f"The key and the real names are in {private}; do not share that folder")
    return Translation(folder, [*lines, *_summary(outcome, folder, len(rows), skipped)])


def _source_profile(keys: TranslateSettings, folder: Path, domain: Domain) -> StoredProfile:
    """Measured once, so that images which are added later get the same change."""
    if (folder / SOURCE_PROFILE).exists():
        return StoredProfile.read(folder / SOURCE_PROFILE)
    return StoredProfile.of(survey_of(keys, domain.records), f"source.root={domain.root}")


def _on_devices(translator: Translator, hardware: Hardware) -> list[NetworkTranslator]:
    assert isinstance(translator, NetworkTranslator)
    count, kind = hardware.devices, hardware.device.type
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


def _private_folder(keys: TranslateSettings, folder: Path, domain: Domain) -> Path:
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


def _check_direction(checkpoint: Checkpoint, records: Sequence[Record]) -> None:
    if checkpoint.provenance is None:
        return
    start, end = checkpoint.sides
    known = checkpoint.provenance.split.count_images
    if known(records, end) > known(records, start):
        others = set(checkpoint.directions) - {checkpoint.direction}
        hint = "".join(f"direction={other} for the other style, or " for other in others)
        raise UserError(
            f"These images are the run's {end}, whose style they have already. Give {hint}"
            "force=true to go on."
        )


def _with_range(
    trained: TrainedTranslator, checkpoint: Checkpoint, keys: TranslateSettings
) -> TrainedTranslator:
    """With the target's grey levels, which an older or official file does not record."""
    settings = trained.patch_settings
    if settings.equalise:
        log.warning(
            "Writing patches, not whole images: this model takes equalised patches, which have "
            "lost their brightness and do not join. Train with data=whole for whole images."
        )
        return trained
    if keys.target.root:
        measured = replace(settings, mask=keys.target.mask or "breast")
        found = measure_range(open_domain(keys, "target").records, measured)
    else:
        found = output_range(checkpoint)
    if found is None:
        log.warning(
            "The checkpoint does not record the target's grey levels, so the images span the "
            "full range, on black. Give target.root=DIR to match a folder of target images."
        )
    return replace(trained, target_range=found)


def _recorded(
    keys: TranslateSettings, trained: TrainedTranslator, names: Names
) -> dict[str, object]:
    """By the user's keys, what must not change within one output. It holds no path."""
    source, levels = keys.source, trained.target_range
    root = str(source.root and source.root.resolve())
    return {
        "direction": keys.direction,
        "source (a hash of its root, layout and where)": names.token(
            source.layout, root, source.where
        ),
        "target (its low, high and background)": levels and list(astuple(levels)),
        "pseudonyms": names.secret,
        "private_dir": names.token("key") if names.secret else None,
        **{key: getattr(keys, key) for key in ("format", "variants", "strength", "seed")},
        **{f"tiles.{key}": getattr(trained.tiling, key) for key in ("size", "overlap")},
        # Whether small images are enlarged or refused changes none that has been written.
        **{f"data.{k}": v for k, v in asdict(trained.patch_settings).items() if k != "enlarge"},
    }


def _withdraw(journal: Journal, outcome: Outcome) -> list[str]:
    """Move the files of images that have left the source out of the dataset."""
    files = chain.from_iterable(outcome.written.values())
    kept = {name for each in files for name in (each.file, *each.masks)}
    moved = journal.withdraw(kept)
    return [f"{moved} files have left the dataset, and were moved to {journal.aside}"] * bool(moved)


def _write_real_names(path: Path, outcome: Outcome) -> None:
    rows = [
        {"file": each.file, "source_file": record.file, "source_person": record.person}
        for record, files in outcome.written.items()
        for each in files
    ]
    # Former rows stay, since they alone say whose the withdrawn files are.
    rows += [dict(row.cells) for row in read_table(path)] if path.exists() else []
    distinct = {tuple(str(cell or "") for cell in row.values()): row for row in rows}
    write_csv(path, list(distinct.values()), list(rows[0]))


def _summary(outcome: Outcome, folder: Path, skips: int, skipped: Path) -> list[str]:
    files = [each for written in outcome.written.values() for each in written]
    if clipped := sum(each.clipped > _MUCH_CLIPPED for each in files):
        log.warning(
            "In %d file(s), over %.0f%% of the breast was cut off at white; see the "
            "column `clipped`. A lower strength keeps more.",
            clipped,
            100 * _MUCH_CLIPPED,
        )
    earlier = f" ({outcome.resumed} of them earlier)" if outcome.resumed else ""
    return [
        f"{len(outcome.written)} images translated{earlier} into {len(files)} files",
        *[f"{skips} files not translated; {skipped} says why"] * bool(skips),
        f"labels.csv and the images are in {folder}",
    ]
