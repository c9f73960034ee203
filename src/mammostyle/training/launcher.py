"""What started this process, as its environment tells."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from types import FrameType

from mammostyle.digest import digest
from mammostyle.settings import home_expanded

TIME = "<time>"
"""Stands for the time of day in a folder's name."""
# SLURM sends SIGUSR1 ahead of the time limit, if asked to. Windows does not have it.
STOP_SIGNALS = {signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)}


class Stopped(Exception):
    """Raised on every rank, once the run has been saved."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def under_torchrun() -> bool:
    """Whether torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def under_srun() -> bool:
    """Whether srun started several ranks. A single task, or a shell, starts its own."""
    several = "SLURM_STEP_ID" in os.environ and int(os.environ.get("SLURM_NTASKS", 1)) > 1
    return several and os.environ.get("SLURM_JOB_NAME") not in ("bash", "interactive")


def lasting_folder(pattern: str, arguments: Sequence[str]) -> Path | None:
    """`pattern` with the job's name for `TIME`, if the job may be requeued or restarted.

    Each further command of one job gets a numbered folder, which a hidden link holds for it.
    """
    job = _job_name()
    if not job or TIME not in pattern:
        return None
    ours = digest(list(arguments))
    for number in count(1):
        folder = home_expanded(pattern.replace(TIME, job if number == 1 else f"{job}_{number}"))
        claim = folder.with_name(f".{folder.name}.command")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            claim.symlink_to(ours)  # Atomic, and so all ranks agree.
        if claim.readlink() == Path(ours):
            break
    return folder


def _job_name() -> str | None:
    if job := os.environ.get("SLURM_JOB_ID"):
        return f"slurm_{job}"
    run = os.environ.get("TORCHELASTIC_RUN_ID", "none")
    restarts = int(os.environ.get("TORCHELASTIC_MAX_RESTARTS", 0))
    return f"torchrun_{run}" if restarts and run != "none" else None


def leave(number: int, frame: FrameType | None = None) -> None:
    """Exit as signal `number` asks: SLURM's warning of the time limit also requeues the job."""
    if number != signal.SIGTERM and (job := os.environ.get("SLURM_JOB_ID")):
        subprocess.run(["scontrol", "requeue", job], check=False)
    sys.exit(128 + number)
