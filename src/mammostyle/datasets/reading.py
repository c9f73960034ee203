"""The keys that say how a domain's files are read."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mammostyle.errors import UserError

MIN_SPACING_MM, MAX_SPACING_MM = 0.005, 5.0


@dataclass(frozen=True)
class Reading:
    """How one domain's patient ids, split and pixel spacing are found."""

    person_pattern: str | None = None
    """A regular expression that finds the patient's id in the path below the root."""
    infer_person: bool = True
    """Whether folders and columns such as `patient_id` give ids, besides `person` and headers."""
    use_split: bool = True
    """Whether a split that the labels or the folders supply is honoured."""
    spacing_mm: Annotated[float, Field(ge=MIN_SPACING_MM, le=MAX_SPACING_MM)] | None = None
    """Of the images that state none."""
    special_images: bool = False
    """Whether spot views, implants and the like are pooled with standard views."""

    def compiled_pattern(self, key: str) -> re.Pattern[str] | None:
        """`key` is the domain's name in the configuration, for the message."""
        try:
            return re.compile(self.person_pattern) if self.person_pattern else None
        except re.error as error:
            raise UserError(
                f"{key}.person_pattern={self.person_pattern} is no regular expression ({error}). "
                "Put parentheses around the id: '(\\d+)_' finds 007 in images/007_L_CC.png."
            ) from None


@dataclass(frozen=True)
class DomainSettings(Reading):
    """The keys of `source`, `target` or any other domain."""

    layout: str = "folder"
    root: Path | None = None
    where: dict[str, Any] = field(default_factory=dict)
    mask: str | None = None
    """None follows `data.mask`."""
