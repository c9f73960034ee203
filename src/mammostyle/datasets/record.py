"""What every reader yields, so that nothing above this package knows a dataset's layout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

Box = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the image as it is stored."""


@dataclass(frozen=True)
class Record:
    """One usable image. Whatever is unknown is None."""

    path: Path
    file: str
    """The path below the domain's root, with forward slashes."""
    fingerprint: str
    """Equal for images with the same stored pixels, whatever their headers say."""
    person: str | None = None
    side: str | None = None
    """`L` or `R`."""
    view: str | None = None
    scanner: str | None = None
    spacing_mm: float | None = None
    label: str | None = None
    density: str | None = None
    masks: tuple[Path, ...] = ()
    """Lesion masks, with the image's proportions though perhaps not its size."""
    boxes: tuple[Box, ...] = ()
    lossy: bool = False
    phantom: bool = False
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The label table's other columns, named in lower case with underscores."""
    acquisition: str = "standard"
    """`standard`, `synthetic_2d` (computed from tomosynthesis) or `spot` (also magnified)."""
    twin: str | None = None
    """Another id under which the dataset is known to hold this person's images."""


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


@dataclass(frozen=True)
class Domain:
    """Every file below one root: used, or skipped for a reason."""

    root: Path
    records: tuple[Record, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should know, such as missing label tables or a mixture of scanners."""
