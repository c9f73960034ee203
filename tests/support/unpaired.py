"""The physical translator and histogram matching, fitted to strangers, where the truth is known.

Images are `[H, W]` in [0, 1] with air at 0, and each is one patient.
"""

from functools import lru_cache
from itertools import count, islice

import numpy as np

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.models.physical import PhysicalTranslator, Profile
from mammostyle.models.physical.breast import Breast
from mammostyle.models.physical.sampling import Sample

_RANKS = np.linspace(0, 1, 1025)


def breast(image, length_mm=240):
    return Breast(image, image > 0, length_mm / max(image.shape))


def profile(images):
    return Profile.of([[sample] for each in images if (sample := Sample.of(breast(each)))])


@lru_cache(maxsize=400)
def _anatomy(seed, long_side):
    return grow_anatomy(seed, long_side=long_side, findings=())


def population(densities, people, scanner, *, first=0, long_side=256):
    """Phantoms whose density is one of the letters of `densities`."""
    grown = ((seed, _anatomy(seed, long_side)) for seed in count(first))
    chosen = ((seed, anatomy) for seed, anatomy in grown if anatomy.density in densities)
    return [render(anatomy, SCANNERS[scanner], seed) for seed, anatomy in islice(chosen, people)]


def errors(source, target, images, truths):
    """Root mean square errors in the tissue: of the physical fit before grain, and of matching."""
    physical = PhysicalTranslator.between(profile(source), profile(target))
    physical.has_grain = False
    curve = [
        np.quantile(np.concatenate([each[each > 0][::7] for each in site]), _RANKS)
        for site in (source, target)
    ]
    squares = [
        [
            np.mean((each - truth)[image > 0] ** 2)
            for each in (physical.restyle(breast(image)), np.interp(image, *curve))
        ]
        for image, truth in zip(images, truths, strict=True)
    ]
    return np.sqrt(np.mean(squares, axis=0))
