"""Commands as users start them, watched by spy/spy.py."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from mammostyle.config.composition import CONF

SPY = Path(__file__).with_name("spy")
TRAIN_PY = [sys.executable, str(CONF.parent / "train.py")]


def start(command, spy_dir, **variables):
    spy_dir.mkdir(exist_ok=True)
    path = [str(SPY), *filter(None, [os.environ.get("PYTHONPATH")])]
    ours = {"PYTHONPATH": os.pathsep.join(path), "SPY_DIR": str(spy_dir), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        command,
        env=os.environ | ours | variables,
        cwd=spy_dir,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0):
    output, _ = process.communicate(timeout=900)
    assert process.returncode == status, output
    return output


def launch(command, spy_dir, status=0, **variables):
    return finish(start(command, spy_dir, **variables), status)


def spied(spy_dir):
    return [torch.load(file) for file in sorted(spy_dir.glob("*.pt"))]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])
