"""What lets a translation carry on where it stopped."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from mammostyle.atomic import write_text
from mammostyle.digest import digest
from mammostyle.errors import UserError

SETTINGS = "translation.json"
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


@dataclass(frozen=True)
class Journal:
    """An entry for each source image, made once all its files are written."""

    folder: Path

    def find(self, stem: str, signature: str) -> list[Written] | None:
        """What was written under `stem`, if it came from the same input and is all still there."""
        try:
            entry = json.loads(self._path(stem).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        written = [Written(**each) for each in entry["written"]]
        files = (self.folder / file for each in written for file in (each.file, *each.masks))
        return written if entry["signature"] == signature and all(map(Path.exists, files)) else None

    def add(self, stem: str, signature: str, written: Sequence[Written]) -> None:
        entry = {"signature": signature, "written": [asdict(each) for each in written]}
        write_text(self._path(stem), json.dumps(entry))

    def _path(self, stem: str) -> Path:
        return self.folder / _ENTRIES / f"{digest(stem)}.json"


@contextmanager
def open_journal(folder: Path, settings: Mapping[str, object]) -> Iterator[Journal]:
    """Claim `folder`, which is new or was begun with the same `settings`."""
    if not (folder / SETTINGS).exists() and (found := sorted(folder.glob("[!.]*"))):
        raise UserError(
            f"output_dir={folder} holds {found[0].name} and is no earlier translation. "
            "Name a new or empty folder."
        )
    (folder / _ENTRIES).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _ENTRIES / "lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"output_dir={folder} is being written by another translation.") from None
    with lock:
        if (folder / SETTINGS).exists():
            _check_same(folder, settings)
        else:
            write_text(folder / SETTINGS, json.dumps(settings, indent=2) + "\n")
        for draft in list(folder.rglob(".draft-*")):  # Left by a process that was killed.
            draft.unlink()
        yield Journal(folder)


def _check_same(folder: Path, settings: Mapping[str, object]) -> None:
    try:
        begun = json.loads((folder / SETTINGS).read_bytes())
    except ValueError:
        raise UserError(f"{folder / SETTINGS} is damaged. Name another output_dir.") from None
    differences = [
        f"\n  {key}: {json.dumps(begun.get(key))} then, {json.dumps(value)} now"
        for key, value in settings.items()
        if begun.get(key) != value
    ]
    if differences:
        raise UserError(
            f"output_dir={folder} was begun with other settings.{''.join(differences)}\n"
            "Repeat the earlier ones to carry on, or name another output_dir."
        )
