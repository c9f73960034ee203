"""Patches with a class, for training and testing a classifier."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from mammostyle.datasets.record import Record
from mammostyle.digest import derive_seed
from mammostyle.imaging.geometry import resize, resize_mask
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Prepared, Preprocessing, prepare
from mammostyle.patches.annotated import outlines
from mammostyle.patches.draw import WHITE, drawing_order
from mammostyle.patches.matching import LEAST_SIDE, Offer, Window, match
from mammostyle.progress import progress

T = TypeVar("T")
_UNMATCHED = "no normal patch matches a lesion's in size, tissue and brightness"


@dataclass(frozen=True, eq=False)
class LabelledPatch:
    """A patch of the positive or the negative class, with its `[P, P]` tissue mask."""

    record: Record
    window: Window
    positive: bool
    pixels: NDArray[np.uint16]
    """`[P, P]`, from 0 to `WHITE`."""
    tissue: NDArray[np.bool_]


@dataclass(frozen=True)
class Cutting:
    """How labelled patches are cut, and how many.

    Attributes:
        context: A window's side in diameters of its lesion. With None it is `patch_size`.
        side: To which windows are resized, if there is a `context`.
    """

    preprocessing: Preprocessing
    per_image: int
    max_patches: int
    context: float | None = None
    side: int = 0
    seed: int = 0
    workers: int = -1

    def pixels(self, image: Prepared, window: Window) -> NDArray[np.uint16]:
        """The patch of `image` in `window`, as a LabelledPatch holds it."""
        if self.context:
            patch = resize(image.pixels[window.slices], (self.side, self.side))
        else:
            patch = cut_patches(image, np.array([window[:2]]), self.preprocessing)[0]
        return np.rint(patch * WHITE).astype(np.uint16)


def labelled_patches(
    records: Sequence[Record], classes: Mapping[str, bool] | None, cutting: Cutting
) -> tuple[list[LabelledPatch], Counter[str]]:
    """Patches of as many patients as possible, image by image, and why images gave none.

    With `classes`, every patch takes the class of its image's label, and images whose label is not
    listed are passed over. Without, each patch of a lesion has a matched one of normal tissue.
    """
    left_out: Counter[str] = Counter()

    def over(work: Callable[..., T], given: Mapping[Record, object]) -> dict[Record, T]:
        jobs = (delayed(_on_image)(work, record, given[record], cutting) for record in given)
        results = Parallel(cutting.workers, return_as="generator")(jobs)
        found = dict(zip(given, progress(results, "Cutting patches", len(given)), strict=True))
        left_out.update(each for each in found.values() if isinstance(each, str))
        return {record: each for record, each in found.items() if not isinstance(each, str)}

    if classes is None:
        usable = [each for each in records if each.has_lesion or each.lost_lesion]
    else:
        usable = [each for each in records if each.label in classes]
    chosen = drawing_order(usable, cutting.seed)[: cutting.max_patches // cutting.per_image]
    if classes is None:
        pairs = cutting.per_image // 2
        offers = over(_offer, dict.fromkeys(chosen, pairs))
        windows = match(list(offers.values()), pairs) if offers else []
        left_out.update(_UNMATCHED for own in windows if not any(kind for _, kind in own))
        cut = over(_cut, {record: own for record, own in zip(offers, windows, strict=True) if own})
    else:
        cut = over(_on_grid, {record: classes[record.label or ""] for record in chosen})
    return [patch for own in cut.values() for patch in own], left_out


def _on_image(work: Callable[..., T], record: Record, given: object, cutting: Cutting) -> T | str:
    """What `work` makes of the prepared image, or why that is unusable."""
    settings = cutting.preprocessing
    try:
        image = prepare(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)
        if min(image.pixels.shape) < (LEAST_SIDE if cutting.context else settings.patch_size):
            return "smaller than one patch"
        return work(record, image, given, cutting)
    except UnusableImage as error:
        return error.reason


def _offer(record: Record, image: Prepared, pairs: int, cutting: Cutting) -> Offer:
    lesions = _lesions(record.only_lesions(), image)
    if not any((lesion & image.mask).any() for lesion in lesions):
        raise UnusableImage(record.path, "no lesion lies in the breast")
    findings = lesions if record.only_lesions() == record else _lesions(record, image)
    size, random = cutting.preprocessing.patch_size, _random(record, cutting)
    return Offer.of(image, lesions, findings, cutting.context, size, pairs, random)


def _on_grid(
    record: Record, image: Prepared, positive: bool, cutting: Cutting
) -> list[LabelledPatch]:
    settings = cutting.preprocessing
    origins = _random(record, cutting).permutation(patch_origins(image, settings)).tolist()
    if not origins:
        raise UnusableImage(record.path, "no patch holds enough tissue")
    windows = [Window(row, column, settings.patch_size) for row, column in origins]
    return _cut(record, image, [(each, positive) for each in windows[: cutting.per_image]], cutting)


def _cut(
    record: Record, image: Prepared, windows: Sequence[tuple[Window, bool]], cutting: Cutting
) -> list[LabelledPatch]:
    patches = []
    for window, positive in windows:
        pixels = cutting.pixels(image, window)
        tissue = resize_mask(image.mask[window.slices].copy(), (len(pixels), len(pixels)))
        patches.append(LabelledPatch(record, window, positive, pixels, tissue))
    return patches


def _random(record: Record, cutting: Cutting) -> np.random.Generator:
    return np.random.default_rng(derive_seed(cutting.seed, "labelled", record.fingerprint))


def _lesions(record: Record, prepared: Prepared) -> list[NDArray[np.bool_]]:
    """All or none: with one lesion's place unknown, no tissue is known to be normal."""
    if record.lost_lesion:
        raise UnusableImage(record.path, record.lost_lesion)
    lesions = []
    for outline in outlines(record, prepared.geometry):
        if isinstance(outline, UnusableImage):
            raise outline
        lesions.append(outline)
    return lesions
