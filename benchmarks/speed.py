"""Time each job beside its baseline, after checking that the two agree.

    python benchmarks/speed.py [JOB ...]

A job is a module in jobs/ whose `run(device)` yields rows. A missed target is reported; only a job
that fails, or disagrees with its baseline, makes the exit status 1.
"""

import argparse
import importlib
import platform
import re
import sys
import time
import traceback
from pathlib import Path

import torch
from timing import Row

JOBS = sorted(file.stem for file in Path(__file__).with_name("jobs").glob("[a-z]*.py"))
HOST_JOBS = {"inspection", "reopening", "start_up", "store"}
"""They never use a GPU, so a run on one leaves them out unless they are named."""


def hardware(device: torch.device) -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    parts = [
        *([torch.cuda.get_device_name(device)] if device.type == "cuda" else []),
        f"{named[1] if named else platform.machine()} ({torch.get_num_threads()} threads)",
        f"torch {torch.__version__}",
    ]
    return ", ".join(parts)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def line(row: Row) -> str:
    verdict = {True: "met", False: "MISSED", None: ""}[row.met]
    times = map(duration, (row.baseline, row.ours))
    return f"| {' | '.join([row.job, *times, row.result, row.target, verdict, row.note])} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "jobs",
        nargs="*",
        metavar="JOB",
        help=f"of {', '.join(JOBS)}; by default all that use the device",
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"{', '.join(sorted(unknown))}: the jobs are {', '.join(JOBS)}")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: torch finds no CUDA device")

    device = torch.device(options.device)
    print(f"{hardware(device)}\n")
    print("| Job | Baseline | Ours | Result | Target | | Note |\n" + "|---" * 7 + "|", flush=True)
    failed = []
    usual = [job for job in JOBS if device.type == "cpu" or job not in HOST_JOBS]
    began = time.perf_counter()
    for job in options.jobs or usual:
        torch.backends.cudnn.benchmark = False  # A trainer leaves its choice behind.
        try:
            for row in importlib.import_module(f"jobs.{job}").run(device):
                print(line(row), flush=True)
        except ModuleNotFoundError as error:
            print(f"{job} needs {error.name}: pip install -e '.[benchmarks]'", file=sys.stderr)
            failed.append(job)
        except Exception:
            traceback.print_exc()
            failed.append(job)
    print(f"\nThis took {(time.perf_counter() - began) / 60:.1f} minutes.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
