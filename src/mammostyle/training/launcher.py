"""What started this process, as its environment tells."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import FrameType

# SLURM sends SIGUSR1 ahead of the time limit, if asked to. Windows does not have it.
STOP_SIGNALS = {signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)}


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def under_srun() -> bool:
    """Whether srun started several ranks. A single task, or a shell, starts its own."""
    several = "SLURM_STEP_ID" in os.environ and int(os.environ.get("SLURM_NTASKS", 1)) > 1
    return several and os.environ.get("SLURM_JOB_NAME") not in ("bash", "interactive")


def lasting_folder(default: Path) -> Path:
    """A requeued job must find its folder again, so that cannot be named by the time."""
    job = os.environ.get("SLURM_JOB_ID")
    return default.with_name(f"slurm_{job}") if job else default


def leave(number: int, frame: FrameType | None = None) -> None:
    """Exit as signal `number` asks: SLURM's warning of the time limit also requeues the job."""
    if number != signal.SIGTERM and (job := os.environ.get("SLURM_JOB_ID")):
        subprocess.run(["scontrol", "requeue", job], check=False)
    sys.exit(128 + number)
