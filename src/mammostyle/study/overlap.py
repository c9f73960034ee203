"""Keep a translation and its source from both being shown.

A reader who met the same anatomy twice would know that one of the two was made, and could see how.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats

from mammostyle.datasets.cells import canonical
from mammostyle.datasets.patients import BEFORE_ISSUER, group_images, ids
from mammostyle.datasets.record import Record
from mammostyle.digest import digest
from mammostyle.imaging.geometry import resize, resize_mask
from mammostyle.imaging.prepare import Prepared

Sets = Mapping[str, Sequence[Record]]
Link = tuple[str, str]
"""A patient of the real set and one of the synthetic set, who may be the same."""
Pattern = NDArray[np.float32]

_THUMBNAIL = (64, 64)
# A correlation: strangers' mammograms stay under 0.3, and a restyled one keeps over 0.6.
SAME_PATTERN = 0.5


def person(record: Record) -> str:
    """The patient's canonical id with its issuer, or else the image's fingerprint."""
    name = min(ids(record), default=canonical(record.fingerprint))
    return f"{name}{BEFORE_ISSUER}{record.issuer}" if record.issuer else name


def links_by_id(sets: Sets) -> set[Link]:
    """Patients in both sets, by id. File names and serial ids prove nothing across sites."""
    group_of = group_images([*sets["real"], *sets["synthetic"]])
    real = defaultdict(set)
    for record in sets["real"]:
        real[group_of[record.fingerprint]].add(person(record))
    return {
        (name, person(record))
        for record in sets["synthetic"]
        for name in real[group_of[record.fingerprint]]
    }


def tissue_pattern(prepared: Prepared) -> Pattern:
    """A unit vector for the layout of dense tissue; zero for a blank image.

    Ranks make it blind to tone. The outline and the broad shading, which all breasts share, are
    taken out.
    """
    inside = ndimage.binary_erosion(resize_mask(prepared.mask, _THUMBNAIL), iterations=2)
    ranks = np.zeros(_THUMBNAIL)
    ranks[inside] = stats.rankdata(resize(prepared.pixels, _THUMBNAIL)[inside])

    def smooth(sigma: float) -> NDArray[np.float64]:
        weight = ndimage.gaussian_filter(inside.astype(float), sigma)
        return np.asarray(ndimage.gaussian_filter(ranks, sigma) / np.maximum(weight, 1e-6))

    detail = (smooth(0.5) - smooth(1.5)) * ndimage.binary_erosion(inside, iterations=2)
    return np.asarray(detail.ravel() / max(1.0, float(np.linalg.norm(detail))), np.float32)


def links_by_pattern(sets: Sets, patterns: Mapping[Record, Pattern]) -> set[Link]:
    """Patients in both sets, by the pixels alone, which pseudonyms and renaming do not hide."""
    real, synthetic = sets["real"], sets["synthetic"]
    ours, theirs = (np.stack([patterns[record] for record in side]) for side in (real, synthetic))
    alike = np.argwhere(ours @ theirs.T > SAME_PATTERN)
    return {(person(real[row]), person(synthetic[column])) for row, column in alike}


def _without_issuers(link: Link) -> list[str]:
    """An issuer depends on where its folder lies, which must not decide who is shown."""
    return [name.partition(BEFORE_ISSUER)[0] for name in link]


def separate(sets: Sets, links: Iterable[Link], seed: int) -> Sets:
    """Of two linked patients, the one whose set has more patients left is taken out."""
    kept = {kind: set(map(person, records)) for kind, records in sets.items()}
    for real, synthetic in sorted(
        links, key=lambda link: (digest(seed, _without_issuers(link)), link)
    ):
        if real in kept["real"] and synthetic in kept["synthetic"]:
            if len(kept["real"]) >= len(kept["synthetic"]):
                kept["real"].remove(real)
            else:
                kept["synthetic"].remove(synthetic)
    return {kind: [each for each in sets[kind] if person(each) in kept[kind]] for kind in sets}
