"""A method from outside, with the layers that ours do without."""

from dataclasses import dataclass

import torch
from torch import nn

from mammostyle.models import GeneratorTranslator, ModelSettings, TranslationModel


@dataclass(frozen=True)
class OutsideSettings(ModelSettings):
    width: int = 3


class Generator(nn.Sequential):
    def __init__(self, width):
        layers = nn.Conv2d(1, width, 1), nn.BatchNorm2d(width), nn.Dropout(), nn.Conv2d(width, 1, 1)
        super().__init__(*layers)
        self.register_buffer("gain", torch.tensor([0.25]), persistent=False)
        self.offset = torch.tensor([0.1])

    def forward(self, images):
        return self.gain * super().forward(images) + self.offset


class Outside(TranslationModel[OutsideSettings]):
    settings_type = OutsideSettings

    def __init__(self, settings):
        super().__init__(settings)
        self.generator = Generator(settings.width)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)

    def learn(self, source, target):
        loss = (self.generator(source) - source).abs().mean()
        self.descend(0, loss)
        return {"l1": loss}

    def translator(self, direction="forward"):
        return GeneratorTranslator(self.generator)
