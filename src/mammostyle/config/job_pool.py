"""The processes of a sweep's jobs: which GPUs each gets, and how each ends."""

import json
import logging
import math
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import STDOUT, Popen
from types import FrameType

import torch

from mammostyle.settings import Config
from mammostyle.training.forecast import EXPECTED
from mammostyle.training.launcher import STOP_SIGNALS, WARNINGS, leave
from mammostyle.workflows.pruning import Lag, find_lag, read_curve
from mammostyle.workflows.ranking import Job

log = logging.getLogger(__name__)

_POLL_S = 0.2


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (named.split(",") if named else [str(index) for index in range(count)])[:count]


@dataclass
class Process:
    """One job, whose `job.yaml` is in `folder`."""

    folder: Path
    overrides: list[str]
    gpus: list[str]
    popen: Popen[bytes]
    prunable: bool
    log_start: int
    """Where this attempt's part of `job.log` begins."""
    log_read: int = 0
    """How much of that has been searched for the expected time."""
    judged_at: int = 0
    lag: Lag | None = None
    objective: float | None = None
    """Once it has ended. That of a failure is infinite, which lets a study go on."""


@dataclass
class JobPool:
    """Runs as many jobs at a time as there are `gpus` for, and without any, one."""

    gpus: Sequence[str] = ()
    running: list[Process] = field(default_factory=list)
    received: list[int] = field(default_factory=list)

    def share(self, trainer: Config) -> int:
        """How many GPUs a job with these `trainer` keys keeps from the others."""
        devices = trainer["devices"]
        fits = trainer["accelerator"] != "cpu" and devices in range(1, len(self.gpus))
        return int(devices) if fits else len(self.gpus)

    def make_room(self, folder: Path, share: int) -> None:
        """Wait until `share` GPUs are free, and no job is using `folder`."""
        while self.running and (
            not 0 < share <= len(self._free()) or folder in (each.folder for each in self.running)
        ):
            self._poll()

    def start(self, folder: Path, overrides: list[str], share: int, prunable: bool) -> Process:
        """Begin a job that `make_room` has waited for."""
        gpus = self._free()[:share]
        # Without the id, a job saves and leaves the requeue to us, who wait for all of them.
        variables = {name: value for name, value in os.environ.items() if name != "SLURM_JOB_ID"}
        place = ""
        if share < len(self.gpus):
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
            place = f" on GPU {','.join(gpus)}"
        log.info("Job %s%s: %s", folder.name, place, " ".join(overrides))
        command = [sys.executable, "-m", "mammostyle", "train", "--from", str(folder / "job.yaml")]
        with (folder / "job.log").open("a") as output:
            log_start = output.tell()
            popen = Popen(command, stdout=output, stderr=STDOUT, env=variables)
        self.running.append(Process(folder, overrides, gpus, popen, prunable, log_start))
        return self.running[-1]

    def objective(self, process: Process) -> float:
        """Wait for a job."""
        while process.objective is None:
            self._poll()
        return process.objective

    @contextmanager
    def working(self) -> Iterator[None]:
        """However the block ends, the jobs have ended too. After a stop signal, they have saved."""
        former = {number: signal.signal(number, self._note) for number in STOP_SIGNALS}
        try:
            try:
                yield
            except Exception:  # One job's settings are no reason to stop the others.
                self._drain()
                raise
            self._drain()
        except _Signalled:
            pass
        finally:
            for each in self.running:
                each.popen.terminate()
            for each in self.running:
                each.popen.wait()
            for number, handler in former.items():
                signal.signal(number, handler)
        if self.received:
            first = next((each for each in self.received if each in WARNINGS), self.received[0])
            # submitit's handler counts the timeouts, and requeues by itself.
            if first in WARNINGS and callable(handler := former[signal.Signals(first)]):
                handler(first, None)
            leave(first)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.received.append(number)

    def _drain(self) -> None:
        while self.running:
            self._poll()

    def _free(self) -> list[str]:
        return [gpu for gpu in self.gpus if not any(gpu in each.gpus for each in self.running)]

    def _poll(self) -> None:
        time.sleep(_POLL_S)
        for each in list(self.running):
            status = each.popen.poll()
            # A signal to all of a SLURM job may have killed a process that was only starting.
            if self.received:
                raise _Signalled
            _relay_forecast(each)
            if status is not None:
                each.objective = _record(each, status)
                self.running.remove(each)
            elif each.prunable and not each.lag:
                _prune(each)


class _Signalled(BaseException):
    """Passes through Hydra and Optuna, which take an Exception for a job's failure."""


def _relay_forecast(process: Process) -> None:
    with (process.folder / "job.log").open("rb") as file:
        file.seek(process.log_start + process.log_read)
        lines = [line for line in file if line.endswith(b"\n")]
    process.log_read += sum(map(len, lines))
    for line in lines:
        if line.startswith(EXPECTED.encode()):
            log.info("Job %s: %s", process.folder.name, line.decode(errors="replace").strip())


def _prune(process: Process) -> None:
    # Each validation ends with this file. An earlier one, from before a stop, counts too.
    last = process.folder / "checkpoints" / "last.ckpt"
    if not last.exists() or (written := last.stat().st_mtime_ns) == process.judged_at:
        return
    process.judged_at = written
    finished = [file.parent for file in process.folder.parent.glob("*/validation.json")]
    if process.folder not in finished:
        process.lag = find_lag(read_curve(process.folder), list(map(read_curve, finished)))
    if process.lag:
        process.popen.terminate()


def _record(process: Process, status: int) -> float:
    folder, overrides = process.folder, process.overrides
    if status == 0:
        outcome = json.loads((folder / "validation.json").read_text(encoding="utf-8"))
        job = Job(folder.name, overrides, outcome["objective"], outcome["scores"])
    elif process.lag:
        job = Job(folder.name, overrides, failure=str(process.lag), pruned=True)
        log.info("Job %s was pruned: %s", folder.name, job.failure)
    elif status - 128 in STOP_SIGNALS:
        sys.exit(status)  # It has saved, and is not a failure: the sweep resumes it.
    else:
        job = Job(folder.name, overrides, failure=_failure(process, status))
        log.warning("Job %s failed: %s", folder.name, job.failure)
    job.save(folder.parent)
    if job.objective is not None:
        return job.objective
    return process.lag.best if process.lag else math.inf


def _failure(process: Process, status: int) -> str:
    """Our own error whole, with its advice, or else the last line of a traceback."""
    with (process.folder / "job.log").open("rb") as file:
        file.seek(process.log_start)
        lines = [line.decode(errors="replace").strip() for line in deque(file, 100)]
    for number, line in enumerate(lines):
        if line.startswith("Error: "):
            return " ".join(filter(None, lines[number:])).removeprefix("Error: ")
    return next((line for line in reversed(lines) if "Error" in line), f"exit status {status}")
