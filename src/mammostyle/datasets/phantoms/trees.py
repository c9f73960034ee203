"""Whole phantom datasets on disk."""

from pathlib import Path

from mammostyle.datasets.phantoms.cbis import write_cbis
from mammostyle.datasets.phantoms.cmmd import write_cmmd
from mammostyle.datasets.phantoms.cohort import enrol
from mammostyle.datasets.phantoms.vindr import write_vindr
from mammostyle.errors import UserError
from mammostyle.progress import progress

PHANTOM_VERSION = 2
"""Rises whenever the same arguments give other files, so that caches can tell."""

WRITERS = {"vdm": write_vindr, "cmmd": write_cmmd, "cbis": write_cbis}


def write_phantoms(
    layout: str, root: Path, *, people: int = 48, long_side: int = 512, seed: int = 0
) -> None:
    """Write DICOM files and label tables into the new folder `root`, as `layout` is downloaded.

    The images come from the scanner model of the same name. Equal arguments give equal bytes.
    """
    if layout not in WRITERS:
        raise UserError(f"There are no phantoms for {layout!r}; choose from {', '.join(WRITERS)}.")
    if people < 1:
        raise UserError(f"Phantoms need people to be at least 1, not {people}.")
    if root.exists():
        raise UserError(f"{root} exists already; name a new folder for the phantoms.")
    cohort = progress(enrol(layout, people, seed), f"Writing {layout} phantoms")
    WRITERS[layout](root, cohort, long_side)
