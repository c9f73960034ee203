"""What is left of a translation once the change of scanner is accounted for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from scipy import special
from torch import Tensor
from torch.nn import functional

from mammostyle.evaluation.fidelity.rule import Rule
from mammostyle.evaluation.fidelity.tiles import Tiles, blur

SIGMAS = (0.7, 1, 1.4, 2, 4, 8, 16)
_BANDS = ((0.7, 2), (1.4, 4), (2, 8), (4, 16))
_USUAL_LEEWAY, _LEEWAY, _PEAK_LEEWAY = 0.15, 0.35, 0.25
"""The shares by which ordinary detail may differ, and a structure or a peak that both show."""
_MISFITS, _FAINT = 1.25, 0.003
"""Busy tissue earns no more leeway than so many times the rule's misfit, or than what is faint."""
_LEAST_NOISE = 1e-3  # About what rounding to 8 bits adds.
_COARSEST_GRAIN = 0.5  # Its amplitude from 2 to 4 px, over that below 1.4 px.
_LEAST_AREA, _LEAST_COVER = 0.15, 0.6
_TONE_BANDS = 4
_BLOCK = 32
_EDGE_PX, _RESOLVED = 1.4, 0.75
_SUSPECT, _NEIGHBOURHOOD, _NEAR = 3.5, 80, 24
_OUTSTANDING = {"speck": ((1, 4), 4.0), "mass": ((4, 16), 2.5)}


