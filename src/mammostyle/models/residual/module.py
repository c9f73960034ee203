"""The residual translator: what the physical fit leaves of the target's style, within bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils import clip_grad_norm_

from mammostyle.errors import UserError
from mammostyle.metrics.ssim import unchecked_ssim
from mammostyle.models.averaging import frozen_copy, update_average
from mammostyle.models.base import Losses, ModelSettings, TranslationModel
from mammostyle.models.histogram import HistogramMatching
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.models.noise import noise_at
from mammostyle.models.physical.module import fit_to_patches
from mammostyle.models.physical.translator import PhysicalTranslator
from mammostyle.models.residual.bands import BANDS, band_amplitudes
from mammostyle.models.residual.losses import (
    band_features,
    changed_contrast,
    style_distance,
    unexplained,
)
from mammostyle.models.residual.networks import RADIUS, TONES, ResidualGenerator
from mammostyle.models.residual.spots import draw_spots
from mammostyle.networks.encoders import Encoder
from mammostyle.networks.encoders.resnet import ResNet
from mammostyle.patches.store import Patches
from mammostyle.settings import Fraction
from mammostyle.translator import Direction, Origins

# Of the bounds, against a style distance that starts near 0.3.
_CONTENT_WEIGHT = 2.5
_LESION_WEIGHT = 1.25
_UNEXPLAINED_WEIGHT = 1.0
# Bands answer a change more steeply than a ResNet does, and would push through the bounds.
_BAND_WEIGHT = 0.2
_LONGEST_GRADIENT = 1.25
_WARM_UP_STEPS = 20
_SAMPLE_PIXELS = 2**22
_LEAST_SIDE = 32


@dataclass(frozen=True)
class ResidualSettings(ModelSettings):
    """The keys under `model` for `model=residual`."""

    epochs: PositiveInt = 20
    physical: bool = True
    ridges: bool = True
    min_ssim: Fraction = 0.87
    min_retention: Fraction = 0.87
    max_retention: Annotated[float, Field(ge=1)] | None = 1.15
    max_unexplained: NonNegativeFloat | None = 0.05
    encoder: Literal["resnet18", "resnet50"] | None = "resnet18"
    width: PositiveInt = 32
    lr: PositiveFloat = 4e-3


class ResidualTranslator(NetworkTranslator):
    """The `physical` change if there is one, then a ResidualGenerator with grain fixed in place."""

    side_multiple = 16  # A side must be longer than the 8 px that are mirrored.
    is_random = True
    reach_px = RADIUS

    def __init__(
        self, generator: ResidualGenerator, physical: PhysicalTranslator | None = None
    ) -> None:
        super().__init__()
        self.physical = physical
        self.generator = generator

    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        if self.physical:
            images = self.physical.translate(images, seeds, origins).clamp(-1, 1)
        places = zip(seeds, [(0, 0)] * len(images) if origins is None else origins, strict=True)
        shape = images.shape[2], images.shape[3]
        noise = torch.stack([noise_at(seed, origin, shape) for seed, origin in places])
        translated: Tensor = self.generator(images, noise.to(images))
        return translated


class Residual(TranslationModel[ResidualSettings]):
    """Matches the target's local features, with no discriminator, while keeping content."""

    settings_type = ResidualSettings
    target_amplitudes: Tensor

    def __init__(self, settings: ResidualSettings) -> None:
        super().__init__(settings)
        self.physical = PhysicalTranslator() if settings.physical else None
        self.generator = ResidualGenerator(
            settings.width, ridges=settings.ridges, eased=settings.physical
        )
        self.average = frozen_copy(self.generator)
        self.register_buffer("target_amplitudes", torch.ones(BANDS, 1, 1))
        # In a list, which keeps a pretrained network out of checkpoints and of DDP.
        self._encoders: list[ResNet] = []

    @property
    def encoder_name(self) -> str | None:
        return self.settings.encoder

    def before_training(self, source: Patches, target: Patches, encoder: Encoder | None) -> None:
        self._encoders = [encoder] if isinstance(encoder, ResNet) else []
        curve = self.generator.tone_curve
        if self.physical:
            try:
                self.physical = fit_to_patches(source, target)
            except UserError as error:
                raise UserError(f"{error}\nmodel.physical=false needs no such fit.") from None
        else:
            # Matching tone batch by batch would also even out fatty and dense patches.
            matching = HistogramMatching.fit(source, target)
            curve.follow(2 * matching(torch.linspace(0, 1, TONES)) - 1)
        self.generator.amplitudes = band_amplitudes(curve(self._started(_sample(source), 0)))
        self.target_amplitudes = band_amplitudes(_sample(target))
        self.average = frozen_copy(self.generator)

    def on_fit_start(self) -> None:
        if self.encoder_name and not self._encoders:
            raise UserError(f"Give {self.encoder_name} to `prepare` before training this model.")
        for encoder in self._encoders:
            encoder.to(self.device).network.to(memory_format=torch.channels_last)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights = self.generator.parameters()
        return torch.optim.Adam(weights, self.settings.lr, (0.5, 0.99), fused=True)

    def _started(self, patches: Tensor, step: int) -> Tensor:
        """What the generator is given."""
        if not self.physical:
            return patches
        seeds = range(step * len(patches), (step + 1) * len(patches))
        return self.physical.translate(patches, seeds, None).clamp(-1, 1).to(patches)

    def learn(self, source: Tensor, target: Tensor) -> Losses:
        settings, step, steps = self.settings, self.global_step, self.total_steps
        source = self._started(source, step)
        # Half of the batch passes a second time, with a spot and with the same noise.
        count, half = len(source), (len(source) + 1) // 2
        noise, spots = torch.randn_like(source), draw_spots(source[:half])
        translated, spotted = self.generator(
            torch.cat([source, source[:half] + spots]), torch.cat([noise, noise[:half]])
        ).split([count, half])

        style = self._style(translated, target)
        # Mirrored, so that SSIM's windows guard the edge as well as the middle.
        toned = self.generator.tone_curve(source)
        padded = (pad((each + 1) / 2, [3] * 4, "reflect") for each in (toned, translated))
        content = (settings.min_ssim - unchecked_ssim(*padded).mean()).relu()
        bounds = settings.min_retention, settings.max_retention
        lesions = changed_contrast(spots, spotted - translated[:half], *bounds).mean()
        losses = {"style": style, "content": content, "lesions": lesions}
        total = style + _CONTENT_WEIGHT * content + _LESION_WEIGHT * lesions
        if (most := settings.max_unexplained) is not None:
            losses["unexplained"] = (unexplained(toned, translated, noise) - most).relu().mean()
            total = total + _UNEXPLAINED_WEIGHT * losses["unexplained"]

        rate = settings.lr * min(1, (step + 1) / _WARM_UP_STEPS, 2 * (1 - step / steps))
        self.descend(0, total, rate)
        # An average over about the last tenth of the steps so far.
        update_average(self.average, self.generator, step / (step + 10))
        return losses

    def on_after_backward(self) -> None:
        # A bound's gradient comes in jolts, on the batches that fall below it.
        clip_grad_norm_(self.generator.parameters(), _LONGEST_GRADIENT)

    def _style(self, *batches: Tensor) -> Tensor:
        if self._encoders:
            return style_distance(*(self._encoders[0].stages((each + 1) / 2) for each in batches))
        features = (band_features(each, self.target_amplitudes) for each in batches)
        return _BAND_WEIGHT * style_distance(*features)

    def translator(self, direction: Direction = "forward") -> ResidualTranslator:
        return ResidualTranslator(self.average, self.physical)

    def check_patch_size(self, patch_size: int) -> None:
        if patch_size < _LEAST_SIDE:
            raise UserError(f"data.patch_size={patch_size}: model=residual needs {_LEAST_SIDE}.")


def _sample(patches: Patches) -> Tensor:
    height, width = patches.shapes[0]
    return 2 * torch.from_numpy(patches.spread(max(1, _SAMPLE_PIXELS // (height * width)))) - 1
