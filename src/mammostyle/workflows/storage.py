"""Whether a run's folders can be locked, and have room for it."""

import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mammostyle.errors import UserError
from mammostyle.workflows.outputs import nearest_existing


def check_locks(key: str, folder: Path) -> None:
    """Raise unless `folder` can be written to, and a lock there keeps a second holder out."""
    try:
        with tempfile.NamedTemporaryFile(prefix=".", dir=nearest_existing(folder)) as file:
            can_lock = _locks_exclude(Path(file.name))
    except OSError as error:
        raise UserError(f"{key}={folder} cannot be used: {error.strerror}. Name another.") from None
    if not can_lock:
        raise UserError(
            f"{key}={folder} is on a filesystem without file locks, which keep jobs apart. Name a "
            "folder elsewhere. Lustre has locks if it is mounted with flock."
        )


def _locks_exclude(file: Path) -> bool:
    """Not by filelock, which can fall back to a lock that a killed job leaves behind."""
    if sys.platform == "win32":
        return True
    import fcntl

    with file.open("a") as first, file.open("a") as second:
        try:
            for each in (first, second):
                fcntl.flock(each, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return each is second and isinstance(error, BlockingIOError)
    return False


def check_room(needs: Mapping[str, tuple[Path, int]]) -> str:
    """Given each key's folder and bytes, raise unless its disk holds all that goes there."""
    disks: dict[int, list[str]] = {}
    for key, (folder, _) in needs.items():
        disks.setdefault(nearest_existing(folder).stat().st_dev, []).append(key)
    found, is_short = [], False
    for keys in disks.values():
        free = shutil.disk_usage(nearest_existing(needs[keys[0]][0])).free
        needed = sum(needs[key][1] for key in keys)
        is_short |= free < needed
        found.append(
            f"{needed / 1e9:.2g} GB for {' and '.join(keys)}, of {free / 1e9:,.1f} GB free"
        )
    if is_short:
        raise UserError(
            f"The run needs about {'; '.join(found)}. Free some, or name other folders."
        )
    return f"about {'; '.join(found)}"
