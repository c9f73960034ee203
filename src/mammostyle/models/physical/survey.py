"""Measuring a site's profile on its images."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, cpu_count, delayed

from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing, locate
from mammostyle.models.physical.breast import Breast
from mammostyle.models.physical.profile import Profile
from mammostyle.models.physical.sampling import TOO_SMALL, WINDOW_MM, Sample
from mammostyle.models.physical.translator import PhysicalTranslator
from mammostyle.patches.draw import drawing_order
from mammostyle.patches.image_set import ImageSet
from mammostyle.progress import progress

IMAGES = 100
"""At most this many are measured: one of every patient before anyone's second."""
_THREADS = 4  # Each holds an image.
_PATCH_PIXELS = 2**23
_PATCH_WINDOW_PX = 64


@dataclass(frozen=True, eq=False)
class Measured:
    """One image's sample, with the grey levels and the spacing of its prepared patches."""

    record: Record
    sample: Sample
    levels: IntensityRange
    patch_spacing_mm: float
    assumed: bool = False
    """Whether the scale comes from the image's length."""


@dataclass(frozen=True, eq=False)
class Survey:
    """The images of one site that could be measured, and why the others could not."""

    images: Sequence[Measured]
    skipped: Counter[str]

    @classmethod
    def of_files(
        cls, records: Sequence[Record], settings: Preprocessing, jobs: int = -1
    ) -> "Survey":
        """Of whole images, at their own resolution."""
        chosen = drawing_order(records, seed=0)[:IMAGES]
        threads = jobs if jobs > 0 else min(_THREADS, cpu_count())
        parallel = Parallel(threads, prefer="threads", return_as="generator")
        found = parallel(delayed(_measure)(record, settings) for record in chosen)
        return cls._of(progress(found, "Measuring", len(chosen)))

    @classmethod
    def of_pixels(cls, images: ImageSet, spacing_mm: float) -> "Survey":
        """Of images as they are, such as equalised patches. All that is not black is tissue."""

        def measure(index: int) -> Measured | str:
            pixels = images.read([index])[0, 0]
            sample = Sample.of(Breast(pixels, pixels > 0, spacing_mm, whole=False))
            record = images.records[index]
            return Measured(record, sample, IntensityRange(), spacing_mm) if sample else TOO_SMALL

        count = np.clip(_PATCH_PIXELS // np.prod(images.shapes[0]), 16, 400)
        return cls._of(map(measure, range(0, len(images), -(-len(images) // count))))

    @classmethod
    def _of(cls, found: Iterable[Measured | str]) -> "Survey":
        found = list(found)
        skipped = Counter(each for each in found if isinstance(each, str))
        return cls([each for each in found if isinstance(each, Measured)], skipped)

    @property
    def patients(self) -> list[list[Sample]]:
        """Each patient's samples."""
        samples = defaultdict(list)
        for each in self.images:
            samples[identity(each.record)].append(each.sample)
        return list(samples.values())

    @property
    def levels(self) -> IntensityRange:
        """The grey levels of a typical image."""
        return IntensityRange.typical([each.levels for each in self.images])

    @property
    def spacing_mm(self) -> float:
        """Of a typical image, once it is prepared."""
        return float(np.median([each.patch_spacing_mm for each in self.images]))

    def profile(self, subject: str, least: int = 1) -> Profile:
        """Refuses fewer than `least` patients. `subject` names the images in that message."""
        if (count := len(self.patients)) < least:
            reasons = "".join(f"\n  {n} image(s): {why}" for why, n in self.skipped.most_common())
            raise UserError(
                f"{subject} has {count} patient(s) whose images can be measured, and needs at "
                f"least {least}.{reasons}"
            )
        return Profile.of(self.patients)


def by_length(settings: Preprocessing) -> bool:
    """Whether a run scales all its images by their length, whatever spacing they state."""
    return bool(settings.long_side and not settings.spacing_mm)


def _measure(record: Record, settings: Preprocessing) -> Measured | str:
    try:
        unpadded = settings if settings.fit == "resize" else replace(settings, fit="none")
        image = locate(record.path, unpadded, side=record.side, spacing_mm=record.spacing_mm)
        breast = Breast.of(image, by_length=by_length(settings))
    except UnusableImage as error:
        return error.reason
    if (sample := Sample.of(breast)) is None:
        return TOO_SMALL
    spacing_mm = breast.spacing_mm * max(image.geometry.original) / max(image.geometry.resampled)
    return Measured(record, sample, image.intensity_range, spacing_mm, breast.assumed)


def fit(source: Survey, target: Survey) -> PhysicalTranslator:
    """From `source` to `target`, ready for the source's prepared patches too."""
    profiles = source.profile("The source", 2), target.profile("The target", 2)
    change = PhysicalTranslator.between(*profiles)
    return change.for_patches(source.levels, target.levels, source.spacing_mm)


def fit_to_pixels(source: ImageSet, target: ImageSet) -> PhysicalTranslator:
    """Between two sets of images as they are. Their scale is unknown, so pixels stand in for it."""
    side = min(min(shape) for images in (source, target) for shape in images.shapes)
    spacing_mm = WINDOW_MM / min(side, _PATCH_WINDOW_PX)
    return fit(Survey.of_pixels(source, spacing_mm), Survey.of_pixels(target, spacing_mm))
