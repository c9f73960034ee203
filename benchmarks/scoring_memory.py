"""Peak memory of `mammostyle evaluate metrics=basic` on many pairs of phantom patches.

python benchmarks/scoring_memory.py SCRATCH_DIR --pairs 3500
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from footprint import footprint

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.imaging.write import write_png

PEOPLE = 20


def write_patches(
    root: Path, scanner: str, count: int, first_person: int, side: int, per_person: int | None
) -> None:
    """With `per_person`, each phantom's patches are dealt among several names."""
    rows = []
    for person in range(first_person, first_person + PEOPLE):
        image = render(grow_anatomy(person, long_side=768), SCANNERS[scanner], seed=person)
        corners = np.random.default_rng(person).integers((192, 0), (320, 64), (count // PEOPLE, 2))
        for index, (top, left) in enumerate(corners):
            name = f"p{person}_{index // per_person}" if per_person else f"p{person}"
            rows.append({"file": f"{person}_{index}.png", "person": name})
            patch = image[top : top + side, left : left + side]
            write_png(root / rows[-1]["file"], patch, phantom=True)
    write_csv(root / "labels.csv", rows, ["file", "person"])


def scoring_command(
    folder: Path, pairs: int, targets: int, side: int = 256, per_person: int | None = None
) -> list[str]:
    """Write the patches into `folder`, and return the command that scores them."""
    sets = {"source": ("vdm", pairs, 0), "translated": ("cbis", pairs, 0)}
    if targets:
        sets["target"] = ("cbis", targets, PEOPLE)
    for name, recipe in sets.items():
        write_patches(folder / name, *recipe, side, per_person)
    roots = [f"{name}.root={folder / name}" for name in sets]
    places = [f"{key}={folder / key}" for key in ("output_dir", "cache_dir")]
    command = [sys.executable, "-m", "mammostyle", "evaluate", "metrics=basic"]
    return [*command, *roots, *places, "trainer.accelerator=cpu"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=3500, help=f"a multiple of {PEOPLE}")
    parser.add_argument("--targets", type=int, default=3500, help="0 leaves out the style scores")
    options = parser.parse_args()
    print(footprint(scoring_command(options.folder, options.pairs, options.targets)))


if __name__ == "__main__":
    main()
