"""Real processes that run a command without the seconds that importing torch takes.

They are forked from a server that has imported it, and are watched by spy/spy.py.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path
from unittest.mock import patch

from processes import SPY, free_port

from mammostyle.cli.main import main


def _run(arguments, folder, log, leader, variables):
    while leader and os.getpgid(leader) != leader:
        time.sleep(0.01)
    os.setpgid(0, leader)
    os.chdir(folder)
    os.environ.update(variables)
    multiprocessing.set_start_method("fork", force=True)
    with log.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    main(arguments)


class Fork:
    """`mammostyle ARGUMENTS` in `spy_dir`, with as much of Popen's interface as a sweep uses."""

    def __init__(self, arguments, spy_dir, log=None, leader=0, **variables):
        spy_dir.mkdir(exist_ok=True)
        self.log = log or spy_dir / f"{time.monotonic_ns()}.log"
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["warm"])
        given = (list(map(str, arguments)), spy_dir, self.log, leader)
        self.process = context.Process(
            target=_run, args=(*given, variables | {"SPY_DIR": str(spy_dir)})
        )
        path = os.pathsep.join(filter(None, [str(SPY), os.environ.get("PYTHONPATH")]))
        with patch.dict(os.environ, PYTHONPATH=path, OMP_NUM_THREADS="1"):
            self.process.start()
        self.terminate = self.process.terminate

    def poll(self):
        return self.process.exitcode

    def wait(self):
        self.process.join(600)
        return self.process.exitcode

    def finish(self, status=0):
        assert self.wait() == status, self.log.read_text()
        return self.log.read_text()


def start_ranks(arguments, spy_dir, environments):
    """A process for each of `environments`, all in one process group."""
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    first = Fork(arguments, spy_dir, **meeting, **environments[0])
    leader = first.process.pid
    return [
        first,
        *(Fork(arguments, spy_dir, None, leader, **meeting, **each) for each in environments[1:]),
    ]


def run_ranks(arguments, spy_dir, ranks=1, status=0, **variables):
    """Start them as torchrun does, and return the first one's output."""
    sizes = dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(ranks))
    job = {"TORCHELASTIC_RUN_ID": "none", "GROUP_RANK": "0", **sizes, **variables}
    each = [job | {"RANK": str(n), "LOCAL_RANK": str(n)} for n in range(ranks)]
    first, *others = start_ranks(arguments, spy_dir, each if ranks > 1 else [variables])
    output = first.finish(status)
    for other in others:
        other.finish(min(status, 0))  # Only the first reports a stop; a kill ends them all.
    return output


def fork_jobs(monkeypatch, spy_dir):
    """Have a sweep in this process fork its jobs."""

    def start(command, stdout, **_):
        return Fork(command[command.index("train") :], spy_dir, Path(stdout.name))

    monkeypatch.setattr("mammostyle.config.job_pool.Popen", start)
