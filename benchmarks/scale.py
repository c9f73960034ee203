"""Time and peak memory of indexing, scoring and translating, at one size and at ten times it.

    python benchmarks/scale.py [--files N] [--pairs N] [--images N] [--megapixels N]

Each runs in a new process on the CPU, so its figures include starting up. 0 leaves a job out.
The usual sizes take 40 minutes of two cores, and 7 GB of temporary files.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from archive import write_archive
from footprint import Footprint, footprint
from scoring_memory import PEOPLE, scoring_command
from translate_checks import translation_command

from mammostyle.datasets.headers import SETTLED_NS
from mammostyle.imaging.header import MAX_PIXELS

# No verb stops here: `inspect` goes on to decode every image.
INDEX = """
import pathlib, sys
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.splits import split_domains
folder, files = pathlib.Path(sys.argv[1]), int(sys.argv[2])
records = read_domain("vdm", folder / "vdm", cache=folder / "cache").records
(parts,) = split_domains([records], seed=0)
assert sum(map(len, parts.values())) == files
"""

Measured = Iterator[tuple[str, Footprint]]


def indexing(folder: Path, files: int) -> Measured:
    write_archive(folder / "vdm", files)
    time.sleep(SETTLED_NS / 1e9)
    for job in ("Indexing", "Indexing again"):
        yield job, footprint([sys.executable, "-c", INDEX, str(folder), str(files)])


def scoring(folder: Path, pairs: int) -> Measured:
    """Small patches, whose own cost cannot hide a cost that grows faster than their number."""
    command = scoring_command(folder, pairs, targets=pairs, side=32, per_person=10)
    yield "Scoring", footprint([*command, f"metrics.kid.subset_size={PEOPLE}"])


def translating(folder: Path, images: int) -> Measured:
    yield "Translating", footprint(translation_command(folder, 2, 1, (768, 512), 300, images))


def translating_one(folder: Path, megapixels: int) -> Measured:
    # Shaped like a detector's image, and just short of the round number, which is the limit.
    rows = int(1118 * math.sqrt(megapixels))
    command = translation_command(folder, 2, 1, (rows, int(0.8 * rows)), 0.41 * rows, 1)
    yield "Translating one image", footprint(command)


JOBS = {
    "files": (indexing, 20_000),
    "pairs": (scoring, 3500),
    "images": (translating, 100),
    "megapixels": (translating_one, 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for unit, (job, default) in JOBS.items():
        purpose = f"the smaller size for {job.__name__.replace('_', ' ')}; default {default}"
        parser.add_argument(f"--{unit}", type=int, default=default, metavar="N", help=purpose)
    sizes = vars(parser.parse_args())
    if min(sizes.values()) < 0 or sizes["pairs"] % PEOPLE:
        parser.error(f"no size may be negative, and --pairs must be a multiple of {PEOPLE}")
    if 10 * sizes["megapixels"] * 10**6 > MAX_PIXELS:
        parser.error(f"ten times --megapixels must be within the limit, {MAX_PIXELS // 10**6}")

    print("| Job | Size | Time | Peak memory |\n|---|---|---|---|")
    for unit, (job, _) in JOBS.items():
        for size in filter(None, (sizes[unit], 10 * sizes[unit])):
            with tempfile.TemporaryDirectory() as scratch:
                for name, used in job(Path(scratch), size):
                    cost = f"{used.seconds:.1f} s | {used.peak_gb:.2f} GB"
                    print(f"| {name} | {size:,} {unit} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
