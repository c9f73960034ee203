"""How images look, in a few traits that neither a blur nor an overshoot can imitate."""

from itertools import pairwise

import torch
from torch import Tensor

from mammostyle.evaluation.fidelity.remainder import periodic_peak, power
from mammostyle.evaluation.fidelity.tiles import LEAST_TISSUE, Tiles, reduce, reduce_mask, tiled

TRAITS = ("grain", "fine_detail", "coarse_detail", "contrast", "brightness")
_SIGMAS = (0.7, 1.4, 2.8, 8)
_LEAST = 3e-4  # What rounding to 8 bits leaves in an octave.


def appearance(images: Tensor, tissue: Tensor, zoom: float) -> list[dict[str, float]]:
    """The traits of each of `[B, H, W]` images, once reduced by `zoom`, and its `own_peak`.

    `contrast` is the log amplitude of the tissue's coarse structure, and the first three are those
    of finer octaves relative to it. `brightness` is the mean. An image without tissue has NaN.
    """
    pixels, masks = tiled(reduce(images, zoom)), tiled(reduce_mask(tissue, zoom)).float()
    shares = masks.mean((2, 3))
    used = shares >= LEAST_TISSUE
    if not used.any():
        return [dict.fromkeys((*TRAITS, "own_peak"), float("nan"))] * len(images)
    tiles = Tiles(pixels[used], pixels[used], pixels[used], masks[used])
    levels = [tiles.source, *(tiles.smooth(tiles.source, sigma) for sigma in _SIGMAS)]
    *octaves, contrast = (
        (tiles.spread(finer - coarser).flatten() + _LEAST).log()
        for finer, coarser in pairwise(levels)
    )
    values = torch.zeros(*used.shape, len(TRAITS), device=images.device)
    brightness = tiles.sample(tiles.source).mean(dim=1)
    values[used] = torch.stack([*(each - contrast for each in octaves), contrast, brightness], 1)
    weights = (shares * used)[..., None]
    means = ((values * weights).sum(dim=1) / weights.sum(dim=1)).tolist()
    spectra = power(tiles, levels[0] - levels[3]).split(used.sum(dim=1).tolist())
    peaks = [periodic_peak(each, 0 * each) if len(each) else float("nan") for each in spectra]
    return [
        dict(zip(TRAITS, mean, strict=True), own_peak=peak)
        for mean, peak in zip(means, peaks, strict=True)
    ]
