"""What started this process, as its environment tells."""

import logging
import math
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
from mammostyle.errors import UserError
from mammostyle.settings import home_expanded

log = logging.getLogger(__name__)

TIME = "<time>"
"""Stands for the time of day in a folder's name."""
# SLURM sends one ahead of the time limit, if asked to; submitit asks for SIGUSR2.
WARNINGS = {signal.SIGUSR1, signal.SIGUSR2} if sys.platform != "win32" else set()
STOP_SIGNALS = {signal.SIGTERM, *WARNINGS}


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
    return _slurm("STEP_NUM_TASKS") > 1 and not _typed_into_a_task()


def _typed_into_a_task() -> bool:
    """Under `srun --pty bash`, only the first task runs the command, on the step's terminal."""
    # An srun that is started from that shell hands on its variables, but not its terminal.
    if "SLURM_PTY_PORT" not in os.environ or _slurm("TASK_PID") == os.getpid():
        return False
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY))
    except OSError:
        return False
    return True


def _slurm(name: str) -> int:
    return int(os.environ.get(f"SLURM_{name}", 0))


def check_launch(ranks: int, nodes: int, gpus: int) -> None:
    """Refuse a launch that would hang, crash, or leave most of a SLURM job's machines idle.

    Args:
        ranks, nodes: Those that training would use.
        gpus: How many this process sees, or 0 if it trains on the CPU.
    """
    if under_torchrun():
        if 0 < gpus < ranks // nodes:
            raise UserError(
                f"torchrun started {ranks // nodes} ranks on a node with {gpus} GPU(s). "
                f"Give it --nproc-per-node={gpus}."
            )
    elif under_srun():
        if 0 < gpus < ranks // nodes:
            # Each could take the one that it sees, but NCCL fails between GPUs that cgroups part.
            raise UserError(
                f"srun started {ranks // nodes} tasks on this node, and this one sees {gpus} "
                f"GPU(s). Each must see them all. Give srun or sbatch --gpus-per-node="
                f"{ranks // nodes}, in place of any --gpus-per-task or --gpu-bind."
            )
    elif "SLURM_JOB_ID" in os.environ and "SLURM_STEP_ID" not in os.environ:
        _check_batch_script(ranks, nodes, gpus)


def check_step() -> None:
    """Refuse an srun whose tasks are not known to be spread evenly, as Lightning needs them."""
    ranks, nodes, each = map(_slurm, ("NTASKS", "NNODES", "NTASKS_PER_NODE"))
    if each * nodes != ranks:
        raise UserError(
            f"srun started {ranks} tasks on {nodes} node(s), but --ntasks-per-node is "
            f"{each or 'not given'}. Give srun or sbatch --nodes={nodes} "
            f"--ntasks-per-node={math.ceil(ranks / nodes)}, in place of --ntasks."
        )


def check_on_node() -> None:
    """Refuse to train on the login node while the allocated ones stand idle."""
    granted = {"SLURM_JOB_ID", "SLURM_SUBMIT_HOST"} <= os.environ.keys()
    if granted and "SLURMD_NODENAME" not in os.environ:
        raise UserError(
            "This is salloc's shell, which runs where salloc was typed and not on the job's "
            "nodes. Put `srun` before the command."
        )


def _check_batch_script(ranks: int, nodes: int, gpus: int) -> None:
    tasks, given = _slurm("NTASKS"), _slurm("JOB_NUM_NODES")
    if nodes < given or ranks < min(tasks, gpus):
        raise UserError(
            f"The job has {max(tasks, given)} tasks on {given} node(s), but without srun this "
            f"command would train with {ranks} rank(s) on the first. In the batch script, put "
            "`srun` before it, or ask for --nodes=1 --ntasks=1."
        )
    if ranks < tasks:
        log.warning(
            "The job has %d tasks, but this trains with %d rank(s). For a rank in each task, put "
            "`srun` before the command.",
            *(tasks, ranks),
        )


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
    if number in WARNINGS and (job := os.environ.get("SLURM_JOB_ID")):
        # The id of an array's last task is the array's own, and would requeue all its tasks.
        if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
            job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
        subprocess.run(["scontrol", "requeue", job], check=False)
    sys.exit(128 + number)
