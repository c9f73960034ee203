"""Write two folders of synthetic mammograms, A and B, as if from two hospitals' scanners.

python examples/phantom_sites.py
"""

from pathlib import Path

import pandas as pd
from PIL import Image

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render

PEOPLE = 60  # At each site. A quarter are tested, and a verdict needs ten.
LONG_SIDE = 1024


def write_site(folder: Path, scanner: str, people: range) -> None:
    """One 16-bit PNG for each person, and a labels.csv with their lesions' boxes."""
    folder.mkdir()
    rows = []
    for number, person in enumerate(people):
        anatomy = grow_anatomy(person, long_side=LONG_SIDE)
        pixels = render(anatomy, SCANNERS[scanner], seed=person)
        Image.fromarray((pixels * 65535).round().astype("uint16")).save(folder / f"{number}.png")
        rows.append(
            {
                "file": f"{number}.png",
                "person": f"{folder.name}-{number}",
                "spacing": anatomy.spacing_mm,
                "boxes": [[int(each) for each in lesion.box] for lesion in anatomy.lesions],
                "phantom": True,
            }
        )
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)


def write_sites() -> None:
    """A has a sharp scanner, and B a softer and darker one. They share no patient."""
    write_site(Path("A"), "vdm", range(PEOPLE))
    write_site(Path("B"), "cmmd", range(PEOPLE, 2 * PEOPLE))


if __name__ == "__main__":
    write_sites()
