"""The headers of many files: read in parallel, and remembered until a file changes."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import PIL
import pydicom
from joblib import Parallel, cpu_count, delayed

from mammostyle import imaging
from mammostyle.atomic import write_text
from mammostyle.cache import read_sealed, sealed
from mammostyle.digest import digest
from mammostyle.imaging.header import Header, UnusableImage, read_header
from mammostyle.imaging.syntaxes import DECODERS, why_undecodable
from mammostyle.progress import progress

log = logging.getLogger(__name__)

# Part of the index's name. Raise it whenever the layout of its entries changes.
INDEX_VERSION = 1
# A filesystem's clock may tick this slowly, so a file this new could change without a trace.
SETTLED_NS = 2 * 10**9
# Fewer headers than this are read before worker processes would have started.
_MANY_FILES = 500
_MAX_WORKERS = 8
# A reason that can go away while the file stays as it is.
_PASSING = "unreadable"


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int
    """`cp -p` and `rsync -t` can put back the time of modification, but not this one."""


def read_headers(root: Path, files: Sequence[str], cache: Path | None = None) -> list[Header | str]:
    """Each file's header, or the reason why it is unusable.

    `cache` is a folder for an index of `root`. Jobs may share it without a lock: an index is
    replaced whole, and an entry counts only while its file has the stamp from before it was read.
    """
    if cache is None:
        return _read_all(root, files)
    path = cache / f"{digest(INDEX_VERSION, _reader(), str(root))}.json"
    before = _load(path)
    settled = time.time_ns() - SETTLED_NS
    stamps = {file: _stamp(f"{root}/{file}") for file in files}
    known = {
        file: before[file][1]
        for file in files
        if file in before and before[file][0] == stamps[file]
    }
    new = [file for file in files if file not in known]
    found = known | dict(zip(new, _read_all(root, new), strict=True))
    lasting = [
        (file, stamp, header)
        for file, header in found.items()
        if (stamp := stamps[file])
        and stamp.changed_ns < settled
        and not (isinstance(header, str) and header.startswith(_PASSING))
    ]
    if not len(before) == len(known) == len(lasting):
        _save(path, lasting)
    return [found[file] for file in files]


def _reader() -> list[object]:
    """All that decides a header besides its file, so that no version need be raised by hand."""
    undecodable = [why_undecodable(syntax) for syntax in DECODERS]
    return [_source_hash(), pydicom.__version__, PIL.__version__, undecodable]


@lru_cache
def _source_hash() -> str:
    modules = sorted(Path(imaging.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(module.read_bytes() for module in modules)).hexdigest()


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path takes longer to build than this call)
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _load(path: Path) -> dict[str, tuple[_Stamp, Header | str]]:
    """Nothing, if the index is missing or damaged."""
    try:
        return {
            file: (_Stamp(*stamp), header if isinstance(header, str) else Header(*header))
            for file, stamp, header in read_sealed(path)
        }
    except (OSError, ValueError, TypeError):
        return {}


def _save(path: Path, entries: Iterable[tuple[str, _Stamp, Header | str]]) -> None:
    text = json.dumps(list(entries), default=lambda header: [*vars(header).values()])
    try:
        write_text(path, sealed(text))
    except OSError as error:  # A cache that somebody else built is still of use.
        log.warning("The headers will be read again: cannot write to %s (%s).", path.parent, error)


def _read_all(root: Path, files: Sequence[str]) -> list[Header | str]:
    if len(files) < _MANY_FILES:
        return [_read(root, file) for file in files]
    workers = Parallel(n_jobs=min(cpu_count(), _MAX_WORKERS), return_as="generator")
    jobs = workers(delayed(_read)(root, file) for file in files)
    return list(progress(jobs, "Reading headers", len(files)))


def _read(root: Path, file: str) -> Header | str:
    try:
        return read_header(root / file)
    except UnusableImage as error:
        return error.reason
