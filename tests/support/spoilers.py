"""What a translator can get wrong, at any strength. Images are `[H, W]` in [0, 1], air at 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scanners import blur, tissue_blur
from scipy import ndimage


@dataclass(frozen=True)
class Fault:
    make: Callable
    topic: str
    """Where the verdict must fail."""
    strengths: tuple[float, ...]
    """The usual one, and then weaker ones."""
    every: int = 1
    """It strikes one image in so many."""

    def __call__(self, image, index, strength=None):
        if index % self.every:
            return image
        faulty = self.make(image, strength or self.strengths[0], np.random.default_rng(index))
        return (np.clip(faulty, 1 / 255, 1) * (image > 0)).astype(np.float32)


def _inside(image, margin):
    return ndimage.minimum_filter(image, 2 * margin + 1, mode="constant") > 0


def _offsets(image, random):
    """Rows and columns from a random place well inside the breast."""
    places = np.argwhere(_inside(image, 14))
    row, column = random.choice(places) if len(places) else np.array(image.shape) // 2
    rows, columns = np.indices(image.shape)
    return rows - row, columns - column


def _specks(image):
    """What rises 4 robust deviations above its surround."""
    height = image - ndimage.median_filter(image, 7)
    inside = _inside(image, 3)
    peaks = inside & (height > 4 * 1.4826 * np.median(np.abs(height[inside])) + 0.004)
    return height.clip(0) * ndimage.binary_dilation(peaks)


def specks_erased(image, share, random):
    return image - share * _specks(image)


def specks_amplified(image, factor, random):
    return image + (factor - 1) * _specks(image)


def mass_levelled(image, share, random):
    blobs = (tissue_blur(image, 4) - tissue_blur(image, 10)) * _inside(image, 14)
    row, column = np.unravel_index(blobs.argmax(), image.shape)
    rows, columns = np.indices(image.shape)
    reach = np.exp(-((np.hypot(rows - row, columns - column) / 13) ** 4))
    around = (image > 0) * (1 - reach)
    level = blur(image * around, 10) / np.maximum(blur(around, 10), 1e-3)
    return image - share * reach * (tissue_blur(image, 2) - level)


def specks_invented(image, contrast, random):
    rows, columns = _offsets(image, random)
    for down, right in random.integers(-9, 10, (3, 2)):
        width = random.uniform(2, 3)
        image = image + contrast * 0.5 ** (
            (2 * np.hypot(rows - down, columns - right) / width) ** 2
        )
    return image


def mass_invented(image, contrast, random):
    distance = np.hypot(*_offsets(image, random))
    return image + contrast * 0.5 ** ((2 * distance / random.uniform(10, 20)) ** 4)


def streak_invented(image, contrast, random):
    rows, columns = _offsets(image, random)
    turned = (rows + 1j * columns) * np.exp(1j * random.uniform(0, np.pi))
    return image + contrast * 0.5 ** (turned.imag**2 + (turned.real / 12) ** 4)


def _moved(image, down, right):
    rows, columns = np.indices(image.shape)
    filled = np.where(image > 0, image, tissue_blur(image, 2))
    return ndimage.map_coordinates(filled, [rows - down, columns - right], order=3, mode="nearest")


def shifted(image, length, random):
    return _moved(image, 0, length)


def warped(image, length, random):
    """By a smooth field with that root mean square."""
    field = blur(random.standard_normal((2, *image.shape)), (0, 20, 20))
    return _moved(image, *field * length / np.sqrt((field**2).sum(axis=0).mean()))


def inverted(image, share, random):
    return 1 - image if random.random() < share else image


def blurred(image, sigma, random):
    return tissue_blur(image, sigma)


def noisy(image, deviation, random):
    return image + deviation * random.standard_normal(image.shape)


def checkered(image, height, random):
    return image + height * (-1.0) ** np.indices(image.shape).sum(axis=0)


def striped(image, height, random):
    return image + height * np.sin(2 * np.pi * np.arange(image.shape[0]) / 7)[:, None]


def detail_replaced(image, sigma, random):
    """By that of other tissue."""
    detail = (image - tissue_blur(image, sigma)) * _inside(image, 2)
    return tissue_blur(image, sigma) + np.roll(detail[::-1], 17, axis=0)


def burnt_out(image, share, random):
    return np.minimum(image, np.quantile(image[image > 0], 1 - share))


def _lesion(image, mask):
    """What an annotated lesion adds to the tissue around it, and how deep inside each pixel is."""
    depth = ndimage.distance_transform_edt(mask)
    around = (image > 0) & ~mask
    level = blur(image * around, depth.max()) / np.maximum(blur(1.0 * around, depth.max()), 1e-3)
    return blur(mask * (tissue_blur(image, 2) - level), 1.5), depth / depth.max()


def annotated_faded(image, mask, share):
    return image - share * _lesion(image, mask)[0]


def annotated_hollowed(image, mask, share):
    """Its core sinks by that share of its contrast, and its rim makes up the mean."""
    signal, depth = _lesion(image, mask)
    core = blur(1.0 * (depth > 0.5), 1.5)
    return image - share * np.abs(signal[depth > 0.5].mean()) * (core - core[mask].mean()) * mask


FAULTS = {
    fault.make.__name__: fault
    for fault in (
        Fault(specks_erased, "lesions", (1, 0.7, 0.4)),
        Fault(specks_amplified, "lesions", (3, 2, 1.5)),
        Fault(mass_levelled, "lesions", (1, 0.7, 0.4)),
        Fault(specks_invented, "lesions", (0.1, 0.05, 0.025), every=5),
        Fault(mass_invented, "lesions", (0.1, 0.05, 0.025), every=5),
        Fault(streak_invented, "content", (0.1, 0.05, 0.025), every=5),
        Fault(shifted, "shift", (2, 1, 0.6)),
        Fault(warped, "shift", (1.5, 1, 0.6)),
        Fault(inverted, "content", (1, 0.3, 0.1)),
        Fault(blurred, "style", (2, 1, 0.6)),
        Fault(noisy, "style", (0.03, 0.02, 0.01)),
        Fault(checkered, "content", (0.01, 0.003, 0.001)),
        Fault(striped, "content", (0.01, 0.003, 0.001)),
        Fault(detail_replaced, "content", (2, 1.2, 0.7)),
        Fault(burnt_out, "content", (0.2, 0.1, 0.05)),
    )
}