@dataclass(frozen=True, eq=False)
class Remainder:
    """Measures of each tile's output against its rule's prediction. All are `[N]`."""

    rule: Rule

    @property
    def tiles(self) -> Tiles:
        """Those that the rule was fitted to."""
        return self.rule.tiles

    @cached_property
    def predicted(self) -> dict[float, Tensor]:
        """The prediction, blurred by each sigma. 0 is as it is."""
        return self._levels(self.rule.predicted.clamp(0, 1) * self.tiles.tissue)

    @cached_property
    def left(self) -> dict[float, Tensor]:
        """The output less the prediction, likewise."""
        return self._levels(self.tiles.output - self.predicted[0])

    @cached_property
    def source(self) -> dict[float, Tensor]:
        """The source, likewise."""
        return self._levels(self.tiles.source)

    def _levels(self, images: Tensor) -> dict[float, Tensor]:
        return {0: images} | {sigma: self.tiles.smooth(images, sigma) for sigma in SIGMAS}

    def structure(self) -> dict[str, Tensor]:
        """The largest unexplained structure and its place, and the largest that is bright.

        The unit is what grain and a scanner's own unevenness would give, so that about 4 is chance.
        """
        anything, bright = self._excess()
        worst, places = anything.flatten(1).max(dim=1)
        for index in (worst > _SUSPECT).nonzero()[:, 0].tolist():
            place = divmod(int(places[index]), anything.shape[2])
            self._look_again(index, place, (anything[index], bright[index]))
        largest, places = anything.flatten(1).max(dim=1)
        width = anything.shape[2]
        return {
            "unexplained_structure": largest,
            "unexplained_spot": bright.amax((1, 2)),
            "place": torch.stack([places // width, places % width], dim=1),
        }

    def _look_again(self, index: int, place: Sequence[int], maps: Sequence[Tensor]) -> None:
        """Lower one tile's `maps` near `place` to what a rule for that neighbourhood leaves.

        It does without the image's tone curve, which local processing can make wrong there.
        """
        around, near = [], []
        for at, length in zip(place, maps[0].shape, strict=True):
            start = max(0, min(at - _NEIGHBOURHOOD // 2, length - _NEIGHBOURHOOD))
            around.append(slice(start, start + _NEIGHBOURHOOD))
            near.append(slice(max(0, at - start - _NEAR), at - start + _NEAR + 1))
        source, output, tissue = (
            each[index][*around][None].contiguous()
            for each in (self.tiles.source, self.tiles.output, self.tiles.tissue)
        )
        second = Remainder(Rule.fit(Tiles(source, source, output, tissue)))._excess()
        for first, (other,) in zip(maps, second, strict=True):
            first[*around][*near].clamp_(max=other[*near])

    def _excess(self) -> tuple[Tensor, Tensor]:
        tiles, grain = self.tiles, self._grain_profile()
        anything, bright = torch.zeros_like(grain), torch.zeros_like(grain)
        for fine, coarse in _BANDS:
            left = self.left[fine] - self.left[coarse]
            expected = self.predicted[fine] - self.predicted[coarse]
            shown = expected + left
            width = max(fine, _EDGE_PX)
            shared = torch.minimum(
                *(blur(each.square(), width) for each in (expected, shown))
            ).sqrt()
            # No filter knows what lay beyond the skin or the tile.
            cover = tiles.cover(2 * width)
            rim = 1 + 10 * (1 - cover) + fine * self._skin
            usual, misfit = tiles.spread(expected), tiles.spread(left / grain)
            leeway = torch.minimum(_USUAL_LEEWAY * usual, (_MISFITS * misfit).clamp_min(_FAINT))
            both = torch.minimum(expected.abs(), shown.abs()) * (expected * shown > 0)
            leeway = leeway + torch.maximum(_LEEWAY * (shared - usual), _PEAK_LEEWAY * both)
            allowed = rim * (misfit * grain + leeway + _LEAST_NOISE * width**0.5)
            if fine < _EDGE_PX:  # A sharper scanner resolves detail that a blurred source lacks.
                allowed *= 1 + (misfit / (_RESOLVED * usual + _LEAST_NOISE)).square()
            excess = tiles.tissue * (cover > _LEAST_COVER) * left.abs() / allowed
            anything = torch.maximum(anything, excess)
            is_bright = torch.maximum(shown, expected) > left.abs() / 2
            bright = torch.maximum(bright, excess * is_bright)
        return anything, bright

    def _grain_profile(self) -> Tensor:
        """`[N, H, W]`, about 1: the grain's strength, taken to depend on brightness alone."""
        tiles, tone = self.tiles, self.predicted[2]
        fine = self.left[0] - self.left[2]
        tones, order = tiles.sample(tone).sort(dim=1)
        count = order.shape[1] // _TONE_BANDS * _TONE_BANDS
        sizes = tiles.sample(fine).abs().gather(1, order)[:, :count]
        sizes = sizes.unflatten(1, (_TONE_BANDS, -1)).median(dim=2).values + _LEAST_NOISE
        sizes = (sizes / sizes.mean(dim=1, keepdim=True))[..., None, None]
        centres = tones[:, :count].unflatten(1, (_TONE_BANDS, -1)).mean(dim=2)[..., None, None]
        profile: Tensor = sizes[:, 0].expand_as(tone).clone()
        for band in range(1, _TONE_BANDS):
            way = (tone - centres[:, band - 1]) / (centres[:, band] - centres[:, band - 1] + 1e-6)
            profile += way.clamp(0, 1) * (sizes[:, band] - sizes[:, band - 1])
        return profile

    def outstanding(self) -> dict[str, Tensor]:
        """The gain of the source's own specks and masses; NaN where a tile has none.

        `gain` is against the prediction, and `visibility` is the prediction against the source.
        """
        found = {}
        for kind, ((fine, coarse), height) in _OUTSTANDING.items():
            source, expected, left = (
                each[fine] - each[coarse] for each in (self.source, self.predicted, self.left)
            )
            least = height * self.tiles.spread(source) + 5 * _LEAST_NOISE
            chosen = (source > least) & (self.tiles.cover(2 * fine) > 0.95)
            before, due, off = ((each * chosen).sum((1, 2)) for each in (source, expected, left))
            found[f"{kind}_gain"] = torch.where(due > 0.1 * before, 1 + off / due, math.nan)
            found[f"{kind}_visibility"] = due / before
        return found

    def polarity(self) -> Tensor:
        """The correlation of source and output in tissue's own detail: negative if inverted."""
        before = self.source[2] - self.source[8]
        after = self.predicted[2] - self.predicted[8] + self.left[2] - self.left[8]
        correlation = functional.cosine_similarity(self._inner(before), self._inner(after))
        return torch.where(
            self.tiles.spread(before).flatten() > _LEAST_NOISE, correlation, math.nan
        )

    def detail_kept(self) -> Tensor:
        """The share of the output's detail, from 1 to 2 px, that comes from the source."""
        expected, left = (
            self._inner(each[1] - each[2]).square().sum(1) for each in (self.predicted, self.left)
        )
        return expected / (expected + left)

    def invented_texture(self) -> Tensor:
        """Texture of 2 to 4 px that neither a local gain nor grain explains, over the tissue's own.

        Grain is finer than that, so the finest remainder tells how much of this it can account for.
        """
        tiles = self.tiles
        inner = (tiles.cover(2.8) > 0.95) & (self._skin < 0.2)
        count = inner.sum((1, 2))

        def energy(images: Tensor) -> Tensor:
            return (images * inner).square().sum((1, 2)) / count

        expected, source = (each[2] - each[4] for each in (self.predicted, self.source))
        shown = expected + self.left[2] - self.left[4]
        left = torch.minimum(
            *(
                energy(shown - known * blur(shown * known, 6) / (blur(known.square(), 6) + 1e-9))
                for known in (expected, source)
            )
        )
        excess = (left - _COARSEST_GRAIN**2 * energy(self.left[0] - self.left[1.4])).clamp_min(0)
        share = excess.sqrt() / (energy(expected).sqrt() + _LEAST_NOISE)
        return torch.where(count > _LEAST_AREA * math.prod(inner.shape[1:]), share, math.nan)

    @cached_property
    def _skin(self) -> Tensor:
        """Up to ½ near the skin, where scanners lift the thin rim of the breast."""
        return blur(1 - self.tiles.tissue, 16)

    def _inner(self, images: Tensor) -> Tensor:
        return (images * (self.tiles.cover(2) > 0.95)).flatten(1)

    def displacement(self, shifts: Tensor) -> Tensor:
        """The median length in pixels by which blocks moved (Lucas and Kanade, 1981).

        `shifts`, `[N, 2]`, have been undone already. What chance could give is taken off.
        """
        tiles, moved = self.tiles, self.rule.moved
        moved = tiles.smooth(moved, 1) - tiles.smooth(moved, 4)
        inner = tiles.cover(2) > 0.95
        left = (self.left[1] - self.left[4] + moved) * inner
        down, across = (
            each * inner
            for each in torch.gradient(self.predicted[1] - self.predicted[4] - moved, dim=(1, 2))
        )
        products = [down * down, down * across, across * across, down * left, across * left]
        stack = torch.stack([*products, left * left, inner.float()], dim=1)
        block = [min(_BLOCK, length) for length in left.shape[1:]]
        dd, da, aa, dl, al, ll, share = functional.avg_pool2d(stack, block).flatten(2).unbind(1)
        determinant = dd * aa - da * da
        step = torch.stack([da * al - aa * dl, da * dl - dd * al], dim=2) / determinant[..., None]
        misfit = (ll + step[..., 0] * dl + step[..., 1] * al).clamp_min(0)
        independent = share * math.prod(block) / (4 * math.pi)  # Pixels, after a blur of 1 px.
        error = (misfit * (dd + aa) / determinant / independent).sqrt()
        length = ((step + shifts[:, None]).norm(dim=2) - 2 * error).clamp_min(0)
        return torch.where((share > 0.5) & (error < 0.5), length, math.nan).nanmedian(dim=1).values

    def spectra(self) -> dict[str, Tensor]:
        """The power spectra of the remainder and of the prediction."""
        return {
            "left_power": power(self.tiles, self.left[0] - self.left[4]),
            "power": power(self.tiles, self.predicted[0] - self.predicted[4]),
        }


def power(tiles: Tiles, detail: Tensor) -> Tensor:
    """`[N, H, W // 2 + 1]`: the periodogram of `detail`, faded towards the skin and the rim."""
    down, across = (torch.hann_window(n, device=detail.device) for n in detail.shape[1:])
    window = tiles.tissue * tiles.cover(2.8).square().square() * down[:, None] * across
    spectrum: Tensor = torch.fft.rfft2(detail * window)
    total = window.square().sum((1, 2), keepdim=True).clamp_min(1e-6)
    return (spectrum.real.square() + spectrum.imag.square()) / total


def periodic_peak(spectra: Tensor, beneath: Tensor) -> float:
    """How far the strongest wave in one image's `spectra` stands above neighbouring frequencies.

    1 is the most that chance is likely to give. The spectra of the tissue `beneath` hide a little.
    """
    left = spectra.mean(dim=0)
    usual = left + _USUAL_LEEWAY * beneath.mean(dim=0) + _LEAST_NOISE**2
    usual = torch.fft.fftshift(usual, dim=0).log()
    around = (blur(usual, 4) / blur(torch.ones_like(usual), 4)).exp()
    count = len(spectra)
    # A mean of n periodograms follows a gamma distribution, whose mean logarithm is ψ(n) − ln n.
    chance = special.gammainccinv(count, 1 / left.numel()) / math.exp(special.digamma(count))
    return float((torch.fft.fftshift(left, dim=0) / around).max()) / float(chance)
