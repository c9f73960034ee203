"""The trained translator: the one way from a mammogram to its translation."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mammostyle.checkpoints.loading import Checkpoint
from mammostyle.checkpoints.profile import StoredProfile
from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.imaging.header import UnusableImage
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Located, Preprocessing
from mammostyle.inference.alignment import faults_in
from mammostyle.inference.tiling import Tiling, fitted, tiled_change
from mammostyle.models.physical import PhysicalTranslator, Profile
from mammostyle.models.physical.breast import Breast
from mammostyle.models.physical.sampling import TOO_SMALL, Sample
from mammostyle.models.physical.survey import by_length
from mammostyle.models.residual.module import ResidualTranslator
from mammostyle.translator import Origins, Seeds, Translator

log = logging.getLogger(__name__)

Pixels = NDArray[np.float32]
_LEAST_SIDE = 8
_DIVERGED = "holds NaN or infinity, so the model has diverged. Give an earlier checkpoint."


@dataclass(frozen=True, eq=False)
class TrainedTranslator:
    """A network with all that turns its output into an image of the target's kind.

    Called as a Translator, it takes patches that are prepared as in training.

    Attributes:
        preprocessing: How its input was prepared in training, if the file says.
        target_range: The grey levels of the target's images, if the file says.
        faults: What validation found, such as "shifts tissue by 2.00 px"; None if the file
            does not say.
        target, source: If the file is a site's profile: that, and the profile of the images to
            translate. Without a `source`, each image is measured by itself.
    """

    network: Translator
    preprocessing: Preprocessing | None = None
    target_range: IntensityRange | None = None
    faults: Sequence[str] | None = ()
    tiling: Tiling = field(default_factory=Tiling)
    target: Profile | None = None
    source: StoredProfile | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "TrainedTranslator":
        """The checkpoint's translator, with the preprocessing, range and faults that it records."""
        network, card = checkpoint.translator, checkpoint.card
        if card is None:
            return cls(network, faults=None)
        direction = checkpoint.direction
        faults = card.faults.get(direction)
        levels = card.output_ranges.get(direction)
        target = checkpoint.profile.profile if checkpoint.profile else None
        return cls(network, checkpoint.preprocessing, levels, faults, target=target)

    def from_site(self, source: StoredProfile) -> "TrainedTranslator":
        """For a profile: the translator of the site that `source` describes."""
        assert self.target
        network = PhysicalTranslator.between(source.profile, self.target).for_patches(
            source.levels, self.target_range or IntensityRange(), source.spacing_mm
        )
        return replace(self, network=network, source=source)

    def towards(self, target: Profile, levels: IntensityRange) -> "TrainedTranslator":
        """For a profile: the same, but into another style, whose images have these grey levels."""
        other = replace(self, target=target, target_range=levels)
        return other.from_site(self.source) if self.source else other

    def __call__(self, images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
        if self.target and not self.source:
            raise UserError(
                "A profile translates patches only if it knows their site. Give `load_translator` "
                "source=, a folder of that site's mammograms or its profile."
            )
        translated = self.network(images, seeds=seeds, origins=origins)
        if not translated.isfinite().all():
            raise UserError(f"The translation of a patch {_DIVERGED}")
        return translated

    def to(self, device: str | torch.device) -> "TrainedTranslator":
        """Move the network, in place as torch does."""
        if isinstance(self.network, nn.Module):
            self.network.to(device)
        return self

    @property
    def patch_settings(self) -> Preprocessing:
        """`preprocessing`, which anything but a prepared patch needs."""
        if self.preprocessing is None:
            raise UserError(
                "An official file does not say how its images were prepared, so it takes prepared "
                "patches only. `mammostyle translate` takes the `data` keys of its training."
            )
        return self.preprocessing

    @property
    def image_settings(self) -> Preprocessing:
        """For a whole image: tiles need no padding, and a crop would leave tissue out."""
        settings = self.patch_settings
        if settings.equalise:
            raise UserError(
                "This model was trained on equalised patches, which have lost their brightness "
                "and do not join, so it cannot translate a whole image. Train with data=whole."
            )
        return settings if settings.fit == "resize" else replace(settings, fit="none")

    def check_sound(self, override: str) -> None:
        """Refuse a translator with faults. `override` says how the user may insist."""
        if self.faults:
            raise UserError(
                f"This translator {' and '.join(self.faults)}, so its images are wrong, and boxes "
                f"and masks would not fit them. Train it again, or add {override} to use it anyway."
            )

    def check_on(self, image: Located, *, force: bool) -> None:
        """Before an image in memory is translated: make up for what the file does not say."""
        if self.target_range is None:
            log.warning(
                "The checkpoint does not record the target's grey levels, so images span the full "
                "range, on black. `translate` takes target.root=DIR to measure them."
            )
        if not force:
            unknown = self.faults is None
            found = faults_in(self.network, image, self.patch_settings) if unknown else self.faults
            replace(self, faults=found).check_sound("force=True")

    def check_spacing(self, spacing_mm: float | None) -> None:
        """Refuse an image in memory that cannot be brought to the model's scale."""
        settings = self.image_settings
        if settings.spacing_mm and not (spacing_mm or settings.long_side):
            raise UserError(
                f"This model was trained at {settings.spacing_mm:g} mm a pixel. Give the image's "
                "own spacing, as in spacing_mm=0.07."
            )

    def fitted(self, image: Located, seed: int) -> Translator:
        """The network with this image's normalisation statistics, which all its tiles share."""
        if min(image.geometry.shape) < _LEAST_SIDE or not image.mask.any():
            raise UnusableImage(image.name, "no breast found")
        physical, network = _stages(self.network)
        if physical is None:
            return fitted(self.network, image.whole, self.image_settings, seed)
        breast = self._breast(image)
        scale = max(image.geometry.original) / max(image.geometry.resampled)
        levels = image.intensity_range, self.target_range or IntensityRange()
        physical = self._change(physical, breast, image.name)
        physical = physical.for_patches(*levels, scale * breast.spacing_mm)
        if isinstance(network, ResidualTranslator):
            return ResidualTranslator(network.generator, physical)
        return physical

    def translate(self, image: Located, seed: int = 0, strength: float = 1.0) -> Pixels:
        """`[H, W]` at the image's own size and orientation, in the target's range, unclipped.

        `image` is located with `image_settings`. Only a network's change is resampled, so detail
        that is finer than its scale, or that normalisation clipped, comes through.
        """
        translated = self._blended(image, seed, strength)
        if not np.isfinite(translated).all():
            raise UserError(f"{image.name}: its translation {_DIVERGED}")
        return translated

    def _blended(self, image: Located, seed: int, strength: float) -> Pixels:
        ours, theirs = image.intensity_range, self.target_range or IntensityRange()
        physical, network = _stages(self.network)
        if physical is None:
            change = tiled_change(self.fitted(image, seed), image.whole, self.tiling, seed)
            tissue = theirs.restore(ours.normalise(image.as_read) + image.geometry.undo(change))
        else:
            breast = self._breast(image)
            physical = self._change(physical, breast, image.name)
            tissue = physical.restyle(breast, seed)
            if network:
                restyled = self._with_pixels(image, tissue)
                change = tiled_change(network, restyled.whole, self.tiling, seed)
                own = restyled.intensity_range
                tissue = tissue + np.float32(own.high - own.low) * image.geometry.undo(change)
            elif strength == 1:
                return tissue
            theirs = replace(theirs, background=float(physical.background))
        # Flat at any strength, since labels and burned-in names lie in the background.
        background = ours.background + strength * (theirs.background - ours.background)
        blended = image.as_read + np.float32(strength) * (tissue - image.as_read)
        return np.where(image.tissue, blended, np.float32(background))

    def cut(
        self, image: Located, network: Translator, origins: Sequence[Sequence[int]], seed: int
    ) -> Pixels:
        """`[N, P, P]` in [0, 1]: patches of what `translate` gives, as the network sees images.

        `network` is `fitted(image, seed)`. Only the tiles under the patches are translated.
        """
        size = self.patch_settings.patch_size
        windows = [np.s_[row : row + size, column : column + size] for row, column in origins]
        (physical, refiner), levels = _stages(network), self.target_range
        if physical:
            image = self._with_pixels(image, physical.restyle(self._breast(image), seed))
            physical.returns(levels := image.intensity_range)
        if refiner is None:
            translated = image.whole.pixels
        else:
            whole, wanted = image.whole, np.zeros_like(image.mask)
            for window in windows:
                wanted[window] = True
            # The network sees tissue clipped to the percentiles, but a file keeps what lay beyond.
            unclipped = image.geometry.apply(image.intensity_range.normalise(image.as_read))
            change = tiled_change(refiner, whole, self.tiling, seed, wanted)
            translated = unclipped * whole.mask + change
            if levels:  # A file cannot hold what lies beyond white.
                translated = np.minimum(translated, (1 - levels.low) / (levels.high - levels.low))
        patches = np.zeros((len(windows), size, size), np.float32)
        for patch, window in zip(patches, windows, strict=True):
            part = translated[window]  # Smaller where the grid overhangs the image.
            patch[: part.shape[0], : part.shape[1]] = part.clip(0, 1)
        return patches

    def _breast(self, image: Located) -> Breast:
        return Breast.of(image, by_length=by_length(self.patch_settings))

    def _with_pixels(self, image: Located, pixels: Pixels) -> Located:
        """The physical change keeps each breast's own range, so it is measured anew."""
        own = IntensityRange.measure(pixels, image.breast, self.patch_settings.normalise)
        return replace(image, as_read=pixels, intensity_range=own)

    def _change(self, held: PhysicalTranslator, breast: Breast, name: str) -> PhysicalTranslator:
        if self.target is None or self.source:
            return held
        if (sample := Sample.of(breast)) is None:
            raise UnusableImage(name, TOO_SMALL)
        source = Profile.alone(sample, like=self.target)
        return PhysicalTranslator.between(source, self.target).to(held.tones.device)


def _stages(network: Translator) -> tuple[PhysicalTranslator | None, Translator | None]:
    """What changes a whole image at its own resolution, and what then works on tiles."""
    if isinstance(network, PhysicalTranslator):
        return network, None
    if isinstance(network, ResidualTranslator) and network.physical:
        return network.physical, ResidualTranslator(network.generator)
    return None, network


def image_seed(fingerprint: str, variant: int = 1, seed: int = 0) -> int:
    """The seed of one translation of one image; the defaults are `mammostyle translate`'s."""
    return derive_seed(seed, fingerprint, variant)
