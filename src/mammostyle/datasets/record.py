"""What every reader yields, so that nothing above this package knows a dataset's layout."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
Box = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the image as it is stored."""


class Finding(NamedTuple):
    """One category of a mask or box, or of the whole image if `mark` is None."""

    category: str
    mark: Path | Box | None = None
    is_lesion: bool = True
    """Whether the lesion check and the downstream trial take the mark for a lesion."""


@dataclass(frozen=True, slots=True)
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
    """One of `imaging.acquisition.ACQUISITIONS`."""
    twin: str | None = None
    """Another id under which the dataset is known to hold this patient's images."""
    stand_in: bool = False
    """Whether `person` is only an exam, a breast or an image, of which a patient has several."""
    issuer: str | None = None
    """Who gave out `person`, if it is a serial number that another site may use for a stranger."""
    split: str | None = None
    """The split that the user or the dataset supplies for this image, as they spell it."""
    held_out: Split | None = None
    """`test`, or else `validation`, if that is supplied for any image of this patient."""
    lost_lesion: str | None = None
    """Why `masks` and `boxes` lack a lesion that the dataset marks."""
    shape: tuple[int, int] = (0, 0)
    """Rows and columns, as stored."""
    findings: tuple[Finding, ...] = ()
    spellings: tuple[str, ...] = ()
    """Other ways in which the root spells `person`."""

    @property
    def identified(self) -> bool:
        """Whether the patient is known."""
        return bool(self.person) and not self.stand_in

    @property
    def has_lesion(self) -> bool:
        """Whether a mask or box marks a lesion."""
        marked = self.only_lesions()
        return bool(marked.masks or marked.boxes)

    def only_lesions(self) -> "Record":
        """Without the masks and boxes of other findings, such as skin thickening."""
        others = {each.mark for each in self.findings}
        others -= {each.mark for each in self.findings if each.is_lesion}
        if not others:
            return self
        masks = tuple(mask for mask in self.masks if mask not in others)
        return replace(self, masks=masks, boxes=tuple(b for b in self.boxes if b not in others))


@dataclass(frozen=True)
class Skipped:
    """A file that was left out, and why."""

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
    absent: tuple[Record, ...] = ()
    """Images that a table lists in vain, and whose split still holds for their patient."""

    def without_lost_lesions(self) -> "Domain":
        """Skip the images that would pass for free of a lesion that they have."""
        lost = [Skipped(r.file, r.lost_lesion) for r in self.records if r.lost_lesion]
        kept = tuple(record for record in self.records if not record.lost_lesion)
        return replace(self, records=kept, skipped=(*self.skipped, *lost))
