"""What `scores.json` holds."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mammostyle.atomic import write_text
from mammostyle.errors import UserError
from mammostyle.settings import parse

FORMAT = 1


@dataclass(frozen=True)
class Score:
    """A value and its 95% interval. Whatever is undefined is None."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        for name, number in asdict(self).items():
            finite = number is not None and math.isfinite(number)
            object.__setattr__(self, name, float(number) if finite else None)


Arms = dict[str, dict[str, Score]]


@dataclass(frozen=True)
class Scorecard:
    """Each arm's scores, and the settings under which they were measured."""

    settings: dict[str, Any]
    arms: Arms

    @property
    def is_unpaired(self) -> bool:
        """Whether a set was scored against the target alone, with no source."""
        return "sets" in self.settings

    def scalars(self, prefix: str) -> dict[str, float]:
        """Every defined value, under the name by which it is logged."""
        return {
            f"{prefix}/{arm}/{name}": score.value
            for arm, scores in self.arms.items()
            for name, score in scores.items()
            if score.value is not None
        }

    def save(self, path: Path) -> None:
        """Write as JSON."""
        content = {"format": FORMAT, **asdict(self)}
        write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Scorecard":
        """Read a `scores.json`, or raise UserError."""
        try:
            content = json.loads(path.read_text(encoding="utf-8"))
            version = int(content["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is not a scores.json of mammostyle ({error}).") from None
        if version > FORMAT:
            raise UserError(
                f"{path} has format {version}, newer than {FORMAT}. Upgrade mammostyle."
            )
        return parse(cls, content, str(path))
