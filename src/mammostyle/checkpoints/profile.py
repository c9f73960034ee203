"""`profile.json`: a site's statistics, which serve as a checkpoint."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from mammostyle.atomic import write_text
from mammostyle.checkpoints.format import check_format
from mammostyle.checkpoints.release import ModelCard
from mammostyle.errors import UserError
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.models.physical.profile import Profile
from mammostyle.models.physical.survey import Survey
from mammostyle.settings import parse

FORMAT = 1
KEY = "mammostyle_profile"
FILE = "profile.json"
LEAST_PATIENTS = 5
UNSCALED = Preprocessing(normalise="percentile", stride=128, min_tissue=0.5, equalise=False)
"""`data=whole`, at each image's own resolution."""


@dataclass(frozen=True, eq=False)
class StoredProfile:
    """A profile, with what it was measured on.

    Attributes:
        assumed_scale: How many of the images stated no spacing.
        spacing_mm, levels: Of a typical image.
    """

    images: int
    assumed_scale: int
    phantom: bool
    spacing_mm: PositiveFloat
    levels: IntensityRange
    profile: Profile

    @classmethod
    def of(cls, survey: Survey, subject: str, least: int = 1) -> "StoredProfile":
        """Refuses fewer than `least` patients. `subject` names the images in that message."""
        profile = survey.profile(subject, least)
        assumed = sum(each.assumed for each in survey.images)
        phantom = any(each.record.phantom for each in survey.images)
        return cls(len(survey.images), assumed, phantom, survey.spacing_mm, survey.levels, profile)

    @property
    def card(self) -> ModelCard:
        """As the other checkpoints have it."""
        card = ModelCard({"name": "physical"}, UNSCALED, UNSCALED, self.phantom, step=0)
        return replace(card, output_ranges={"forward": self.levels}, faults={"forward": []})

    def write(self, path: Path) -> None:
        """As JSON, in which a value that could not be measured is null."""

        def listed(values: np.ndarray) -> object:
            return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]

        write_text(path, json.dumps({KEY: FORMAT, **asdict(self)}, default=listed))

    @classmethod
    def read(cls, path: Path) -> "StoredProfile":
        """Every value is checked, since the file comes from another site."""
        try:
            content = json.loads(path.read_bytes())
            check_format(content[KEY], FORMAT, path)
            stored = parse(cls, content, str(path))
            stored.profile.check()
            return stored
        except FileNotFoundError:
            problem = "does not exist"
        except (ValueError, LookupError, TypeError):
            problem = "is damaged, or is no site's profile"
        raise UserError(f"{path} {problem}. Give the {FILE} of `mammostyle profile`.")


def is_profile(path: Path) -> bool:
    """Whether a checkpoint's file is to be read as a profile."""
    return path.suffix.lower() == ".json"
