"""`inspect`"""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray

from mammostyle.atomic import atomic_path
from mammostyle.datasets.domains import people_per_scanner
from mammostyle.datasets.mixture import LOOK, header_mixtures, look_mixture
from mammostyle.datasets.record import Record, Skipped
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.imaging.texture import TRAITS
from mammostyle.patches.inventory import InventoryEntry, inventory_entry
from mammostyle.progress import progress
from mammostyle.report.contact_sheet import IMAGES_PER_SHEET, contact_sheet
from mammostyle.report.inventory import Findings, Seen, filters, write_inventory
from mammostyle.settings import plain
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.differences import domain_overrides
from mammostyle.workflows.inputs import Inputs, open_domain
from mammostyle.workflows.results import Result, text_table
from mammostyle.workflows.scale import check_scale, with_one_scale

# Fewer images than this do not repay the start of worker processes.
_MANY_IMAGES = 50
_MASKS_SHOWN, _LOOKS_SHOWN = 30, 4
_TRAITS = ("person", "side", "view", "scanner", "label")
_COLUMNS = ("file", "status", "reason", *_TRAITS, "patches", "acquisition", "spacing", LOOK)


@dataclass(frozen=True)
class Inventory(Result):
    """What is in a folder of mammograms."""

    @property
    def files(self) -> pd.DataFrame:
        """A row for each file, as used or as skipped with the reason."""
        return text_table(self.folder / "inventory.csv", ["patches", "spacing"])

    @property
    def report(self) -> Path:
        """The page: what is in the folder, whether it is a mixture, and the masks."""
        return self.folder / "inventory.html"

    @property
    def contact_sheet(self) -> Path:
        """The first picture of masks and patch grids."""
        return self.folder / "contact_sheet.png"

    def _table(self) -> pd.DataFrame:
        return self.files


@claiming("inspect")
def inspect(keys: Inputs) -> Inventory:
    """Decode every image of `source`, draw its mask and patches, and look for a mixture."""
    domain, stops = open_domain(keys, "source"), []
    settings = with_one_scale(keys.preprocessing("source"), domain.records)
    try:
        check_scale({"source": domain.records}, settings)
    except UserError as error:
        stops.append(f"Images are shown at their own size, since `train` would stop:\n{error}\n")
        settings = replace(settings, spacing_mm=None, long_side=None)
    for stale in keys.output_dir.glob("contact_sheet_*.png"):
        stale.unlink()

    used: list[Record] = []
    skipped, rows, textures = [*domain.skipped], [], []
    sheet: list[Seen] = []
    shown: list[Seen] = []
    remarks: Counter[str] = Counter()
    prefer = "threads" if len(domain.records) < _MANY_IMAGES else "processes"
    parallel = Parallel(keys.jobs, prefer=prefer, return_as="generator")
    entries = parallel(delayed(inventory_entry)(record, settings) for record in domain.records)
    for record, found in zip(
        domain.records, progress(entries, "Inspecting", len(domain.records)), strict=True
    ):
        if isinstance(found, UnusableImage):
            skipped.append(Skipped(record.file, found.reason))
            remarks[f"skipped while decoding: {found.reason}"] += 1
            continue
        remarks.update(found.warnings)
        used.append(record)
        rows.append(_row(record, found))
        textures.append(found.texture)
        sheet.append((record.file, found))
        shown = sorted([*shown, sheet[-1]], key=lambda each: not each[1].warnings)[:_MASKS_SHOWN]
        if len(sheet) == IMAGES_PER_SHEET:
            _save_sheet(sheet, len(used), keys.output_dir)
            sheet = []
    if sheet:
        _save_sheet(sheet, len(used), keys.output_dir)

    traits = np.reshape(textures, (len(used), len(TRAITS)))
    looks, by_look = look_mixture(used, traits)
    table = [row | {LOOK: look or None} for row, look in zip(rows, looks.tolist(), strict=True)]
    table += [asdict(each) | {"status": "skipped"} for each in skipped]
    table.sort(key=lambda row: str(row["file"]))
    write_csv(keys.output_dir / "inventory.csv", table, _COLUMNS)
    findings = Findings(
        replace(domain, records=tuple(used), skipped=tuple(skipped), notes=(*stops, *domain.notes)),
        domain_overrides(plain(keys.source), "source"),
        remarks,
        [*header_mixtures(used, skipped), *filter(None, [by_look])],
        shown,
        [_typical(used, traits, looks == look, settings) for look in (1, 2) if by_look],
    )
    write_inventory(findings, keys.output_dir / "inventory.html")

    if not used:
        raise UserError(f"No image can be used; {keys.output_dir / 'inventory.csv'} says why.")
    patches = sum(row["patches"] for row in rows)
    lines = [
        *stops,
        f"{len(used)} images used and {len(skipped)} files skipped",
        f"{patches} patches of {settings.patch_size} px at stride {settings.stride}",
        *(f"  {count} image(s): {remark}" for remark, count in remarks.most_common()),
        "People per scanner:",
        *(f"  {scanner}: {people}" for scanner, people in people_per_scanner(used).items()),
    ]
    for mixture in findings.mixtures:
        lines.append(f"Warning: this folder is a mixture. {mixture.finding}")
        for part, where in zip(mixture.parts, filters(mixture), strict=True):
            lines.append(f"  {part.images} image(s): {shlex.quote(where)}")
    lines.append(f"inventory.html, inventory.csv and contact_sheet.png are in {keys.output_dir}")
    return Inventory(keys.output_dir, lines)


def _row(record: Record, entry: InventoryEntry) -> dict[str, Any]:
    return {
        **{name: getattr(record, name) for name in ("file", *_TRAITS, "acquisition")},
        "status": "used",
        "reason": "; ".join(entry.warnings),
        "patches": len(entry.patches),
        "spacing": record.spacing_mm,
    }


def _typical(
    records: Sequence[Record],
    traits: NDArray[np.float64],
    members: NDArray[np.bool_],
    settings: Preprocessing,
) -> list[Seen]:
    """The members nearest to their mean. They are decoded again, since few pixels were kept."""
    distances = np.linalg.norm(traits[members] - traits[members].mean(axis=0), axis=1)
    nearest = [records[i] for i in np.flatnonzero(members)[distances.argsort()[:_LOOKS_SHOWN]]]
    entries = ((each.file, inventory_entry(each, settings)) for each in nearest)
    return [(file, entry) for file, entry in entries if isinstance(entry, InventoryEntry)]


def _save_sheet(sheet: list[Seen], images_so_far: int, folder: Path) -> None:
    number = -(-images_so_far // IMAGES_PER_SHEET)
    name = "contact_sheet.png" if number == 1 else f"contact_sheet_{number:03d}.png"
    with atomic_path(folder / name) as draft:
        contact_sheet(sheet).save(draft)
