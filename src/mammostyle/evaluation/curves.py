"""The tone curve of a translation, and the power spectra of source, translation and target."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammostyle.evaluation.batches import Batches
from mammostyle.evaluation.fidelity.examiner import Examiner, standard_zoom
from mammostyle.evaluation.fidelity.tiles import reduce, reduce_mask
from mammostyle.evaluation.results import Curves
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Translator, identity

_TILE = 64
_LEAST_TILE = 16
_SAMPLED_PIXELS = 2**22
_FEWEST_IMAGES, _MOST_IMAGES = 6, 96
_TONES = 32
_LEAST_POWER = 1e-12


def tone_curve(wholes: Iterable[NDArray[np.float32]]) -> Curves:
    """The translation's 5th, 50th and 95th percentile at each of the source's grey levels.

    Each of `wholes` is a source, its translation, and a layer that is negative outside tissue.
    """
    pairs = [each[:2, each[2] >= 0] for each in wholes]
    source, output = np.concatenate(pairs, axis=1) if pairs else np.empty((2, 0))
    if len(source) < _TONES:
        return {}
    bands = np.array_split(source.argsort(), _TONES)
    low, median, high = np.transpose([np.percentile(output[band], [5, 50, 95]) for band in bands])
    levels = [float(np.median(source[band])) for band in bands]
    return {"source": levels, "low": low.tolist(), "median": median.tolist(), "high": high.tolist()}


def spectra(
    translator: Translator,
    source: ImageSet,
    target: ImageSet | None,
    examiner: Examiner,
    batches: Batches,
) -> Curves:
    """Radial power in squares of tissue, at the scale on which the verdict compares looks."""
    arms = {"source": (identity, source), "translation": (translator, source)}
    if target:
        arms["target"] = (identity, target)
    side = min(_TILE, *(min(shape) for _, images in arms.values() for shape in images.shapes))
    if side < _LEAST_TILE:
        return {}
    curves = {}
    for name, (each, images) in arms.items():
        tiles = []
        for index in _sample(images.shapes):
            seeds = range(index, index + 1)
            before = batches.read(images, seeds)
            zoom = standard_zoom(images.records[index], by_spacing=examiner.by_spacing)
            zoom = 1 if examiner.preprocessing else max(1, min(zoom, min(before.shape[2:]) / side))
            pixels = reduce(each(before, seeds=seeds)[0, 0].float().cpu(), zoom)
            tissue = reduce_mask(examiner.tissue(before)[0], zoom)
            tiles.append(_squares(pixels, side)[_squares(tissue, side).flatten(1).all(dim=1)])
        if len(squares := torch.cat(tiles)):
            curves[name] = radial_power(squares)
    return {"frequency": [k / side for k in range(1, side // 2 + 1)], **curves} if curves else {}


def radial_power(squares: Tensor) -> list[float]:
    """For `[N, S, S]`: the power at 1 to S/2 cycles a side. White noise gives its variance."""
    side = squares.shape[-1]
    window = torch.outer(*[torch.hann_window(side, dtype=torch.float64)] * 2)
    centred = squares - (squares * window).sum((1, 2), keepdim=True) / window.sum()
    power = torch.fft.fft2(centred * window).abs().square().mean(dim=0) / window.square().sum()
    cycles = torch.fft.fftfreq(side, 1 / side)
    rings = torch.hypot(cycles[:, None], cycles).round()
    return [max(float(power[rings == k].mean()), _LEAST_POWER) for k in range(1, side // 2 + 1)]


def _sample(shapes: Sequence[tuple[int, int]]) -> list[int]:
    count = np.clip(_SAMPLED_PIXELS // np.prod(shapes[0]), _FEWEST_IMAGES, _MOST_IMAGES)
    return sorted({round(each) for each in np.linspace(0, len(shapes) - 1, count).tolist()})


def _squares(image: Tensor, side: int) -> Tensor:
    return image.unfold(0, side, side).unfold(1, side, side).flatten(0, 1)
