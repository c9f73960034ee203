"""Writes that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".draft-"
"""How the name of anything unfinished begins."""


@contextmanager
def atomic_path(destination: Path, name: str = "") -> Iterator[Path]:
    """Yield a path at which to write a file or a new folder, and rename it on success.

    The draft lies beside `destination`, since a rename is atomic only within one filesystem. It
    keeps the suffix, from which libraries choose a format. A caller that holds a lock may
    `name` it.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft = destination.with_name(DRAFT + (name or uuid.uuid4().hex + destination.suffix))
    try:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        draft.replace(destination)
    except OSError as error:
        if error.filename is None and error.strerror:  # A failed write names no file.
            error.filename = str(destination)
        raise
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def write_text(destination: Path, text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with atomic_path(destination) as draft:
        draft.write_text(text, encoding="utf-8")
