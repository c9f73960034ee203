"""Equalised phantom patches, and copies of them that have moved by a known amount."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from skimage.exposure import equalize_hist

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render

MARGIN = 12
CHANGES = {
    "none": lambda image, rng: image,
    "inverted": lambda image, rng: 1 - image,
    "gamma": lambda image, rng: image**2,
    "blurred": lambda image, rng: ndimage.gaussian_filter(image, 1.5),
    "grainy": lambda image, rng: image + rng.normal(0, 0.05, image.shape),
}


@cache
def phantom(scanner, long_side):
    anatomy = grow_anatomy(0, long_side=long_side)
    return render(anatomy, SCANNERS[scanner], seed=0).astype(np.float64), anatomy.breast


def shifted_pairs(side, change, count=24):
    """Sources, translations and true shifts of up to 3 px each way, from the three scanners."""
    rng = np.random.default_rng(0)
    span, inner = side + 2 * MARGIN, np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]
    shifts = rng.uniform(-3, 3, (count, 2))
    pairs = []
    for index, shift in enumerate(shifts):
        pixels, breast = phantom(list(SCANNERS)[index % 3], 512 if side <= 64 else 1024)
        corners = np.argwhere(breast[span // 2 : -span // 2, span // 2 : -span // 2])
        row, column = corners[rng.integers(len(corners))]
        region = pixels[row : row + span, column : column + span]
        patch = np.zeros(region.shape, bool)
        patch[inner] = True
        region = equalize_hist(region, mask=patch)
        moved = ndimage.shift(region, shift, order=5, mode="mirror").clip(0, 1)
        pairs.append([region[inner], CHANGES[change](moved, rng)[inner].clip(0, 1)])
    source, translated = torch.from_numpy(np.array(pairs))[:, :, None].unbind(dim=1)
    return source, translated, torch.from_numpy(shifts)
