"""Phantom patches, and simple translators whose effect on a lesion is known."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from skimage.exposure import equalize_hist

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render


@cache
def _rendering(scanner):
    anatomy = grow_anatomy(3, long_side=768)
    return render(anatomy, SCANNERS[scanner], seed=list(SCANNERS).index(scanner))


def tissue_patches(side, scanner="vdm", equalise=False):
    """[20, 1, side, side] from inside one breast, at the same places for every scanner."""
    image = _rendering(scanner)
    corners = [(row, column) for row in range(220, 470, 50) for column in range(10, 210, 50)]
    patches = [image[row : row + side, column : column + side] for row, column in corners]
    return batch([equalize_hist(patch) if equalise else patch for patch in patches])


def batch(images):
    return torch.tensor(np.array(images), dtype=torch.float32)[:, None]


def each(function, images, *arguments):
    return batch([function(image, *arguments) for image in images[:, 0].numpy()]).clamp(0, 1)


def blurred(images, sigma):
    return each(ndimage.gaussian_filter, images, sigma)


def shifted(images, down, right):
    return each(lambda image: ndimage.shift(image, (down, right), order=5, mode="nearest"), images)


def grainy(images, deviation=0.03):
    noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    return (images + deviation * noise).clamp(0, 1)


def distance(side, row, column):
    steps = torch.arange(side, dtype=torch.float32)
    return torch.hypot(steps[:, None] - row, steps - column)[None, None]


def spot(side, row, column, sigma):
    return torch.exp(-0.5 * (distance(side, row, column) / sigma) ** 2)
