"""Keeps the parsers' remarks on conformance off the terminal while any thread reads."""

import logging
import threading
import warnings
from contextlib import ExitStack


class _Silence:
    """The first reader in starts it and the last one out ends it.

    Warning filters and loggers belong to the process, so readers that each restored what they had
    found would, by overlapping, leave it silent for good.
    """

    def __init__(self) -> None:
        self._lock, self._readers, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
                log = logging.getLogger("pydicom")
                self._undo.callback(setattr, log, "propagate", log.propagate)
                log.propagate = False
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                self._undo.close()


silence = _Silence()
