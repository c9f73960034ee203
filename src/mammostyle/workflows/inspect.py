"""`inspect`"""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from mammostyle.atomic import atomic_path
from mammostyle.datasets.domains import people_per_scanner
from mammostyle.datasets.record import Record
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.patches.inventory import InventoryEntry, inventory_entry
from mammostyle.progress import progress
from mammostyle.report.contact_sheet import IMAGES_PER_SHEET, contact_sheet
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.inputs import Inputs, open_domain
from mammostyle.workflows.results import Result, text_table
from mammostyle.workflows.scale import check_scale, with_one_scale

# Fewer images than this do not repay the start of worker processes.
_MANY_IMAGES = 50
_TRAITS = ("person", "side", "view", "scanner", "label")
_COLUMNS = ("file", "status", "reason", *_TRAITS, "patches", "acquisition", "spacing")


@dataclass(frozen=True)
class Inventory(Result):
    """What is in a folder of mammograms."""

    @property
    def files(self) -> pd.DataFrame:
        """A row for each file, as used or as skipped with the reason."""
        return text_table(self.folder / "inventory.csv", ["patches", "spacing"])

    @property
    def contact_sheet(self) -> Path:
        """The first picture of masks and patch grids."""
        return self.folder / "contact_sheet.png"

    def _table(self) -> pd.DataFrame:
        return self.files


@claiming("inspect")
def inspect(keys: Inputs) -> Inventory:
    """Decode every image of `source`, and draw its mask and its patch grid."""
    domain, lines = open_domain(keys, "source"), []
    settings = with_one_scale(keys.preprocessing("source"), domain.records)
    try:
        check_scale({"source": domain.records}, settings)
    except UserError as error:
        lines.append(f"Images are shown at their own size, since `train` would stop:\n{error}\n")
        settings = replace(settings, spacing_mm=None, long_side=None)
    for stale in keys.output_dir.glob("contact_sheet_*.png"):
        stale.unlink()

    rows = [_row(each.file, "skipped", each.reason) for each in domain.skipped]
    used: list[Record] = []
    page: list[tuple[str, InventoryEntry]] = []
    remarks: Counter[str] = Counter()
    patches = 0
    prefer = "threads" if len(domain.records) < _MANY_IMAGES else "processes"
    parallel = Parallel(keys.jobs, prefer=prefer, return_as="generator")
    entries = parallel(delayed(inventory_entry)(record, settings) for record in domain.records)
    for record, found in zip(
        domain.records, progress(entries, "Inspecting", len(domain.records)), strict=True
    ):
        if isinstance(found, UnusableImage):
            rows.append(_row(record.file, "skipped", found.reason))
            remarks[f"skipped while decoding: {found.reason}"] += 1
            continue
        warnings = [*found.warnings, *(["no patch holds enough tissue"] * (not len(found.patches)))]
        remarks.update(warnings)
        patches += len(found.patches)
        described = {name: getattr(record, name) for name in (*_TRAITS, "acquisition")}
        rows.append(
            _row(record.file, "used", "; ".join(warnings))
            | described
            | {"patches": len(found.patches), "spacing": record.spacing_mm}
        )
        used.append(record)
        page.append((record.file, found))
        if len(page) == IMAGES_PER_SHEET:
            _save_page(page, len(used), keys.output_dir)
            page = []
    if page:
        _save_page(page, len(used), keys.output_dir)
    rows.sort(key=lambda row: str(row["file"]))
    write_csv(keys.output_dir / "inventory.csv", rows, _COLUMNS)

    if not used:
        raise UserError(f"No image can be used; {keys.output_dir / 'inventory.csv'} says why.")
    lines += [
        f"{len(used)} images used and {len(rows) - len(used)} files skipped",
        f"{patches} patches of {settings.patch_size} px at stride {settings.stride}",
        *(f"  {count} image(s): {remark}" for remark, count in remarks.most_common()),
        "People per scanner:",
        *(f"  {scanner}: {people}" for scanner, people in people_per_scanner(used).items()),
        f"inventory.csv and contact_sheet.png are in {keys.output_dir}",
    ]
    return Inventory(keys.output_dir, lines)


def _row(file: str, status: str, reason: str) -> dict[str, object]:
    return {"file": file, "status": status, "reason": reason}


def _save_page(page: list[tuple[str, InventoryEntry]], images_so_far: int, folder: Path) -> None:
    number = -(-images_so_far // IMAGES_PER_SHEET)
    name = "contact_sheet.png" if number == 1 else f"contact_sheet_{number:03d}.png"
    with atomic_path(folder / name) as draft:
        contact_sheet(page).save(draft)
