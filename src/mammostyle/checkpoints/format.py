"""Our checkpoints: Lightning's dictionary, plus a description of the run in plain values."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mammostyle.datasets.splits import HashedSplit
from mammostyle.errors import UserError
from mammostyle.settings import parse

FORMAT = 1
KEY = "mammostyle"


@dataclass(frozen=True)
class Provenance:
    config: dict[str, Any]
    """The run's resolved configuration, with the model's settings and the preprocessing."""
    split: HashedSplit
    phantom: bool
    """Whether the model learned from phantoms."""

    def entry(self) -> dict[str, Any]:
        """What is added to Lightning's dictionary."""
        return {KEY: {"format": FORMAT, **asdict(self)}}

    @classmethod
    def from_entry(cls, checkpoint: Mapping[str, Any], path: Path) -> "Provenance":
        check_format(checkpoint[KEY]["format"], FORMAT, path)
        return parse(cls, checkpoint[KEY], str(path))


def check_format(version: int, newest: int, path: Path) -> None:
    if version > newest:
        raise UserError(
            f"checkpoint={path} has format {version}, and this mammostyle reads up to {newest}. "
            "Upgrade it."
        )
