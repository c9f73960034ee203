"""Simulated changes of scanner, none of which adds, removes or moves any anatomy.

Each takes `[H, W]` in [0, 1] with air at 0. Lengths suit pixels of about 0.2 mm.
"""

import io
from itertools import product

import numpy as np
from PIL import Image
from scipy import ndimage, special
from skimage import exposure, transform

blur = ndimage.gaussian_filter


def rescan(image, name, seed=0):
    """`image` as the scanner `name` would show it. `seed` decides the grain; None adds none."""
    tissue, random = image > 0, None if seed is None else np.random.default_rng(seed)
    changed = CHANGES[name](image.astype(np.float32), random)
    return (np.clip(changed, 1 / 255, 1) * tissue).astype(np.float32)


def grain(shape, random, deviation, sigma=0.0):
    if random is None:
        return 0
    noise = blur(random.standard_normal(shape, dtype=np.float32), sigma)
    return deviation * noise / noise.std()


def tissue_blur(image, sigma):
    weight = (image > 0).astype(np.float32)
    return blur(image, sigma) / np.maximum(blur(weight, sigma), 1e-3)


def dark_gamma(image, random):
    return image**1.8


def film(image, random):
    return special.expit(5 * (blur(image, 1) - 0.45)) + grain(image.shape, random, 0.008, 0.6)


def unsharp(image, random):
    return image + 1.2 * (image - blur(image, 1.5))


def multiscale(image, random):
    """Faint detail is raised more than strong detail, at four scales."""
    smooth, detail = image, 0
    for sigma in (1, 2, 4, 8):
        finer, smooth = smooth, tissue_blur(image, sigma)
        band = finer - smooth
        detail += band * (1 + 1.2 / (1 + np.abs(band) / 0.02))
    return 0.1 + 0.75 * smooth + detail


def peripheral(image, random):
    """The thin rim of the breast is lifted."""
    depth = ndimage.distance_transform_edt(image > 0) if (image == 0).any() else np.inf
    return 0.85 * image + 0.25 * np.exp(-depth / 25)


def equalised(image, random):
    return exposure.equalize_hist(image, nbins=4096, mask=image > 0)


def low_dose(image, random):
    return image + np.sqrt(0.2 + image) * grain(image.shape, random, 0.018)


def sharpened_log(image, random):
    """Edges are enhanced between two tone curves."""
    signal = np.log(0.15 + image)
    signal += 0.8 * (signal - blur(signal, 2.5))
    return special.expit(3 * (signal + 0.55)) + grain(image.shape, random, 0.004)


def local_contrast(image, random):
    """Flat regions get up to two and a half times the contrast of busy ones."""
    base = tissue_blur(image, 24)
    busy = np.sqrt(tissue_blur((image - base) ** 2 * (image > 0), 24))
    return 0.15 + 0.6 * base + (image - base) * (1 + 1.5 / (1 + (busy / 0.05) ** 2))


def bright_gamma(image, random):
    return image**0.55


def adaptive(image, random):
    """CLAHE."""
    return exposure.equalize_adapthist(image, kernel_size=96, clip_limit=0.008)


def adaptive_low_dose(image, random):
    return adaptive(low_dose(image, random).clip(0, 1) * (image > 0), random)


def window(image, random):
    return special.expit(8 * (image - 0.55))


def scatter(image, random):
    return 0.1 + 0.55 * image + 0.3 * blur(image, 20) + grain(image.shape, random, 0.005)


def soft_detector(image, random):
    return blur(image, 0.8) ** 1.3 + grain(image.shape, random, 0.006)


def denoised(image, random):
    """An edge-preserving filter, at half strength."""
    # scikit-image's bilateral filter is off centre, and moves the image by over a pixel.
    total = weights = 0
    for down, right in product((-2, -1, 0, 1, 2), repeat=2):
        other = ndimage.shift(image, (down, right), order=0, mode="nearest")
        weight = np.exp(-0.5 * (down**2 + right**2 + ((other - image) / 0.03) ** 2))
        total, weights = total + weight * other, weights + weight
    smooth = total / weights
    return ((image + smooth) / 2) ** 0.8


def coarse_pixels(image, random):
    """A detector with pixels half as wide again, resampled to the old grid."""
    small = transform.rescale(image, 2 / 3, order=3, anti_aliasing=True)
    return transform.resize(small + grain(small.shape, random, 0.004), image.shape, order=3)


def uneven_table(image, random):
    """A look-up table with knees, after the anode's heel effect."""
    heel = np.linspace(1.05, 0.9, image.shape[1], dtype=np.float32)
    return np.interp(heel * image, [0, 0.2, 0.4, 0.55, 0.8, 1.05], [0, 0.3, 0.42, 0.65, 0.8, 1])


def archived(image, random):
    """Sharpened, and stored as an 8-bit JPEG."""
    sharp = (image + 0.6 * (image - blur(image, 3))).clip(0, 1) ** 1.2
    file = io.BytesIO()
    Image.fromarray(np.rint(255 * sharp).astype(np.uint8)).save(file, "jpeg", quality=92)
    return np.asarray(Image.open(file)) / 255


def wide_unsharp(image, random):
    """Thickness is flattened, which leaves more of the range to detail."""
    base = tissue_blur(image, 30)
    return 0.25 + 0.45 * base + 1.4 * (image - base) + grain(image.shape, random, 0.005, 0.5)


def retinex(image, random):
    """Each pixel is divided by its surround, which raises the contrast of dark regions."""
    return 0.75 * image / (0.35 + 0.65 * tissue_blur(image, 14)) + grain(image.shape, random, 0.004)


def solid_state(image, random):
    """A sharper detector with a quarter of the dose."""
    sharp = image + 0.9 * (image - tissue_blur(image, 2.2)) * (image > 0)
    return sharp + grain(image.shape, random, 0.01, 0.4)


def storage_plate(image, random):
    """The laser smears along its scan, and the signal is stored as a logarithm."""
    smeared = blur(image, (0.6, 1.6))
    return np.log1p(4 * smeared) / np.log(5) + grain(image.shape, random, 0.007, 0.5)


def fogged(image, random):
    """Old film: a raised floor, and a low ceiling."""
    return 0.12 + 0.7 * np.sin(np.pi / 2 * image) ** 1.5 + grain(image.shape, random, 0.005, 0.8)


TUNING = (
    *(dark_gamma, film, unsharp, multiscale, peripheral),
    *(equalised, low_dose, sharpened_log, local_contrast, adaptive),
)
"""The verdict's limits were set on these."""
HELD_OUT = (
    *(bright_gamma, retinex, window, scatter, soft_detector),
    *(denoised, coarse_pixels, uneven_table, archived, wide_unsharp),
)
UNSEEN = (solid_state, storage_plate, fogged)
"""The physical translator was designed on all the others."""
CHANGES = {change.__name__: change for change in (*TUNING, *HELD_OUT, adaptive_low_dose, *UNSEEN)}
