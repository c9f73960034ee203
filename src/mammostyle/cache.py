"""Cache entries: folders that one process builds, and that are built again if they are damaged."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from mammostyle.atomic import DRAFT, atomic_path, remove
from mammostyle.digest import checksum

log = logging.getLogger(__name__)

Index = dict[str, Any]
_SEAL = ".seal"
_SECOND_NS = 10**9


def stamp(path: Path) -> list[int]:
    """Numbers that change whenever the file is written to, found without opening it.

    `cp -p` and `touch -r` put back the time of writing, but not that of the last change.
    """
    status = path.stat()
    # A second change within one tick of the filesystem's clock would leave no trace.
    tick = _SECOND_NS // 50 if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    if 0 <= (age := time.time_ns() - status.st_ctime_ns) < tick:
        time.sleep((tick - age) / _SECOND_NS)
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def sealed(text: str) -> str:
    """`text` under a line with its hash."""
    return f"{hashlib.sha256(text.encode()).hexdigest()}\n{text}"


def read_sealed(path: Path) -> Any:
    """The JSON in a file of `sealed` text. Raises ValueError if any of it has changed."""
    seal, _, content = path.read_bytes().partition(b"\n")
    if seal != hashlib.sha256(content).hexdigest().encode():
        raise ValueError(f"{path} is damaged")
    return json.loads(content)


def find_entry(folder: Path) -> Index | None:
    """The index of the entry in `folder`, or None unless all its files are as they were built."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        seal = read_sealed(folder / _SEAL)
        if all(
            stamp(folder / name) == then or checksum(folder / name) == content
            for name, then, content in seal["files"]
        ):
            return dict(seal["index"])
    return None


def provide_entry(folder: Path, build: Callable[[Path], Index]) -> Index:
    """The index of `folder`. Unless it is sound, `build` fills an empty one and describes it."""
    if (index := find_entry(folder)) is not None:
        return index
    with _lock(folder):
        if (index := find_entry(folder)) is not None:
            return index
        if folder.exists():
            log.info("%s is damaged or out of date, and is built again.", folder)
        remove(folder)
        remove(folder.with_name(DRAFT + folder.name))
        _remove_abandoned(folder.parent)
        with atomic_path(folder, folder.name) as draft:
            draft.mkdir()
            index = build(draft)
            files = [
                (os.path.relpath(file, draft), stamp(file), checksum(file))
                for file in draft.rglob("*")
                if file.is_file()
            ]
            text = sealed(json.dumps({"files": files, "index": index}))
            (draft / _SEAL).write_bytes(text.encode())
    return dict(read_sealed(folder / _SEAL)["index"])


def _lock(folder: Path, timeout: float = -1) -> FileLock:
    return FileLock(f"{folder}.lock", timeout)


def _remove_abandoned(parent: Path) -> None:
    """A draft whose lock is free was left by a job that was killed."""
    for draft in parent.glob(f"{DRAFT}*"):
        with suppress(OSError), _lock(parent / draft.name.removeprefix(DRAFT), timeout=0):
            remove(draft)
