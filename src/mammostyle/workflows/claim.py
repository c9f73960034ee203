"""The rule for every verb's `output_dir`: empty or its own, outside its inputs, and locked."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from mammostyle.atomic import DRAFT, remove
from mammostyle.errors import UserError
from mammostyle.settings import flatten, is_path, plain
from mammostyle.workflows.outputs import check_outside, load_config, nearest_existing

S = TypeVar("S")
R = TypeVar("R")

_LOCK = ".lock"
_MARK = ".mammostyle-"
"""With a verb's name, the empty file that says whose the folder is."""
# A shell or a scheduler opens these before the command starts, and no verb replaces one.
_LOGS = (".log", ".out", ".err")

# Version 0.1.0 left no mark. Its folders are known by their files, or by their config.yaml's keys.
_FILES = [
    ("train", ["checkpoints/last.ckpt"]),
    ("train", ["job.yaml"]),
    ("sweep", ["*/job.yaml"]),
    ("sweep", ["multirun.yaml", "study.db"]),
    ("translate", ["translation.json"]),
    ("inspect", ["inventory.csv", "contact_sheet.png"]),
    ("compare", ["comparison.csv", "comparison.tex"]),
    ("study", ["study.sqlite"]),
    ("export", ["translator.pt"]),
    ("export", ["source/train/000000.png"]),
    ("export", ["train/000000.png", "validation/000000.png"]),
]
_KEYS = {"downstream": "downstream", "count": "sample", "split": "evaluate"}


@contextmanager
def claim(
    verb: str, settings: object, results: Collection[str] = (), guest_of: Collection[str] = ()
) -> Iterator[None]:
    """Hold `settings.output_dir` for `verb`. Look at what it holds only inside this block.

    The folder is made if need be, and removed again if nothing was written to it.

    Args:
        results: Names that are never overwritten. Give the file that is written last, so that
            an interrupted command can be repeated.
        guest_of: Other verbs whose folders this one may add to. They stay theirs.

    Raises:
        UserError: If the folder lies in any `*.root` of `settings`, is neither empty nor the
            verb's own, is in use by another job, or holds one of `results`.
    """
    # Checked twice, so that not even a lock is put into a folder that is somebody else's.
    folder, cache = check_folder(verb, settings, guest_of), _paths(settings).get("cache_dir")
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another job is running in output_dir={folder}. Name another.") from None
    try:
        with lock:
            check_folder(verb, settings, guest_of)
            if name := next((each for each in results if (folder / each).exists()), None):
                raise UserError(
                    f"output_dir={folder} already holds {name}, which is never overwritten. "
                    "Name another folder."
                )
            if not _contents(folder, cache):
                _unmark(folder)
                (folder / f"{_MARK}{verb}").touch()
            _remove_drafts(folder, cache)
            try:
                yield
            finally:
                if not _contents(folder, cache):
                    _unmark(folder)
                    with suppress(OSError):  # Windows keeps an open file.
                        (folder / _LOCK).unlink()
    finally:
        with suppress(OSError):
            for each in made:
                each.rmdir()


def claiming(
    verb: str, results: Collection[str] = ()
) -> Callable[[Callable[[S], R]], Callable[[S], R]]:
    """Decorate a workflow, so that all of it runs under `claim`."""

    def decorate(workflow: Callable[[S], R]) -> Callable[[S], R]:
        @wraps(workflow)
        def claimed(settings: S) -> R:
            with claim(verb, settings, results):
                return workflow(settings)

        return claimed

    return decorate


def check_folder(verb: str, settings: object, guest_of: Collection[str] = ()) -> Path:
    """Return `output_dir` if `verb` may write there. This neither locks nor writes."""
    paths = _paths(settings)
    folder = paths["output_dir"]
    nearest = nearest_existing(folder.resolve())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"output_dir={folder}: {nearest} is not a folder that you can write to.")
    for key, root in paths.items():
        if key.endswith(".root"):
            check_outside("output_dir", folder, key.removesuffix(".root"), root)
    found = _contents(folder, paths.get("cache_dir"))
    if found and (owner := _owner(folder)) not in (verb, *guest_of):
        whose = f", from `{owner}`" if owner else ""
        raise UserError(
            f"output_dir={folder} already holds {found[0]}{whose}. What `{verb}` did not write "
            "is never overwritten, and input folders are never written to. Name a new or empty "
            "folder."
        )
    return folder


def _paths(settings: object) -> dict[str, Path]:
    keys = flatten(plain(settings))
    return {key: Path(value).absolute() for key, value in keys if value and is_path(key)}


def _contents(folder: Path, cache: Path | None) -> list[str]:
    """What makes a folder other than empty."""
    return sorted(
        each.name
        for each in (folder.iterdir() if folder.is_dir() else ())
        if not (each.name.startswith(".") or each.suffix in _LOGS or each == cache)
    )


def _owner(folder: Path) -> str | None:
    if mark := next(folder.glob(f"{_MARK}*"), None):
        return mark.name.removeprefix(_MARK)
    for verb, patterns in _FILES:
        if all(any(folder.glob(pattern)) for pattern in patterns):
            return verb
    with suppress(OSError, UserError):
        config = load_config(folder / "config.yaml")
        if {"split_seed", "selection", "verdict"} <= config.keys():
            return next((verb for key, verb in _KEYS.items() if key in config), "train")
    return None


def _unmark(folder: Path) -> None:
    for mark in folder.glob(f"{_MARK}*"):
        mark.unlink()


def _remove_drafts(folder: Path, cache: Path | None) -> None:
    """What a killed job was writing. A checkpoint's draft can be gigabytes."""
    for parent, children, files in os.walk(folder):
        here = Path(parent)
        if here == cache or (here != folder and _LOCK in files):  # Another job may be at work.
            children.clear()
            continue
        for name in (*children, *files):
            if name.startswith(DRAFT):
                remove(here / name)
