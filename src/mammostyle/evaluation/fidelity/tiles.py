"""An image and its translation, cut into tiles that are checked in batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

LONGEST_SIDE = 160
OVERLAP = 24  # A tile's rim is judged leniently, so its neighbour must cover it.
LEAST_TISSUE = 0.1
_SAMPLE = 2048
_KNOTS, _TOP_KNOTS = 128, 32
_PLAINLY, _FLATTEST = 0.2, 0.25
_UNTONED_PX, _UNTONED_SHARE = 400, 0.005
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Tiles:
    """Pieces of images before and after translation. Pixels are `[N, H, W]` in [0, 1].

    Attributes:
        toned: The source under the one rising curve that gives its image the output's tones.
        tissue: 1 where the source shows the breast, and 0 elsewhere.
    """

    source: Tensor
    toned: Tensor
    output: Tensor
    tissue: Tensor

    @classmethod
    def join(cls, parts: Sequence["Tiles"]) -> "Tiles":
        """Tiles of one shape, as one batch."""
        return cls(*(torch.cat([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: slice | Tensor) -> "Tiles":
        return Tiles(*(getattr(self, f.name)[index] for f in fields(self)))

    def to(self, device: torch.device) -> "Tiles":
        """On `device`."""
        return Tiles(*(getattr(self, f.name).to(device) for f in fields(self)))

    def smooth(self, images: Tensor, sigma: float) -> Tensor:
        """A Gaussian mean over tissue alone, so that neither air nor labels bleed in."""
        return blur(images * self.tissue, sigma) / self.cover(sigma).clamp_min(1e-3)

    def cover(self, sigma: float) -> Tensor:
        """The share of tissue around each pixel: 1 inside, and ½ at the skin or the tile's rim."""
        if sigma not in self._covers:
            self._covers[sigma] = blur(self.tissue, sigma)
        return self._covers[sigma]

    def sample(self, images: Tensor) -> Tensor:
        """`[N, K]`: the same evenly spread pixels of tissue, whatever the images."""
        return images.flatten(1).gather(1, self._places)

    def spread(self, images: Tensor) -> Tensor:
        """`[N, 1, 1]`: the deviation about 0 in tissue, which a few outliers do not move."""
        return 1.4826 * self.sample(images).abs().median(dim=1).values[:, None, None]

    @cached_property
    def _covers(self) -> dict[float, Tensor]:
        return {}

    @cached_property
    def _places(self) -> Tensor:
        counts = self.tissue.flatten(1).cumsum(1)
        steps = torch.arange(min(_SAMPLE, counts.shape[1]), device=counts.device)
        # Unevenly, since a regular grid could fall in step with a periodic pattern.
        shares = (steps + (steps * _GOLDEN) % 1) / len(steps)
        places = torch.searchsorted(counts, shares * counts[:, -1:], right=True)
        return places.clamp_max(counts.shape[1] - 1)


