"""How much of a real, annotated lesion's contrast comes through translation."""

import math

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.evaluation.arrays import Mask, overlap, pixels_of, single_pairs, tissue_of
from mammostyle.metrics.checked import Checked

LEAST_RING_PX = 3
# Dividing by a contrast below either of these would give mostly noise.
LEAST_CONTRAST = 0.02
LEAST_CONTRAST_TO_CLUTTER = 0.5


def annotated_retention(source: Tensor, translated: Tensor, masks: Tensor) -> Tensor:
    """Each lesion's contrast against the tissue around it, after over before, as float64 [B].

    Images are [B, 1, H, W] in [0, 1]; `masks` is boolean, [B, 1, H, W] or [B, H, W]. A lesion
    that does not stand out in the source gets NaN.
    """
    pairs = single_pairs(source, translated, "the check of annotated lesions")
    if masks.shape not in (source.shape, source[:, 0].shape):
        raise UserError(
            f"The masks have shape {list(masks.shape)} and the images {list(source.shape)}. "
            "Give one mask for each image, of its size."
        )
    lesions = masks.reshape(source[:, 0].shape).bool().cpu().numpy()
    shares = [_share(x, y, lesion) for (x, y), lesion in zip(pairs, lesions, strict=True)]
    return torch.tensor(shares, dtype=torch.float64)


def _share(x: Checked, y: Checked, lesion: Mask) -> float:
    _, here, there = overlap(x, y)
    source, translated = pixels_of(x), pixels_of(y)
    tissue = tissue_of(source)[here]
    lesion = lesion[here] & tissue
    ring = _ring(lesion) & tissue
    if not (lesion.any() and ring.any()):
        return math.nan
    before, after = (
        image[lesion].mean(dtype=np.float64) - image[ring].mean(dtype=np.float64)
        for image in (source[here], translated[there])
    )
    if abs(before) < max(LEAST_CONTRAST, LEAST_CONTRAST_TO_CLUTTER * source[here][ring].std()):
        return math.nan
    return float(after / before)


def _ring(lesion: Mask) -> Mask:
    """A band around the lesion, half as wide as the radius of a disc of its area."""
    width = max(LEAST_RING_PX, math.sqrt(lesion.sum() / math.pi) / 2)
    return np.asarray((ndimage.distance_transform_edt(~lesion) <= width) & ~lesion)
