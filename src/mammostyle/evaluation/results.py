"""Everything that an evaluation saves, and from which alone a report is made."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mammostyle.atomic import atomic_path, write_text
from mammostyle.datasets.spreadsheet import read_table, write_csv
from mammostyle.errors import UserError
from mammostyle.evaluation.findings import Finding, Outcome, worst
from mammostyle.evaluation.scorecard import Score, Scorecard
from mammostyle.settings import parse

FORMAT = 2
TEXT_COLUMNS = ("file", "person", "view", "density", "scanner", "label", "lesion_kind")
_NEIGHBOUR_COLUMNS = ("nearest_file", "twin_file")

Gallery = Literal[
    "typical",
    "worst",
    "shifted",
    "planted",
    "annotated",
    "unexplained",
    "added",
    "nearest",
    "twins",
    "whole",
    "dense",
    "fat",
    "skin",
]
Curves = dict[str, list[float]]
"""Equally long lists by name. The first is the horizontal axis."""


@dataclass(frozen=True)
class Group:
    """The scores of those test images that share one density, view or scanner."""

    by: str
    value: str
    images: int
    people: int
    scores: dict[str, Score]


@dataclass(frozen=True)
class LesionGroup:
    """The share of contrast that lesions of one kind and size keep."""

    kind: str
    """`mass`, `calcifications` or `line` if planted, otherwise `annotated`."""
    size_px: int | None
    count: int
    median: Score
    p5: Score


@dataclass(frozen=True)
class Cohort:
    """How many patients and images one split of a domain has."""

    domain: str
    split: str
    people: int
    images: int
    counts: dict[str, dict[str, int]]
    """Images by each value of `density`, `view`, `scanner` and `label`."""


@dataclass(frozen=True)
class Example:
    """The caption of one gallery picture."""

    gallery: Gallery
    file: str
    """An identifier, unlike the rest."""
    scores: dict[str, float | None]
    mark: tuple[int, int] | None = None
    """The row and column of the lesion or spot, in the pictures."""
    neighbour: str | None = None
    """In the galleries of a set: the file of the second picture, and an identifier too."""
    is_real: bool = False
    """Whether it is a real image of the target, rather than a source with its translation."""


Shown = tuple[Example, NDArray[np.float32]]


@dataclass(frozen=True)
class Coverage:
    """How many of some things a check reached, and why not all."""

    subject: str
    checked: int
    total: int
    reason: str


@dataclass(frozen=True)
class PatientErrors:
    """Each patient's share of a score's error, by which two runs on the same images are paired."""

    shares: dict[str, float]
    """By the patient's number in order of appearance, in the source and then the target."""
    freedom: float


@dataclass(frozen=True)
class Analysis:
    """What `analysis.json` holds."""

    verdict: dict[str, Finding]
    differences: dict[str, dict[str, Score]]
    """The translated arm's scores less another arm's, paired by patient."""
    groups: list[Group]
    lesions: list[LesionGroup]
    cohorts: list[Cohort]
    examples: list[Example]
    side_studies: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """`kid_by_subset_size` and `fid_by_precision`, if they were asked for."""
    warnings: list[str] = field(default_factory=list)
    target_moments: dict[str, list[float]] = field(default_factory=dict)
    """Of each target image, if a set was scored without a source."""
    tone_curve: Curves = field(default_factory=dict)
    spectra: Curves = field(default_factory=dict)
    coverage: list[Coverage] = field(default_factory=list)
    errors: dict[str, PatientErrors] = field(default_factory=dict)
    """Of the translated arm's Fréchet distances and SSIM, if there are enough patients."""
    date: str | None = None
    """The day of scoring. Format 1 has none of these five."""

    @property
    def outcome(self) -> Outcome:
        """The overall answer: the worst of the findings."""
        return worst(finding.outcome for finding in self.verdict.values())

    @classmethod
    def load(cls, folder: Path) -> "Analysis":
        """Read the `analysis.json` in `folder`, or raise UserError."""
        path = folder / "analysis.json"
        try:
            content = json.loads(path.read_text(encoding="utf-8"))
            version = int(content["format"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise UserError(f"{path} is missing or damaged. Score that run again.") from None
        if version > FORMAT:
            raise UserError(f"{folder} has format {version}. Upgrade mammostyle.")
        return parse(cls, content, "analysis.json")


@dataclass(frozen=True, eq=False)
class Results:
    """One evaluation: its scores, their analysis, and the galleries' pictures."""

    scorecard: Scorecard
    analysis: Analysis
    per_image: pd.DataFrame
    """A row for each image of the translated arm."""
    pictures: list[NDArray[np.float32]]
    """`[K, H, W]` for each example: source and translation. A third is that registered, if
    `shifted`; the source under the tone curve, or −1 outside tissue, if `whole`; and otherwise what
    the fitted change of scanner predicts. `planted` adds both again without the lesion."""

    def save(self, folder: Path) -> None:
        """`scores.json` comes last, so that it marks a complete evaluation."""
        cells = self.per_image.astype(object).where(self.per_image.notna(), None)
        write_csv(folder / "per_image.csv", cells.to_dict("records"), list(cells))
        with atomic_path(folder / "examples.npz") as draft:
            np.savez_compressed(draft, *self.pictures)
        analysis = {"format": FORMAT, "outcome": self.analysis.outcome, **asdict(self.analysis)}
        write_text(folder / "analysis.json", json.dumps(analysis, indent=1, allow_nan=False))
        self.scorecard.save(folder / "scores.json")

    @classmethod
    def load(cls, folder: Path) -> "Results":
        """Read what `save` wrote to `folder`."""
        scorecard, analysis = Scorecard.load(folder / "scores.json"), Analysis.load(folder)
        table = pd.DataFrame([row.cells for row in read_table(folder / "per_image.csv")])
        table = table.where(table != "", None)
        for name in table.columns.difference(TEXT_COLUMNS + _NEIGHBOUR_COLUMNS):
            # pandas' own parser can miss a float's last digit.
            numbers = table[name].astype(object).astype(float)
            table[name] = numbers.astype(int) if name in ("row", "column") else numbers
        with np.load(folder / "examples.npz") as arrays:
            pictures = [arrays[name] for name in arrays.files]
        return cls(scorecard, analysis, table, pictures)
