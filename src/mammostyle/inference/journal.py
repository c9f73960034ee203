"""The record of a translation's settings and files, by which it resumes and tidies up."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from mammostyle.atomic import write_text
from mammostyle.datasets.written import SETTINGS
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage, read_header

VERSION = 2
"""Images of version 1 kept their source's range and background, so they are translated again."""
_ENTRIES = ".journal"


@dataclass(frozen=True)
class Written:
    """One finished file. Paths are relative to the output folder."""

    file: str
    masks: list[str]
    boxes: list[list[float]]
    spacing_mm: float | None
    variant: int
    origin: list[int]
    """A patch's row and column; empty for a whole image."""
    clipped: float
    marks: Sequence[int] = ()
    """Which of the source's masks and boxes, counted in that order, lie in a patch."""


@dataclass(frozen=True)
class Journal:
    """An entry for each source image: the files that it has claimed, and those it has finished."""

    folder: Path
    aside: Path
    """Where files go that leave the dataset. They are never deleted: their source may be gone."""

    def find(self, stem: str, signature: str) -> list[Written] | None:
        """What was written under `stem`, if it came from the same input and is all still whole."""
        entry = _read_entry(self._path(stem))
        if entry["signature"] != signature:
            return None
        try:
            for file in _files(entry):
                read_header(self.folder / file)
        except UnusableImage:
            return None
        return [Written(**each) for each in entry["written"]]

    def claim(self, stem: str, signature: str, files: Iterable[str]) -> None:
        """Note files before writing them, and move aside what another input left in their place."""
        entry, files = _read_entry(self._path(stem)), sorted(files)
        if entry["signature"] != signature:
            self._move_aside({*_files(entry), *files})
        self._save(stem, {"signature": signature, "written": [], "claimed": files})

    def add(self, stem: str, signature: str, written: Sequence[Written]) -> None:
        """Record that an image is finished, with the files written for it."""
        self._save(stem, {"signature": signature, "written": [asdict(each) for each in written]})

    def withdraw(self, kept: Collection[str]) -> int:
        """Move aside our files that are not among `kept`. Return how many lie aside in all."""
        for path in sorted((self.folder / _ENTRIES).glob("*.json")):
            files = _files(_read_entry(path))
            stale = {file for file in files if file not in kept}
            for file in self._move_aside(stale):
                with suppress(OSError):  # A folder may bear the patient's name.
                    for parent in Path(file).parents[:-1]:
                        (self.folder / parent).rmdir()
            if stale == files:
                path.unlink()
        return sum(each.is_file() for each in self.aside.rglob("*"))

    def _move_aside(self, files: Iterable[str]) -> list[str]:
        root = self.folder.resolve()
        found = [
            f for f in files if (root / f).is_file() and (root / f).resolve().is_relative_to(root)
        ]
        for file in found:
            (self.aside / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root / file, self.aside / file)
        return found

    def _save(self, stem: str, entry: Mapping[str, object]) -> None:
        write_text(self._path(stem), json.dumps(entry))

    def _path(self, stem: str) -> Path:
        return self.folder / _ENTRIES / f"{digest(stem)}.json"


def _read_entry(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {"signature": "", "written": []}


def _files(entry: Mapping[str, Any]) -> set[str]:
    finished = (file for each in entry["written"] for file in (each["file"], *each["masks"]))
    return {*finished, *entry.get("claimed", ())}


@contextmanager
def open_journal(folder: Path, settings: Mapping[str, object]) -> Iterator[Journal]:
    """The journal of `folder`, which is new or was begun with the same `settings`."""
    if (folder / SETTINGS).exists():
        _check_same(folder, settings)
    write_text(folder / SETTINGS, json.dumps({"version": VERSION, **settings}, indent=2) + "\n")
    numbered = (Path(f"{folder}_withdrawn", str(number)) for number in count(1))
    yield Journal(folder, next(each for each in numbered if not each.exists()))


def _check_same(folder: Path, settings: Mapping[str, object]) -> None:
    try:
        begun = json.loads((folder / SETTINGS).read_bytes())
    except ValueError:
        raise UserError(f"{folder / SETTINGS} is damaged. Name another output_dir.") from None
    if (version := begun.get("version", 1)) > VERSION:
        raise UserError(
            f"{folder / SETTINGS} has version {version}, and this mammostyle reads up to "
            f"{VERSION}. Upgrade it."
        )
    differences = [
        f"\n  {key}: {json.dumps(begun.get(key))} then, {json.dumps(value)} now"
        for key, value in settings.items()
        if begun.get(key) != value and (key in begun or version == VERSION)
    ]
    if differences:
        raise UserError(
            f"output_dir={folder} was begun with other settings.{''.join(differences)}\n"
            "Repeat the earlier ones to carry on, or name another output_dir."
        )
