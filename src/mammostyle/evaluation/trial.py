"""What a translator is judged on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mammostyle.datasets.record import Record
from mammostyle.evaluation import views
from mammostyle.evaluation.as_written import Written
from mammostyle.evaluation.fidelity.examiner import Examiner
from mammostyle.evaluation.results import Cohort
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.annotated import LesionPatch
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Origins, Seeds, Translator


@dataclass(frozen=True)
class StoredOutputs:
    """Another tool's translations, as a Translator that is asked for them by index."""

    images: ImageSet

    def __call__(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        assert seeds is not None
        return torch.from_numpy(self.images.read(seeds)).to(images)


@dataclass(frozen=True)
class Trial:
    """The images on which a translator is judged."""

    source: ImageSet
    target: ImageSet | None = None
    real: ImageSet | None = None
    """Target images of other patients, as many as `source`: the best style to be hoped for."""
    lesions: Sequence[LesionPatch] = ()
    """For a live translator, whose seeds for them follow the source's. Stored outputs are measured
    where the source's records mark one."""
    cohorts: Sequence[Cohort] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What `scores.json` should say about the model and the data."""
    warnings: Sequence[str] = ()
    set_scores: bool = False
    """Also score each arm as a set, for which the source is translated once more."""
    physical: Callable[[], Translator] | None = None
    """Fits the closed-form baseline. By default it is fitted to the same images as the curve."""
    preprocessing: Preprocessing | None = None
    """How the images were prepared; None for files as they are."""
    wholes: Sequence[Callable[[], Written]] = ()
    """The mammograms that the source's patches come from, each with its whole translation."""
    real_wholes: Sequence[Callable[[], views.View]] = ()
    """Mammograms of the target, to show beside the first of those."""
    records: Sequence[Record] = ()
    """All mammograms that the source's patches were drawn from."""

    @property
    def examiner(self) -> Examiner:
        """For the images of all its sets."""
        sets = filter(None, (self.source, self.target, self.real))
        spaced = all(record.spacing_mm for each in sets for record in each.records)
        return Examiner(self.preprocessing, spaced, in_whole=bool(self.wholes))
