"""Our checkpoints: Lightning's dictionary, plus a description of the run in plain values."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from mammostyle.checkpoints.migration import upgraded
from mammostyle.datasets.splits import HashedSplit
from mammostyle.errors import UserError
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.settings import parse

FORMAT = 2
KEY = "mammostyle"


@dataclass(frozen=True)
class Provenance:
    """What a checkpoint records of the run that trained it."""

    config: dict[str, Any]
    """The run's resolved configuration, with the model's settings and the preprocessing."""
    split: HashedSplit
    phantom: bool
    """Whether the model learned from phantoms."""
    intensity_ranges: dict[str, IntensityRange] = field(default_factory=dict)
    """Of the training images of `source` and of `target`. Format 1 has none."""
    format: int = FORMAT

    def entry(self) -> dict[str, Any]:
        """What is added to Lightning's dictionary."""
        return {KEY: asdict(self)}

    @classmethod
    def from_entry(cls, checkpoint: Mapping[str, Any], path: Path) -> "Provenance":
        """Read it from a loaded checkpoint, upgrading older formats. `path` is for errors."""
        check_format(checkpoint[KEY]["format"], FORMAT, path)
        stored = parse(cls, checkpoint[KEY], str(path))
        if stored.format == 1:
            roots = {side: Path(stored.config[side]["root"]) for side in stored.split.members}
            stored = replace(stored, split=stored.split.with_roots(roots))
        return replace(stored, config=upgraded(stored.config))


def check_format(version: int, newest: int, path: Path) -> None:
    """Refuse a file whose format is newer than this version reads."""
    if version > newest:
        raise UserError(
            f"checkpoint={path} has format {version}, and this mammostyle reads up to {newest}. "
            "Upgrade it."
        )
