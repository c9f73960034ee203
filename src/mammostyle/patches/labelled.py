"""Patches with a class, for training and testing a classifier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import ndimage
from skimage.transform import integral_image

from mammostyle.datasets.record import Record
from mammostyle.digest import derive_seed
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.prepare import Prepared, Preprocessing, prepare
from mammostyle.patches.annotated import outlines
from mammostyle.patches.draw import WHITE, drawing_order
from mammostyle.progress import progress

CALIPER = 0.01
"""The most by which the two patches of a pair differ in their share of tissue."""
_TRIES_PER_PAIR = 8


@dataclass(frozen=True, eq=False)
class LabelledPatch:
    """A patch of the positive or the negative class, with its `[P, P]` tissue mask."""

    record: Record
    origin: tuple[int, int]
    """Its first row and column in the prepared image."""
    positive: bool
    pixels: NDArray[np.uint16]
    """`[P, P]`, from 0 to `WHITE`."""
    tissue: NDArray[np.bool_]


@dataclass(frozen=True)
class Cutting:
    """How labelled patches are cut, and how many."""

    preprocessing: Preprocessing
    per_image: int
    max_patches: int
    seed: int = 0
    workers: int = -1


def labelled_patches(
    records: Sequence[Record], classes: Mapping[str, bool] | None, cutting: Cutting
) -> tuple[list[LabelledPatch], Counter[str]]:
    """Patches of as many patients as possible, and how many images gave none, by reason.

    With `classes`, every patch takes the class of its image's label, and images whose label is not
    listed are passed over. Without, patches come in pairs: a lesion, and normal tissue beside it.
    """
    if classes is None:
        usable = [each for each in records if each.has_lesion or each.lost_lesion]
    else:
        usable = [each for each in records if each.label in classes]
    chosen = drawing_order(usable, cutting.seed)[: cutting.max_patches // cutting.per_image]
    jobs = (
        delayed(_cut)(each, None if classes is None else classes[each.label or ""], cutting)
        for each in chosen
    )
    patches: list[LabelledPatch] = []
    left_out: Counter[str] = Counter()
    results = Parallel(cutting.workers, return_as="generator")(jobs)
    for result in progress(results, "Cutting labelled patches", len(chosen)):
        if isinstance(result, str):
            left_out[result] += 1
        else:
            patches += result
    return patches, left_out


def _cut(record: Record, positive: bool | None, cutting: Cutting) -> list[LabelledPatch] | str:
    """One image's patches, or why it has none."""
    settings, size = cutting.preprocessing, cutting.preprocessing.patch_size
    random = np.random.default_rng(derive_seed(cutting.seed, "labelled", record.fingerprint))
    try:
        prepared = prepare(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)
        lesions = _lesions(record.only_lesions(), prepared) if positive is None else []
        marks = _lesions(record, prepared) if lesions and record.only_lesions() != record else []
    except UnusableImage as error:
        return error.reason
    if min(prepared.pixels.shape) < size:
        return "smaller than one patch"
    if positive is not None:
        origins = random.permutation(patch_origins(prepared, settings))[: cutting.per_image]
        classes, lack = [positive] * len(origins), "no patch holds enough tissue"
    elif any((lesion & prepared.mask).any() for lesion in lesions):
        origins = matched_pairs(prepared.mask, lesions, size, cutting.per_image // 2, random, marks)
        classes = [True, False] * (len(origins) // 2)
        lack = "no normal patch holds as much tissue as a lesion's"
    else:
        return "no lesion lies in the breast"
    pixels = np.rint(cut_patches(prepared, origins, settings) * WHITE).astype(np.uint16)
    return [
        LabelledPatch(
            record,
            (row, column),
            positive=kind,
            pixels=patch,
            tissue=prepared.mask[row : row + size, column : column + size].copy(),
        )
        for (row, column), kind, patch in zip(origins.tolist(), classes, pixels, strict=True)
    ] or lack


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


def matched_pairs(
    breast: NDArray[np.bool_],
    lesions: Sequence[NDArray[np.bool_]],
    size: int,
    count: int,
    random: np.random.Generator,
    others: Sequence[NDArray[np.bool_]] = (),
) -> NDArray[np.int64]:
    """Up to `count` pairs of origins as `[2N, 2]`: a lesion's patch, then a normal one, and so on.

    Lesions lie deep in the breast, and most of what is left lies along the skin. Unless the two
    patches hold as much tissue, a classifier wins by looking for air. `others` are findings that
    are neither lesions nor normal.
    """
    tissue = _window_sums(breast, size)
    step = max(1, size // 16)
    near_lesion = ndimage.maximum_filter(np.logical_or.reduce([*lesions, *others]), 2 * step + 1)
    clear = _window_sums(near_lesion, size) == 0
    normal = random.permutation(step * np.argwhere(clear[::step, ::step]))
    offered = tissue[tuple(normal.T)].astype(np.float64)

    tries = _TRIES_PER_PAIR * count
    centres = [random.permutation(np.argwhere(each & breast))[:tries] for each in lesions]
    in_turn = (centre for turn in zip_longest(*centres) for centre in turn if centre is not None)
    pairs: dict[tuple[int, ...], NDArray[np.int64]] = {}
    for centre in islice(in_turn, tries):
        origin = tuple(np.clip(centre - size // 2, 0, np.subtract(tissue.shape, 1)))
        if len(pairs) == count or not len(normal):
            break
        gaps = np.abs(offered - tissue[origin])
        # Even a sliver of air would tell a patch from one that has none.
        gaps[(offered == size**2) != (tissue[origin] == size**2)] = np.inf
        best = gaps.argmin()
        if origin not in pairs and gaps[best] <= CALIPER * size**2:
            pairs[origin] = normal[best]
            offered[best] = np.inf
    return np.array([each for pair in pairs.items() for each in pair], np.int64).reshape(-1, 2)


def _window_sums(mask: NDArray[np.bool_], size: int) -> NDArray[np.int64]:
    """The number of true pixels in the patch at each origin."""
    sums = np.pad(integral_image(mask.astype(np.int64)), (1, 0))
    below, above = sums[size:], sums[:-size]
    return np.asarray(below[:, size:] - below[:, :-size] - above[:, size:] + above[:, :-size])
