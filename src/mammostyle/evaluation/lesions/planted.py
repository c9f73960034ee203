"""How much of a planted lesion's contrast comes through translation."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from mammostyle.evaluation.arrays import LONGEST_SHIFT_PX, Pixels, Window, pixels_of, single_pairs
from mammostyle.evaluation.lesions.planting import PlantedLesion, Planting
from mammostyle.metrics.shift import estimate_shift
from mammostyle.threads import side_by_side

CHECK = "the lesion probe"
SURROUND_PX = LONGEST_SHIFT_PX + 3


def retention(
    planting: Planting, images: Tensor, translated: Tensor, translated_planted: Tensor
) -> Tensor:
    """The float64 share [B] of each planted contrast that survives; NaN where none was planted.

    `translated` and `translated_planted` are the translations of `images` and `planting.images`,
    made with the same seeds so that their grain cancels. All are [B, 1, H, W] in [0, 1].
    """
    inputs = single_pairs(images, planting.images, CHECK)
    outputs = single_pairs(translated, translated_planted, CHECK)

    def kept(index: int) -> float:
        if (lesion := planting.lesions[index]) is None:
            return math.nan
        shift = estimate_shift(inputs[index][1], outputs[index][1])[0].nan_to_num().numpy()
        clean, planted, output, planted_output = (
            pixels_of(each)[surroundings(lesion)] for each in (*inputs[index], *outputs[index])
        )
        return share(planted - clean, planted_output - output, output, shift)

    return torch.tensor(side_by_side(kept, range(len(images))), dtype=torch.float64)


def surroundings(lesion: PlantedLesion, corner: Sequence[int] = (0, 0)) -> Window:
    """The pixels on which a lesion is measured, in a crop that starts at `corner`."""
    reach = lesion.reach_px + max(SURROUND_PX, lesion.reach_px // 2)
    row, column = lesion.row - corner[0], lesion.column - corner[1]
    return np.s_[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]


def share(signal: Pixels, response: Pixels, output: Pixels, shift: NDArray[np.float64]) -> float:
    """r in the least-squares fit  response = r · signal + a + b · output.

    A translator that normalises answers a lesion by changing the offset a and the gain b of
    everything around it. The signal is tried where it was planted and where the image has moved,
    since a shift is hard to estimate on a poor translation. A free search would find some of an
    erased lesion in any noise.
    """
    templates = [signal]
    if 0 < np.abs(shift).max() < LONGEST_SHIFT_PX + 0.5:
        templates.append(ndimage.shift(signal, shift, order=5, mode="grid-constant"))
    nuisance = np.stack([np.ones(output.size), output.ravel()], axis=1)
    fits = []
    for template in (each.ravel().astype(np.float64) for each in templates):
        weights = template - nuisance @ np.linalg.lstsq(nuisance, template, rcond=1e-6)[0]
        found, planted = (weights * response.ravel()).sum(), (weights * template).sum()
        fits.append((found**2 / planted, found / planted))
    return float(max(fits)[1])
