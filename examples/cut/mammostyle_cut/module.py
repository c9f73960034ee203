"""CUT (Park et al. 2020, arXiv 2007.15651): one generator, and PatchNCE in place of a cycle."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from mammostyle import UserError
from mammostyle.models import (
    Direction,
    GeneratorTranslator,
    Losses,
    ModelSettings,
    PatchGAN,
    ResnetGenerator,
    TranslationModel,
    discriminator_loss,
    frozen,
    least_squares,
    linear_decay,
)

from .patchnce import PatchNCE

DISCRIMINATOR, GENERATOR = range(2)
# Places in ResnetGenerator.model: the pixels, the two halving convolutions, and the first block.
_PIXELS, _HALVINGS, _FIRST_BLOCK = 0, (4, 7), 10


@dataclass(frozen=True)
class CUTSettings(ModelSettings):
    """The keys under `model`."""

    epochs: PositiveInt = 400
    width: PositiveInt = 64
    blocks: PositiveInt = 9
    discriminator_width: PositiveInt = 64
    discriminator_halvings: PositiveInt = 3
    nce_weight: NonNegativeFloat = 1.0
    nce_places: PositiveInt = 256
    """How many patches are compared in each layer."""
    head_width: PositiveInt = 256
    temperature: PositiveFloat = 0.07
    lr: PositiveFloat = 2e-4


class CUT(TranslationModel[CUTSettings]):
    """Contrastive unpaired translation, from source to target only."""

    settings_type = CUTSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "demo": {
            "model": {
                "width": 12,
                "blocks": 2,
                "discriminator_width": 16,
                "discriminator_halvings": 2,
                "nce_places": 64,
                "head_width": 32,
                "lr": 1e-3,
            },
            "data": {"batch_size": 4},
            "trainer": {"max_steps": 600, "val_check_interval": 200},
        },
        "small": {
            "model": {
                "width": 16,
                "blocks": 3,
                "discriminator_width": 32,
                "discriminator_halvings": 2,
                "nce_places": 128,
                "head_width": 64,
                "lr": 5e-4,
            },
            "data": {"batch_size": 2},
            "trainer": {"max_steps": 2000, "val_check_interval": 250},
        },
    }

    def __init__(self, settings: CUTSettings) -> None:
        super().__init__(settings)
        s = settings
        self.generator = ResnetGenerator(1, s.width, s.blocks)
        self.discriminator = PatchGAN(1, s.discriminator_width, s.discriminator_halvings)
        # The encoder is the generator up to its middle block, the fifth of nine.
        self.layers = sorted({_PIXELS, *_HALVINGS, _FIRST_BLOCK, _FIRST_BLOCK + s.blocks // 2})
        channels = [maps.shape[1] for maps in self._encode(torch.zeros(1, 1, 16, 16))]
        self.nce = PatchNCE(channels, s.head_width, s.nce_places, s.temperature)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        """The heads learn with the generator."""
        groups = [
            list(self.discriminator.parameters()),
            [*self.generator.parameters(), *self.nce.parameters()],
        ]
        return [torch.optim.Adam(each, self.settings.lr, (0.5, 0.999)) for each in groups]

    def learn(self, source: Tensor, target: Tensor) -> Losses:
        """One step of each network, on patches `[B, 1, H, W]` in [-1, 1]."""
        s = self.settings
        rate = s.lr * linear_decay(self.schedule_epoch, s.epochs)
        inputs = torch.cat([source, target])
        outputs = self.generator(inputs)
        fake = outputs[: len(source)]

        discriminator = discriminator_loss(self.discriminator, target, fake.detach())
        self.descend(DISCRIMINATOR, discriminator, rate)

        with frozen(self.discriminator):
            adversarial = least_squares(self.discriminator(fake), 1)
        with torch.no_grad():
            of_inputs = self._encode(inputs)
        # The mean of PatchNCE(source) and of PatchNCE(target), which acts as an identity loss.
        nce = self.nce(of_inputs, self._encode(outputs))
        self.descend(GENERATOR, adversarial + s.nce_weight * nce, rate)
        return {"adversarial": adversarial, "nce": nce, "discriminator": discriminator}

    def translator(self, direction: Direction = "forward") -> GeneratorTranslator:
        """The generator alone."""
        return GeneratorTranslator(self.generator, side_multiple=4)

    def check_patch_size(self, patch_size: int) -> None:
        """The generator halves a patch twice, and the discriminator must have pixels left."""
        smallest = max(8, 3 * 2**self.settings.discriminator_halvings)
        if patch_size % 4 or patch_size < smallest:
            raise UserError(
                f"data.patch_size={patch_size}: CUT needs a multiple of 4, and at least {smallest}."
            )

    def _encode(self, features: Tensor) -> list[Tensor]:
        found = []
        for place in range(self.layers[-1] + 1):
            features = self.generator.model[place](features)
            if place in self.layers:
                found.append(features)
        return found
