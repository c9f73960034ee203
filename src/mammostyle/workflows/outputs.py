"""Where a command may write, its saved settings, and the line that repeats it."""

import shlex
import shutil
import sys
from pathlib import Path

import yaml

from mammostyle.atomic import write_text
from mammostyle.checkpoints.migration import upgraded
from mammostyle.errors import UserError
from mammostyle.settings import Config, plain


def nearest_existing(folder: Path) -> Path:
    """`folder`, or the nearest of its parents that exists."""
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def check_outside(key: str, folder: Path, side: str, root: Path | None) -> None:
    """Refuse to write below the root of the domain `side`."""
    if root and folder.resolve().is_relative_to(root.resolve()):
        raise UserError(
            f"{key}={folder} lies inside {side}.root={root}, and input folders are never "
            f"written to. Set {key} to a folder outside it."
        )


def save_settings(settings: object, folder: Path, name: str = "config.yaml") -> None:
    """Write them as YAML, from which `--from` repeats a run."""
    write_text(folder / name, yaml.safe_dump(plain(settings), sort_keys=False, allow_unicode=True))


def load_config(file: Path) -> Config:
    """What `save_settings` wrote, with the keys that have been added since."""
    try:
        return upgraded(yaml.safe_load(file.read_text(encoding="utf-8")))
    except (yaml.YAMLError, ValueError, TypeError):
        raise UserError(f"{file} is not YAML with keys. Give a run's config.yaml.") from None


def command(*arguments: str) -> str:
    """A line to paste into a shell, also one in which this environment is not activated."""
    program = ["mammostyle"] if shutil.which("mammostyle") else [sys.executable, "-m", "mammostyle"]
    return shlex.join([*program, *arguments])
