"""The physical translator as a run: measured before the first step, with nothing left to learn."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from mammostyle.models.base import Losses, ModelSettings, TranslationModel
from mammostyle.models.physical.survey import Survey, fit, fit_to_pixels
from mammostyle.models.physical.translator import PhysicalTranslator
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.store import Patches
from mammostyle.translator import Direction


@dataclass(frozen=True)
class PhysicalSettings(ModelSettings):
    """`model=physical` has nothing to tune."""

    epochs: PositiveInt = 1


def fit_to_patches(source: Patches, target: Patches) -> PhysicalTranslator:
    """Measured on the whole images that the patches come from, unless they are equalised."""
    if source.preprocessing.equalise:
        return fit_to_pixels(source, target)
    return fit(*(Survey.of_files(each.records, each.preprocessing) for each in (source, target)))


class Physical(TranslationModel[PhysicalSettings]):
    """Changes tone, sharpness, grain and the rim by what two sites' statistics say."""

    settings_type = PhysicalSettings
    fixed_steps = 1

    def __init__(self, settings: PhysicalSettings) -> None:
        super().__init__(settings)
        self.change = PhysicalTranslator()
        # The Trainer counts, validates and saves by optimiser steps, so it takes one idle step.
        self.idle = nn.Parameter(torch.zeros(()))

    def before_training(self, source: Patches, target: Patches, encoder: Encoder | None) -> None:
        self.change = fit_to_patches(source, target)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([self.idle], lr=0)

    def learn(self, source: Tensor, target: Tensor) -> Losses:
        self.descend(0, self.idle.square())
        return {"idle": self.idle}

    def translator(self, direction: Direction = "forward") -> PhysicalTranslator:
        return self.change
