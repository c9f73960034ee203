"""The folder that a command writes to."""

import os
from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

from mammostyle.atomic import write_text
from mammostyle.cli.config import Config
from mammostyle.errors import UserError


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def check_unused(folder: Path, results: Sequence[str]) -> None:
    """Refuse a folder in which any of `results` would be overwritten."""
    nearest = nearest_existing(folder)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"output_dir={folder}: {nearest} is not a folder that you can write to.")
    for name in results:
        if (folder / name).exists():
            raise UserError(
                f"output_dir={folder} already holds {name}, which is never overwritten. "
                "Name another folder."
            )


def save_config(config: Config, folder: Path) -> None:
    write_text(folder / "config.yaml", OmegaConf.to_yaml(config))
