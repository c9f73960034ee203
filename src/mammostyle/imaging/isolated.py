"""Decode lossless and 12-bit JPEG with GDCM, in a worker process that is kept for the next file.

On a damaged stream GDCM may abort, or return wrong pixels with only a line on stderr. From
outside, both can be seen. A library's pool would not do: a DataLoader's workers may not start one.
"""

import atexit
import errno
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from typing import Any

from numpy.typing import NDArray

from mammostyle.imaging.jpeg import is_harmless

_SERVE = """
import faulthandler, os, pickle, sys, pydicom
# GDCM goes by the stream's own header. Under its own syntax, pydicom would refuse 12-bit JPEG.
decoder = pydicom.pixels.get_decoder(pydicom.uid.JPEGLossless)
while True:
    stream, options = pickle.load(sys.stdin.buffer)
    os.ftruncate(2, os.lseek(2, 0, 0))  # What was said at start-up is no verdict on the stream.
    faulthandler.dump_traceback_later(300, exit=True)
    stream = pydicom.encaps.encapsulate([stream])
    pixels, _ = decoder.as_array(stream, decoding_plugin="gdcm", **options)
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(pixels, sys.stdout.buffer)
    sys.stdout.buffer.flush()
    del stream, pixels
"""


class _Worker:
    def __init__(self) -> None:
        self.stderr = TemporaryFile(buffering=0)  # noqa: SIM115
        command = [sys.executable, "-P", "-W", "ignore", "-c", _SERVE]
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=self.stderr)

    def decode(self, stream: bytes, options: Mapping[str, Any]) -> NDArray[Any]:
        assert self.process.stdin and self.process.stdout  # noqa: PT018
        try:
            pickle.dump((stream, options), self.process.stdin)
            self.process.stdin.flush()
            stored: NDArray[Any] = pickle.load(self.process.stdout)
            failure = ""
        except (BrokenPipeError, EOFError):
            failure = f"exit status {self.process.wait()}"
        if self.process.returncode in (-2, -9, -15):  # Ctrl-C, a lack of memory or a scheduler.
            raise OSError(errno.EINTR, "its decoder was killed")
        self.stderr.seek(0)
        remarks = self.stderr.read().decode(errors="replace").strip().splitlines()
        if complaint := " ".join(x for x in remarks if not is_harmless(x, stream)) or failure:
            raise ValueError(f"JPEG decoder: {complaint}")
        return stored

    def close(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.stderr, self.process:
            pass


# By process id, since a forked child must not share its parent's pipes.
_idle: defaultdict[int, list[_Worker]] = defaultdict(list)


@atexit.register
def _close_idle() -> None:
    for worker in _idle[os.getpid()]:
        worker.close()


def decode_with_gdcm(stream: bytes, options: Mapping[str, Any]) -> NDArray[Any]:
    """The stored values, `[H, W]`, given pydicom's pixel options. A complaint is a ValueError."""
    worker = _take_worker()
    try:
        stored = worker.decode(stream, options)
    except BaseException:  # Its memory may be corrupt, or its reply half read.
        worker.close()
        raise
    _idle[os.getpid()].append(worker)
    return stored


def _take_worker() -> _Worker:
    with suppress(IndexError):
        # Ctrl-C in a notebook ends idle workers too.
        while (worker := _idle[os.getpid()].pop()).process.poll() is not None:
            worker.close()
        return worker
    return _Worker()