@dataclass(frozen=True, eq=False)
class Pair:
    """One image before and after translation, as `[H, W]` in [0, 1], and the mask of its breast."""

    source: Tensor
    output: Tensor
    tissue: Tensor

    def reduced(self, zoom: float) -> "Pair":
        """With pixels `zoom` times as wide."""
        source, output = reduce(self.source, zoom), reduce(self.output, zoom)
        return Pair(source, output, reduce_mask(self.tissue, zoom))

    def toned(self, images: Tensor) -> Tensor:
        """`images` under the curve that matches the source's quantiles to the output's."""
        before, after = self._curve
        right = torch.searchsorted(before, images.contiguous()).clamp(1, len(before) - 1)
        slopes = after.diff() / before.diff().clamp_min(1e-9)
        return after[right - 1] + slopes[right - 1] * (images - before[right - 1])

    def tiles(self, most: int | None = None) -> Tiles:
        """Tiles over all the tissue, or `most` of them, from its darkest to its brightest."""
        shape, starts = zip(*map(_spans, self.source.shape), strict=True)
        corners = torch.cartesian_prod(*starts)
        shares = self._cut(self.tissue, corners, shape).float().mean((1, 2))
        corners = corners[shares >= LEAST_TISSUE]
        if most and len(corners) > most:
            order = self._cut(self.source, corners, shape).mean((1, 2)).argsort()
            corners = corners[order[torch.linspace(0, len(order) - 1, most).long()]]
        return self.at(corners, shape)

    def at(self, corners: Tensor, shape: Sequence[int], curve: "Pair | None" = None) -> Tiles:
        """The tiles of `shape` that start at `corners`, under its own or another's `curve`."""
        source, output, tissue = (
            self._cut(each, corners, shape) for each in (self.source, self.output, self.tissue)
        )
        return Tiles(source, (curve or self).toned(source), output, tissue.float())

    @staticmethod
    def _cut(image: Tensor, corners: Tensor, shape: Sequence[int]) -> Tensor:
        return image.unfold(0, shape[0], 1).unfold(1, shape[1], 1)[corners[:, 0], corners[:, 1]]

    @cached_property
    def _curve(self) -> tuple[Tensor, Tensor]:
        step = 1 + int(math.sqrt(self.tissue.numel()) // 512)
        inside = self.tissue[::step, ::step].numpy()
        tones = [
            np.sort(each[::step, ::step].numpy()[inside]) for each in (self.source, self.output)
        ]
        x, y = _knots(*tones)
        top = self.tissue.numpy() & (self.source.numpy() > x[-2])
        x, y = _bent(x, y, self.source.numpy()[top], self.output.numpy()[top])
        return torch.from_numpy(x).float(), torch.from_numpy(y).float()


_Curve = tuple[NDArray[np.float64], NDArray[np.float64]]


def _knots(before: NDArray[np.float32], after: NDArray[np.float32]) -> _Curve:
    """A curve through sorted tones. Its top is straight, or it could explain a lesion away."""
    count, identity = len(before), np.array([0.0, 1.0])
    end = count - min(max(_UNTONED_PX, int(_UNTONED_SHARE * count)), count // 8)
    if count < 2 or before[0] == before[end - 1]:
        return identity, identity
    x, y = _means(before, after, np.arange(0, end, max(1, end // _KNOTS)), end)
    if len(x) < 2:
        return identity, identity
    last = -max(2, len(x) // 16)
    slope = (y[-1] - y[last]) / (x[-1] - x[last])
    return np.r_[x, x[-1] + 1], np.r_[y, y[-1] + slope]


def _bent(
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    before: NDArray[np.float32],
    after: NDArray[np.float32],
) -> _Curve:
    """With a free top, if the brightest pixels plainly went through one rising look-up table."""
    count = len(before)
    if count < _TOP_KNOTS:
        return x, y
    starts = count - np.geomspace(count, 1, _TOP_KNOTS).round().astype(int)
    top_x, top_y = _means(np.sort(before), np.sort(after), starts, count)
    slope = y[-1] - y[-2]
    bent = np.r_[x[:-1], top_x, top_x[-1] + 1], np.r_[y[:-1], top_y, top_y[-1] + slope]
    misfit, straight = (np.abs(after - np.interp(before, *each)).mean() for each in (bent, (x, y)))
    # A top that has gone flat hides what lay there, which is a fault even in a table.
    rises = top_y[-1] - y[-2] > _FLATTEST * slope * (top_x[-1] - x[-2])
    return bent if rises and misfit < _PLAINLY * straight else (x, y)


def _means(
    before: NDArray[np.float32], after: NDArray[np.float32], starts: NDArray[np.int_], end: int
) -> _Curve:
    """Of sorted tones, in runs from `starts`. Equal tones of `before` stay in one run."""
    edges = np.unique(np.r_[before.searchsorted(before[starts]), end])
    x, y = (np.add.reduceat(each[:end], edges[:-1], dtype=float) for each in (before, after))
    return x / np.diff(edges), y / np.diff(edges)


def _spans(length: int) -> tuple[int, Tensor]:
    """The side and the starts of the fewest equal tiles that cover `length`."""
    count = max(1, math.ceil((length - OVERLAP) / (LONGEST_SIDE - OVERLAP)))
    side = math.ceil((length + (count - 1) * OVERLAP) / count)
    return side, torch.linspace(0, length - side, count).round().long()


def tiled(images: Tensor) -> Tensor:
    """All the tiles of `[B, H, W]` images, as `[B, N, h, w]`."""
    (height, width), starts = zip(*map(_spans, images.shape[1:]), strict=True)
    rows, columns = torch.cartesian_prod(*starts).T
    return images.unfold(1, height, 1).unfold(2, width, 1)[:, rows, columns]


def reduce_mask(mask: Tensor, zoom: float) -> Tensor:
    """The reduced pixels that show nothing from outside the mask."""
    return reduce(mask.float(), zoom) > 0.999


def eroded(mask: Tensor, margin: int) -> Tensor:
    """`[H, W]` without the pixels near its outline. The image's own edge is no outline."""
    return torch.from_numpy(ndimage.minimum_filter(mask.numpy(), 2 * margin + 1, mode="nearest"))


def reduce(image: Tensor, zoom: float) -> Tensor:
    """`[..., H, W]` with pixels `zoom` times as wide."""
    shape = [max(1, round(length / zoom)) for length in image.shape[-2:]]
    if shape == list(image.shape[-2:]):
        return image
    flat = image.reshape(-1, 1, *image.shape[-2:])
    small = functional.interpolate(flat, shape, mode="bilinear", antialias=True)
    return small.reshape(*image.shape[:-2], *shape)


def blur(images: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of `[..., H, W]` tiles, with zeros around them."""
    down, across = (_gaussian(length, sigma, images.device) for length in images.shape[-2:])
    return down @ (images @ across)


@cache
def _gaussian(length: int, sigma: float, device: torch.device) -> Tensor:
    def bell(offsets: Tensor) -> Tensor:  # Cut off, since denormal numbers are slow.
        return torch.exp(-0.5 * (offsets / sigma) ** 2) * (offsets.abs() <= 4 * sigma)

    steps = torch.arange(length, dtype=torch.float32)
    reach = math.ceil(4 * sigma)
    return (bell(steps[:, None] - steps) / bell(torch.arange(-reach, reach + 1.0)).sum()).to(device)


def aligned(tiles: Tiles, reach: int = 5) -> tuple[Tiles, Tensor]:
    """With each output moved back by whole pixels, and those shifts as `[N, 2]`."""
    before, after = (
        (tiles.smooth(each, 1) - tiles.smooth(each, 3)) * (tiles.cover(2) > 0.97)
        for each in (tiles.toned, tiles.output)
    )
    spectrum = torch.fft.rfft2(before).conj() * torch.fft.rfft2(after)
    offsets = torch.arange(-reach, reach + 1, device=before.device)
    near = torch.fft.irfft2(spectrum, before.shape[1:])[:, offsets][:, :, offsets]
    near /= (before.norm(dim=(1, 2)) * after.norm(dim=(1, 2))).clamp_min(1e-12)[:, None, None]
    peak, place = near.flatten(1).max(dim=1)
    believed = (peak > 0.5) & (peak > 1.05 * near[:, reach, reach].abs())
    shifts = torch.cartesian_prod(offsets, offsets)[place] * believed[:, None]
    if not shifts.any():
        return tiles, shifts
    output, tissue = tiles.output.clone(), tiles.tissue.clone()
    for index in believed.nonzero()[:, 0].tolist():
        down, right = shifts[index].tolist()
        output[index] = output[index].roll((-down, -right), (0, 1))
        # Whatever was rolled around the tile, or came from the air, has no partner.
        padded = functional.pad(tissue[index], [reach] * 4).roll((-down, -right), (0, 1))
        tissue[index] *= padded[reach:-reach, reach:-reach]
    return replace(tiles, output=output, tissue=tissue), shifts
