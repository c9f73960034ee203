"""Shift and inversion of demo-sized SynDiff, with and without the remedy.

python benchmarks/syndiff_remedy.py OUTPUT_DIR --seeds 3 --jobs 2
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pandas as pd

TRANSLATORS = ("forward", "backward", "forward_guide", "backward_guide")


def measure(folder: Path, remedy: bool, seed: int) -> str:
    run = folder / f"remedy_{remedy}_{seed}"
    overrides = ["experiment=demo", "model=syndiff", f"model.remedy={remedy}", f"seed={seed}"]
    places = [f"output_dir={run}", f"cache_dir={folder / 'cache'}", "trainer.accelerator=cpu"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "mammostyle",
            "train",
            *overrides,
            *places,
            "workers=1",
            "test=false",
        ],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    last = pd.read_csv(run / "metrics.csv").groupby("step").first().iloc[-1]
    shifts = " / ".join(f"{last[f'alignment/{name}/shift_px']:.2f}" for name in TRANSLATORS)
    inverted = " / ".join(f"{last[f'alignment/{name}/inverted_share']:.0%}" for name in TRANSLATORS)
    ssim, distance = (last[f"validation/translated/{name}"] for name in ("ssim", "fd_texture"))
    baseline = last["validation/untranslated/fd_texture"]
    style = f"{distance:.0f} of {baseline:.0f}"
    return f"| {remedy} | {seed} | {shifts} | {inverted} | {ssim:.2f} | {style} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = product((False, True), range(options.seeds))
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = list(pool.map(lambda case: measure(options.output_dir, *case), cases))
    print(f"At the last step, for {' / '.join(TRANSLATORS)}:")
    print("| Remedy | Seed | Median shift (px) | Inverted | SSIM | fd_texture |", *rows, sep="\n")


if __name__ == "__main__":
    main()
