"""A few mammograms for the report: each whole, and at its own resolution in three places."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from mammostyle.datasets.record import Record
from mammostyle.evaluation.fidelity.examiner import Examiner, standard_zoom
from mammostyle.evaluation.fidelity.tiles import Pair, reduce
from mammostyle.evaluation.results import Example, Gallery, Shown
from mammostyle.imaging.mask import chest_wall_is_right

VIEWS = 3
_LONG_SIDE = 720
_CROP_PX, _LARGEST_CROP_PX = 340, 512
_LEAST_AIR = 0.05  # A patch has no skin line, and needs no closer look.
_BEYOND_MUSCLE = 0.4  # Of the breast's depth.


@dataclass(frozen=True, eq=False)
class View:
    """One image in its file's grey levels: `layers` is `[2, H, W]`, source and translation, or
    `[1, H, W]` for a real image of the target."""

    record: Record
    layers: Tensor
    tissue: Tensor


@dataclass(frozen=True)
class Framing:
    """Crops of `extent` pixels at the standard scale, so that both sites' show as much tissue."""

    extent: float
    by_spacing: bool
    is_whole: bool

    @classmethod
    def of(cls, source: Record, examiner: Examiner) -> "Framing":
        """The framing in which a crop of `source` fills a third of the page."""
        zoom = standard_zoom(source, by_spacing=examiner.by_spacing)
        extent = float(np.clip(_CROP_PX / max(zoom, 1e-3), 64, 192))
        return cls(extent, examiner.by_spacing, examiner.in_whole or not examiner.preprocessing)

    def pictures(self, view: View) -> list[Shown]:
        """The whole image and its crops, with the chest wall on the left."""
        layers, tissue, is_real = view.layers.float().cpu(), view.tissue, len(view.layers) == 1
        if not tissue.any():
            tissue = torch.ones_like(tissue)
        if self.is_whole and chest_wall_is_right(tissue.numpy()):
            layers, tissue = layers.flip(-1), tissue.flip(-1)
        zoom = max(1, max(tissue.shape) / _LONG_SIDE)
        small, inside = reduce(layers, zoom), reduce(tissue.float(), zoom) > 0.5
        found: dict[Gallery, Tensor] = {"whole": small if is_real else _with_toned(small, inside)}
        if self.is_whole and inside.float().mean() < 1 - _LEAST_AIR:
            side = round(self.extent * standard_zoom(view.record, by_spacing=self.by_spacing))
            side = max(2, min(side, _LARGEST_CROP_PX, *tissue.shape))
            for name, centre in _places(small[0].numpy(), inside.numpy(), round(side / zoom)):
                top, left = np.clip(centre * zoom - side / 2, 0, np.subtract(tissue.shape, side))
                found[name] = layers[:, int(top) : int(top) + side, int(left) : int(left) + side]
        whites = [float(each.numpy().max(where=inside.numpy(), initial=0)) for each in small]
        scores: dict[str, float | None] = dict(zip(("white", "its_white"), whites, strict=False))
        return [
            (Example(name, view.record.file, scores, is_real=is_real), pixels.numpy().copy())
            for name, pixels in found.items()
        ]


def arranged(views: Sequence[Sequence[Shown]], *, stretch: bool) -> list[Shown]:
    """The views' pictures, keeping one crop of each kind on either side.

    With `stretch`, the sources are divided by their brightest tissue, since 12 bits may lie in a
    file of 16. So are the others, but together: a translation that is too dark must look it.
    """
    shown = [each for view in views for each in view]
    sources = [example.scores for example, _ in shown if not example.is_real]
    reals = [example.scores for example, _ in shown if example.is_real]
    ours = max((each["white"] or 0 for each in sources), default=0)
    theirs = max(
        [each["its_white"] or 0 for each in sources] + [each["white"] or 0 for each in reals],
        default=0,
    )
    kept: list[Shown] = []
    for example, pixels in shown:
        kind = (example.gallery, example.is_real)
        rivals = (each for other, each in shown if kind == (other.gallery, other.is_real))
        sign = {"dense": 1, "fat": -1}.get(example.gallery, 0)
        if example.gallery == "whole" or pixels is max(rivals, key=lambda p: sign * p[0].mean()):
            whites = np.full((len(pixels), 1, 1), theirs, np.float32)
            whites[0] = theirs if example.is_real else ours
            scaled = pixels / whites.clip(1e-6) if stretch else pixels
            # 12 bits are more than a page shows, and compress.
            rounded = np.where(pixels == -1, -1, np.rint(scaled.clip(0) * 4096) / 4096)
            kept.append((Example(example.gallery, example.file, {}, is_real=kind[1]), rounded))
    return kept


def counterparts(sources: Sequence[Record], targets: Sequence[Record]) -> list[int]:
    """For each source, the index of another target image: of the same view, if there is one."""
    chosen: list[int] = []
    for source in sources[: len(targets)]:
        people = {targets[index].person or targets[index].file for index in chosen}
        chosen.append(
            min(
                (index for index in range(len(targets)) if index not in chosen),
                key=lambda i: (
                    (targets[i].person or targets[i].file) in people,
                    targets[i].view != source.view,
                ),
            )
        )
    return chosen


def _with_toned(layers: Tensor, tissue: Tensor) -> Tensor:
    """With a third layer: the source under the tone curve alone, and −1 outside the tissue."""
    source, output = layers
    toned = Pair(source, output, tissue).toned(source) if tissue.any() else output
    return torch.stack([source, output, torch.where(tissue, toned, -1)])


def _places(
    image: NDArray[np.float32], tissue: NDArray[np.bool_], side: int
) -> Iterator[tuple[Gallery, NDArray[np.int_]]]:
    """The centres of a bright square, a dark one, and one across the skin, where there is room."""

    def mean(values: NDArray[np.generic], width: float) -> NDArray[np.float32]:
        size = max(1, round(width))
        return np.asarray(ndimage.uniform_filter(values.astype(np.float32), size, mode="constant"))

    cover, brightness = mean(tissue, side), mean(image, side)
    within = mean(np.ones_like(tissue), side) > 0.999
    columns = np.flatnonzero(tissue.any(axis=0))
    if not len(columns):
        return
    deep = np.arange(tissue.shape[1]) > columns[0] + _BEYOND_MUSCLE * np.ptp(columns)
    # The thin rim is dark whatever it holds, and the pectoral muscle is bright.
    inner = mean(tissue, 1.4 * side) > 0.999
    inner = inner if inner.any() else cover > 0.999
    candidates: tuple[tuple[Gallery, NDArray[np.bool_], float], ...] = (
        ("dense", inner & deep if (inner & deep).any() else inner, 0.98),
        ("fat", inner, 0.02),
    )
    for name, where, share in candidates:
        if where.any():
            order = brightness[where].argsort()
            yield name, np.argwhere(where)[order[int(share * len(order))]]
    if len(skin := np.argwhere(within & (np.abs(cover - 0.7) < 0.05))):
        yield "skin", skin[skin[:, 1].argmax()]
