"""Our translator against CycleGAN, SynDiff and histogram matching, on real mammograms.

python benchmarks/translators.py SAMPLES OUTPUT_DIR --jobs 2

SAMPLES holds the folder domains cbis, kau, cbis_masses and cdd_masses. Each run takes one thread.
Finished runs are kept, so the command can be stopped and given again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

JUDGE = "fd_dinov2_small"
SCORES = {
    JUDGE: "{:.0f}",
    f"gap_closed_{JUDGE}": "{:.0%}",
    "ssim": "{:.3f}",
    "ssim_cropped": "{:.3f}",
    "lesion_retention_p5": "{:.2f}",
    "lesion_retention_median": "{:.2f}",
    "added_spot_share": "{:.1%}",
    "shift_px": "{:.3f}",
    "inverted_share": "{:.0%}",
    "minutes": "{:.1f}",
}
RESIDUAL = "model=residual"
RIVALS = {"model=cyclegan": 720, "model=syndiff model.remedy=true": 480}
"""With steps that take at least as long as ours; the table gives the minutes."""


@dataclass(frozen=True)
class Case:
    source: str
    target: str
    model: str
    seed: int = 0
    data: str = "paper"

    @property
    def name(self) -> str:
        model = self.model.replace("model=", "").replace(" model.", "_").replace("=", "_")
        return f"{self.data}/{self.source}_to_{self.target}/{model}_{self.seed}"


def cases() -> list[Case]:
    tasks = [("cbis", "kau"), ("kau", "cbis")]
    return [
        *(Case(*task, RESIDUAL, seed) for seed in range(3) for task in tasks),
        *(Case(*task, rival) for rival in RIVALS for task in tasks),
        Case(*tasks[0], RESIDUAL, data="whole"),
        Case("cbis_masses", "cdd_masses", RESIDUAL),
        Case(*tasks[1], f"{RESIDUAL} model.encoder=null"),
        Case(*tasks[0], f"{RESIDUAL} model.min_ssim=0.95"),
    ]


def mammostyle(*arguments: object) -> float:
    """Run a verb, and return the minutes of processor time that it took."""
    command = [sys.executable, "-m", "mammostyle", *map(str, arguments)]
    threads = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    process = subprocess.Popen(command, env=os.environ | threads, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return (usage.ru_utime + usage.ru_stime) / 60


def measure(case: Case, samples: Path, folder: Path) -> list[dict[str, object]]:
    run, scored = (folder / part / case.name for part in ("runs", "scores"))
    common = [f"cache_dir={folder / 'cache'}", "workers=1", "trainer.accelerator=cpu"]
    if not (run / "minutes.txt").exists():
        shutil.rmtree(run, ignore_errors=True)  # A resumed run would be timed in part.
        if steps := RIVALS.get(case.model):
            schedule = [f"trainer.max_steps={steps}", f"trainer.val_check_interval={steps // 3}"]
        else:
            schedule = []
        # The judge is not even loaded until training is over.
        minutes = mammostyle(
            *("train", "experiment=small", f"data={case.data}", *case.model.split(), *common),
            *(f"source.root={samples / case.source}", f"target.root={samples / case.target}"),
            *(f"seed={case.seed}", *schedule, "test=false", f"output_dir={run}"),
        )
        (run / "minutes.txt").write_text(f"{minutes}\n")
    if not (scored / "scores.json").exists():
        mammostyle(
            *("evaluate", f"checkpoint={run / 'checkpoints/best.ckpt'}", *common),
            *("encoders=[dinov2_small]", f"output_dir={scored}"),
        )
    arms = json.loads((scored / "scores.json").read_text())["arms"]
    arms["translated"]["minutes"] = {"value": float((run / "minutes.txt").read_text())}
    task = f"{case.source} → {case.target}, data={case.data}"
    return [
        {"task": task, "arm": case.model if arm == "translated" else arm, "seed": case.seed}
        | {name: score["value"] for name, score in scores.items() if name in SCORES}
        for arm, scores in arms.items()
    ]


def cell(values: pd.Series) -> str:
    """The median, with the range over seeds."""
    if values.isna().all():
        return ""
    middle, low, high = map(SCORES[values.name].format, values.agg(["median", "min", "max"]))
    return middle if low == high else f"{middle} ({low}–{high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--only", default="", help="the runs whose folder has this in its name")
    options = parser.parse_args()
    chosen = [case for case in cases() if options.only in case.name]
    if not chosen:
        parser.error(f"--only {options.only} is in none of: {', '.join(c.name for c in cases())}")
    with ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(lambda case: measure(case, options.samples, options.output_dir), chosen)
        rows = pd.DataFrame([row for arms in found for row in arms]).drop_duplicates()
    for task, table in rows.groupby("task", sort=False):
        print(f"\n{task}\n\n| Arm | {' | '.join(SCORES)} |\n{'|---' * (len(SCORES) + 1)}|")
        for arm, seeds in table.groupby("arm", sort=False):
            print(f"| {arm} | {' | '.join(cell(seeds[name]) for name in SCORES)} |")
    plots = options.output_dir / "comparison"
    mammostyle("compare", f"runs={options.output_dir / 'scores'}", f"output_dir={plots}")
    print(f"\nThe plots of style against content are in {plots}")


if __name__ == "__main__":
    main()
