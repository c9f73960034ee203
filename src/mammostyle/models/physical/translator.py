"""Applying a fitted change: to a whole breast at its own resolution, or to prepared patches."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from mammostyle.digest import derive_seed
from mammostyle.imaging.geometry import extent, resize
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.models.physical import filtering
from mammostyle.models.physical.breast import CELL_MM, LEAST_COVER, Breast, Pixels
from mammostyle.models.physical.change import KNOTS, Change
from mammostyle.models.physical.profile import DEPTHS_MM, Profile, bit_depth_factor, rim_tones
from mammostyle.models.physical.sampling import FREQUENCIES, Values
from mammostyle.translator import Origins

_RIM_BLUR_MM = 1.5  # A kink in what follows the depth would show as a line along the skin.
_SHARPENS = 1.5
_FAINT = 0.25  # Of a typical breast's median tone.
_DARKEST = 0.7  # Detail takes at most this share of a tone, or dark fat would get black holes.


class PhysicalTranslator(NetworkTranslator):
    """A `Change`, held in buffers. It starts as no change.

    `restyle` takes a whole breast. Called as a Translator, it takes prepared patches, whose depth
    below the skin is unknown, so it leaves out what is done to the rim.

    Attributes:
        has_grain: Set it to False for the change without its random part.
        patch_levels: `[2, 2]`, the grey levels that are 0 and 1 in patches: given, and returned.
    """

    is_random = True
    white: Tensor
    tones: Tensor
    lift: Tensor
    fade: Tensor
    gains: Tensor
    grain: Tensor
    exposure: Tensor
    background: Tensor
    patch_levels: Tensor
    patch_spacing_mm: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.has_grain = True
        for name, value in {
            "white": torch.tensor(1.0),
            "tones": torch.linspace(0, 1, KNOTS),
            "lift": torch.zeros(len(DEPTHS_MM)),
            "fade": torch.ones(len(DEPTHS_MM)),
            "gains": torch.ones(len(FREQUENCIES)),
            "grain": torch.zeros(len(FREQUENCIES)),
            "exposure": torch.tensor(0.5),
            "background": torch.tensor(0.0),
            "patch_levels": torch.tensor([[0.0, 1.0], [0.0, 1.0]]),
            "patch_spacing_mm": torch.tensor(0.1),
        }.items():
            self.register_buffer(name, value)

    @classmethod
    def between(cls, source: Profile, target: Profile) -> "PhysicalTranslator":
        """From the site of `source` to that of `target`."""
        translator = cls()
        translator._assign(**vars(Change.between(source, target)))
        translator._assign(exposure=source.exposure, background=target.background)
        return translator

    def for_patches(
        self, given: IntensityRange, returned: IntensityRange, spacing_mm: float
    ) -> "PhysicalTranslator":
        """A copy for patches of this spacing, which are normalised by these ranges."""
        copy = deepcopy(self)
        levels = [[each.low, each.high] for each in (given, returned)]
        copy._assign(patch_levels=levels, patch_spacing_mm=spacing_mm)
        return copy

    def returns(self, levels: IntensityRange) -> None:
        """From now on, normalise translated patches by these grey levels."""
        self.patch_levels[1] = self.patch_levels.new_tensor([levels.low, levels.high])

    def _assign(self, **values: object) -> None:
        for name, value in values.items():
            self.get_buffer(name).copy_(torch.from_numpy(np.array(value)))

    @torch.no_grad()
    def restyle(self, breast: Breast, seed: int = 0) -> Pixels:
        """`[H, W]` in the target's grey levels, on its background."""
        box, device = extent(breast.mask), self.tones.device
        cells = breast.cover > min(LEAST_COVER, breast.cover.max() / 2)
        factor = bit_depth_factor(float(np.median(breast.tones[cells])), float(self.exposure))

        def image(pixels: NDArray[Any]) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(pixels[box]))[None, None].to(device)

        def smoothed(by_cell: NDArray[Any]) -> Pixels:
            blur = _RIM_BLUR_MM / CELL_MM
            return np.asarray(ndimage.gaussian_filter(by_cell, blur, output=np.float32))

        def spread(by_cell: NDArray[Any]) -> Tensor:
            return image(resize(by_cell, (breast.pixels.shape[0], breast.pixels.shape[1])))

        def by_depth(values: Values, outside: float) -> Pixels:
            return smoothed(np.interp(breast.depth_mm, [-1, *DEPTHS_MM], [outside, *values]))

        lift = self._lift(rim_tones(factor * breast.tones[cells], breast.depth_mm[cells]))
        fade = self.fade.cpu().numpy()
        toned = self._toned(factor * image(breast.pixels))
        detail = self._detail(toned, image(breast.mask), breast.spacing_mm, [(seed, (0, 0))])
        cover = smoothed(breast.cover)
        if self.gains.max() > _SHARPENS:
            local = smoothed(factor * breast.tones * breast.cover) / np.maximum(cover, 1e-6)
            detail.mul_(spread(self._exposed(local)))
        # The lift starts from nothing, or the mask's ragged outline would show.
        toned.add_(spread(by_depth(lift, 0) * np.clip(3 * cover - 1.5, 0, 1)))
        changed = self._eased(toned, detail)
        changed.sub_(self.background).mul_(spread(by_depth(fade, fade[0] ** 2)))
        changed.add_(self.background)
        result = np.full(breast.pixels.shape, float(self.background), np.float32)
        np.copyto(result[box], changed[0, 0].cpu().numpy(), where=breast.mask[box])
        return result

    def _exposed(self, tones: NDArray[Any]) -> Pixels:
        """The share of the detail that tissue of these mean `tones` gets.

        A film's faint edge holds little but noise, which sharpening would turn into specks.
        """
        above_air = self._toned(torch.from_numpy(tones).to(self.tones)) - self.background
        faint = _FAINT * (self._toned(self.exposure) - self.background).clamp(min=1e-6)
        return np.asarray((above_air / faint).clamp(0, 1).square().cpu())

    def _lift(self, own: Values) -> Values:
        """For one breast's `rim_tones`: `lift`, but never above the tissue beneath, as a halo."""
        if not (known := np.isfinite(own)).any():
            return np.zeros_like(own)
        own = np.interp(DEPTHS_MM, DEPTHS_MM[known], own[known])
        toned = self._toned(torch.from_numpy(own).to(self.tones)).cpu().numpy()
        lifted = np.minimum.accumulate((toned + self.lift.cpu().numpy())[::-1])[::-1]
        return np.asarray(np.maximum(lifted - toned, 0))

    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        (low, high), (new_low, new_high) = self.patch_levels
        pixels, masks = low + (high - low) * (images + 1) / 2, filtering.tissue_in(images > -1)
        places = list(zip(seeds, origins or [(0, 0)] * len(images), strict=True))
        with torch.autocast(images.device.type, enabled=False):
            toned = self._toned(pixels.float())
            detail = self._detail(toned, masks, float(self.patch_spacing_mm), places)
            changed = self._eased(toned, detail)
        return torch.where(masks, 2 * (changed - new_low) / (new_high - new_low) - 1, -1)

    def _toned(self, pixels: Tensor) -> Tensor:
        places = pixels * ((KNOTS - 1) / self.white)
        return filtering.follow(self.tones, places)

    def _detail(
        self,
        pixels: Tensor,
        masks: Tensor,
        spacing_mm: float,
        places: Sequence[tuple[int, tuple[int, int]]],
    ) -> Tensor:
        """What the filter and the grain add, given each image's seed and origin."""
        height, width = pixels.shape[2:]
        shape = filtering.padded_shape(pixels.shape, spacing_mm)
        bands = filtering.band_places(shape, spacing_mm, pixels.device)
        spectrum = torch.fft.rfft2(filtering.periodic(filtering.filled(pixels, masks), shape))
        torch.view_as_real(spectrum).mul_(filtering.response(self.gains - 1, bands)[..., None])
        if self.has_grain and self.grain.any():
            # White noise of unit density has this deviation at each frequency.
            deviation = math.sqrt(shape[0] * shape[1]) / spacing_mm
            grain = filtering.response(deviation * self.grain, bands)
            for each, (seed, (row, column)) in zip(spectrum, places, strict=True):
                key = derive_seed(int(seed), "physical", int(row), int(column))
                random = torch.Generator().manual_seed(key % 2**63)
                noise = torch.randn(each.shape, dtype=each.dtype, generator=random).to(each)
                torch.view_as_real(each).addcmul_(torch.view_as_real(noise), grain[..., None])
            del grain, noise
        del bands
        detail: Tensor = torch.fft.irfft2(spectrum, shape)[..., :height, :width]
        return detail

    def _eased(self, toned: Tensor, detail: Tensor) -> Tensor:
        """Their sum, eased into white and into the background, so that no speck is cut off flat."""
        toned = toned.clamp_(0, 1)
        room = (1 - toned).where(detail > 0, (toned - self.background).mul_(_DARKEST))
        # d / ⁴√(1 + (d / room)⁴), in place, since a mammogram's worth of memory is slow to come by.
        fourth = room.clamp_(min=1e-4).reciprocal_().mul_(detail).square_().square_()
        return toned.addcmul_(detail, fourth.add_(1).rsqrt_().sqrt_())
