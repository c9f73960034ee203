"""Many small DICOM files in VinDr-Mammo's layout, for timing what depends only on their number."""

from pathlib import Path

import numpy as np

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.datasets.phantoms.files import quantise, write_csv, write_dicom

VIEWS = [(side, view) for side in "LR" for view in ("CC", "MLO")]
COLUMNS = (
    "study_id,series_id,image_id,laterality,view_position,height,width,"
    "breast_birads,breast_density,split"
)


def write_archive(root: Path, files: int) -> None:
    """Four files a study, with both label tables. All are one phantom under different grain."""
    stored = quantise(0.9 * render(grow_anatomy(0, long_side=128), SCANNERS["vdm"], seed=0), 4095)
    template = root / "template"
    write_dicom(template, stored, {"SOPInstanceUID": "1.2", "BitsStored": 12, "HighBit": 11})
    header = template.read_bytes()[: -stored.nbytes]
    template.unlink()
    random, rows = np.random.default_rng(0), []
    for index in range(files):
        study, image = f"{index // len(VIEWS):032x}", f"{index:032x}"
        path = root / "images" / study / f"{image}.dicom"
        path.parent.mkdir(parents=True, exist_ok=True)
        grain = random.integers(8, size=stored.shape, dtype=np.uint16)
        path.write_bytes(header + (stored + grain).tobytes())
        labels = ["BI-RADS 1", "DENSITY C", "training"]
        rows.append([study, study, image, *VIEWS[index % len(VIEWS)], *stored.shape, *labels])
    write_csv(root / "breast-level_annotations.csv", COLUMNS, rows)
    # As in the real table, an image without a finding has a row too.
    findings = [[*row, *([""] * 4 if n % 10 else [5, 40, 25, 60])] for n, row in enumerate(rows)]
    write_csv(root / "finding_annotations.csv", f"{COLUMNS},xmin,ymin,xmax,ymax", findings)
