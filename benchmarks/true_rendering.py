"""Whether `model=residual` brings phantoms closer to the target scanner's own image of them.

python benchmarks/true_rendering.py OUTPUT_DIR
"""

import sys
from itertools import product
from pathlib import Path

from mammostyle.cli.main import main as mammostyle

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from truth import errors


def main() -> None:
    folder, rows = Path(sys.argv[1]), []
    for task, data in product(("vdm_to_cbis", "cbis_to_vdm"), ("paper", "whole")):
        run = folder / f"{task}_{data}"
        settings = ["experiment=demo", "model=residual", f"task={task}", f"data={data}"]
        places = [f"output_dir={run}", f"cache_dir={folder / 'cache'}"]
        mammostyle(["train", *settings, *places, "test=false"])
        found = errors(run / "checkpoints/best.ckpt", folder, long_side=512, breasts=12)
        rows.append(f"| {task} | {data} | {' | '.join(f'{e:.4f}' for e in found.values())} |")
    print("| Task | `data` | Source | Tone curve alone | Translated |", *rows, sep="\n")


if __name__ == "__main__":
    main()
