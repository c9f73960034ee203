"""The figures of docs/explanation/physical.md.

    python benchmarks/physical.py SAMPLES OUTPUT_DIR [known] [populations] [real] [third] [speed]

SAMPLES holds the folder domains cbis, kau, cbis_masses and cdd_masses. Finished runs are kept, so
the command can be stopped and given again.
"""

import argparse
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from footprint import Footprint, footprint

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from scanners import CHANGES, rescan
from unpaired import errors, population

import mammostyle as ms
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.patients import identity
from mammostyle.datasets.phantoms import SCANNERS
from mammostyle.imaging.geometry import resize, resize_mask
from mammostyle.imaging.prepare import Preprocessing, locate

MAMMOSTYLE = [sys.executable, "-m", "mammostyle"]
SHARPNESS_DIFFERS = (
    *("film", "unsharp", "multiscale", "sharpened_log"),
    *("soft_detector", "coarse_pixels", "archived", "wide_unsharp"),
    *("solid_state", "storage_plate"),
)
SCORES = {
    "gap_closed_fd_dinov2_small": "{:.0%}",
    "ssim": "{:.2f}",
    "planted_gain_calcifications": "{:.2f}",
    "speck_visibility": "{:.2f}",
}
PEOPLE, SCORED, LONG_SIDE = 30, 7, 1024


def show(table: pd.DataFrame) -> None:
    table = table.reset_index()
    for row in (table.columns, ["---"] * len(table.columns), *table.to_numpy()):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def breasts(folder: Path) -> list[np.ndarray]:
    """One image of each patient in a random order, with air at 0."""
    records = list(
        {identity(each): each for each in read_domain("folder", folder).records}.values()
    )
    images = []
    for index in np.random.default_rng(0).permutation(len(records))[: 2 * PEOPLE]:
        image = locate(records[index].path, Preprocessing(fit="none"))
        scale = min(1, LONG_SIDE / max(image.as_read.shape))
        shape = tuple(round(scale * side) for side in image.as_read.shape)
        images.append(
            resize(image.as_read, shape).clip(1 / 255, 1) * resize_mask(image.tissue, shape)
        )
    return images


def known(samples: Path, _: Path) -> None:
    """Half of a folder's patients are the source, and the other half, changed, the target."""
    gains = {}
    for name in ("kau", "cbis", "cbis_masses", "cdd_masses"):
        images = breasts(samples / name)
        source, others = images[::2], images[1::2]
        for change in CHANGES:
            target = [rescan(each, change, seed) for seed, each in enumerate(others)]
            truths = [rescan(each, change, None) for each in source[:SCORED]]
            ours, matched = errors(source, target, source[:SCORED], truths)
            row = f"{change}{'*' * (change in SHARPNESS_DIFFERS)}"
            gains.setdefault(f"{name} ({len(others)})", {})[row] = 20 * np.log10(matched / ours)
    print("Decibels nearer to the true image than histogram matching; * where sharpness differs\n")
    show(pd.DataFrame(gains).round(1))


def populations(*_: Path) -> None:
    """One scanner and two densities, where the right translation is no change."""
    rows, groups = {}, [("AB", "CD"), ("CD", "AB"), ("ABC", "BCD"), ("ABCD", "ABCD")]
    for (ours, theirs), scanner, draw in product(groups, SCANNERS, range(3)):
        source = population(ours, 20, scanner, first=5000 + 1000 * draw, long_side=384)
        target = population(theirs, 20, scanner, first=5500 + 1000 * draw, long_side=384)
        found = errors(source, target, source[:SCORED], source[:SCORED])
        rows.setdefault(f"{ours} → {theirs}", []).append([*found, found[0] / found[1]])
    columns = ["physical", "histogram matching", "ratio", "worst ratio"]
    table = {
        name: [*np.median(each, axis=0), np.max(each, axis=0)[2]] for name, each in rows.items()
    }
    print("Root mean square change of phantoms: medians over 3 scanners and 3 draws\n")
    show(pd.DataFrame(table, columns).T.round(4))


def real(samples: Path, folder: Path) -> None:
    """Both ways between film and digital, on the test patients of three splits."""
    side_by_side(samples, folder, ("cbis", "kau"), splits=3, long_side=LONG_SIDE)


def third(samples: Path, folder: Path) -> None:
    """The same with a third scanner, on small images of many patients."""
    side_by_side(samples, folder, ("cbis_masses", "cdd_masses"), splits=1, long_side=512)


def side_by_side(
    samples: Path, folder: Path, sites: tuple[str, str], splits: int, long_side: int
) -> None:
    rows, tasks = [], [sites, sites[::-1]]
    for model, seed, (source, target) in product(("physical", "residual"), range(splits), tasks):
        run, scored = (folder / f"{model}_{source}_{seed}{end}" for end in ("", "_scores"))
        common = {"cache_dir": folder / "cache", "workers": 1}
        if not (scored / "scores.json").exists():
            # The judge is not loaded until training is over. cbis would bring its own split.
            sides = {"source": source, "target": target}
            keys = {k: {"root": samples / name, "use_split": False} for k, name in sides.items()}
            keys |= {"experiment": "quick", "model": model, "split_seed": seed, "test": False}
            ms.train(output_dir=run, data={"long_side": long_side}, **keys, **common)
            ms.evaluate(checkpoint=run, encoders=["dinov2_small"], output_dir=scored, **common)
        result = ms.load_run(scored)
        values = result.scores.set_index(["arm", "score"]).value
        failed = [name for name, each in result.verdict.findings.items() if each.outcome == "fail"]
        for arm, name in (("translated", model), ("histogram_matched", "histogram matching")):
            row = {"task": f"{source} → {target}", "translator": name, "seed": seed}
            row |= {
                k: form.format(values[arm, k]) for k, form in SCORES.items() if k in values[arm]
            }
            rows.append(row | ({"fails": "+".join(failed) or "none"} if name == model else {}))
    table = pd.DataFrame(rows).drop_duplicates(["task", "translator", "seed"]).drop(columns="seed")
    print("One figure for each split\n")
    show(table.groupby(["task", "translator"]).agg(lambda cells: ", ".join(cells.dropna())))


def speed(samples: Path, folder: Path) -> None:
    """Whole commands on the 10-megapixel images of kau, less the same on five of its patients."""
    records, rows = read_domain("folder", samples / "kau").records, {}
    people = [*dict.fromkeys(each.person for each in records)][:5]
    more = sum(each.person not in people for each in records)
    with tempfile.TemporaryDirectory() as scratch:

        def run(verb: str, name: str, site: str, *keys: str) -> Footprint:
            places = [f"output_dir={scratch}/{name}", f"cache_dir={folder / 'cache'}"]
            return footprint([*MAMMOSTYLE, verb, f"source.root={samples / site}", *places, *keys])

        run("profile", "film", "cbis")
        for verb, keys in (("profile", []), ("translate", [f"checkpoint={scratch}/film"])):
            few = run(
                verb, f"{verb}_few", "kau", *keys, f"source.where.person=[{','.join(people)}]"
            )
            every = run(verb, verb, "kau", *keys)
            rows[verb] = {
                "seconds an image": (every.seconds - few.seconds) / more,
                "CPU seconds an image": (every.cpu_seconds - few.cpu_seconds) / more,
                f"seconds for all {len(records)}": every.seconds,
                "CPU seconds for all": every.cpu_seconds,
                "peak GB": every.peak_gb,
            }
    show(pd.DataFrame(rows).T.round(2))


def main() -> None:
    parts = {each.__name__: each for each in (known, populations, real, third, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.samples, options.output_dir)


if __name__ == "__main__":
    main()
