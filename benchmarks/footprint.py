"""The time and peak memory of a command."""

import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

# Linux counts a parent's memory towards its child's peak, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e9)
"""


class Footprint(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float
    """Resident in the largest process, not summed over workers."""

    def __str__(self) -> str:
        times = f"{self.seconds:.0f} s, of which {self.cpu_seconds:.0f} s of CPU"
        return f"{self.peak_gb:.2f} GB at the peak; {times}"


def footprint(command: Sequence[str]) -> Footprint:
    """Run `command`, with its output on stderr."""
    launcher = [sys.executable, "-c", _LAUNCHER, *command]
    return Footprint(*map(float, subprocess.check_output(launcher).split()))
