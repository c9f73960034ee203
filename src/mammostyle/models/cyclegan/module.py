"""CycleGAN (Zhu et al. 2017), on one channel, with the official implementation's defaults."""

from dataclasses import dataclass
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from mammostyle.errors import UserError
from mammostyle.models.base import Losses, ModelSettings, TranslationModel, frozen
from mammostyle.models.cyclegan.image_pool import ImagePool, gather_pools
from mammostyle.models.cyclegan.losses import discriminator_loss, least_squares
from mammostyle.models.cyclegan.networks import PatchGAN, ResnetGenerator
from mammostyle.models.network_translator import GeneratorTranslator
from mammostyle.settings import Decay
from mammostyle.translator import Direction

GENERATORS, DISCRIMINATORS = range(2)


@dataclass(frozen=True)
class CycleGANSettings(ModelSettings):
    """The keys under `model` for `model=cyclegan`."""

    epochs: PositiveInt = 200
    width: PositiveInt = 64
    blocks: PositiveInt = 9
    discriminator_width: PositiveInt = 64
    discriminator_halvings: PositiveInt = 3
    cycle_weight: NonNegativeFloat = 10.0
    identity_ratio: NonNegativeFloat = 0.5
    pool_size: NonNegativeInt = 50
    lr: PositiveFloat = 2e-4
    betas: tuple[Decay, Decay] = (0.5, 0.999)


def linear_decay(epoch: int, epochs: int) -> float:
    """1 for the first half of the epochs (counted from 0), then falling to just above 0."""
    decaying = epochs // 2
    return 1 - max(0, epoch + 1 - (epochs - decaying)) / (decaying + 1)


class CycleGAN(TranslationModel[CycleGANSettings]):
    """Two generators and two PatchGANs, with adversarial, cycle and identity losses."""

    settings_type = CycleGANSettings
    directions = ("forward", "backward")

    def __init__(self, settings: CycleGANSettings) -> None:
        super().__init__(settings)
        self.to_target = ResnetGenerator(1, settings.width, settings.blocks)
        self.to_source = ResnetGenerator(1, settings.width, settings.blocks)
        shape = (1, settings.discriminator_width, settings.discriminator_halvings)
        self.target_discriminator = PatchGAN(*shape)
        self.source_discriminator = PatchGAN(*shape)
        self.target_pool = ImagePool(settings.pool_size)
        self.source_pool = ImagePool(settings.pool_size)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        def adam(*networks: nn.Module) -> torch.optim.Optimizer:
            weights = nn.ModuleList(networks).parameters()
            return torch.optim.Adam(weights, self.settings.lr, self.settings.betas, fused=True)

        return [
            adam(self.to_target, self.to_source),
            adam(self.target_discriminator, self.source_discriminator),
        ]

    def compilable(self) -> list[nn.Module]:
        return list(self.children())

    def learn(self, source: Tensor, target: Tensor) -> Losses:
        rate = self.settings.lr * linear_decay(self.schedule_epoch, self.settings.epochs)
        # Normalisation is per image, so one call can translate one batch and preserve the other.
        fake_target, same_target = self.to_target(torch.cat([source, target])).chunk(2)
        fake_source, same_source = self.to_source(torch.cat([target, source])).chunk(2)
        with frozen(self.target_discriminator, self.source_discriminator):
            adversarial = least_squares(self.target_discriminator(fake_target), 1)
            adversarial = adversarial + least_squares(self.source_discriminator(fake_source), 1)
        # Eq. 2.
        cycle = l1_loss(self.to_source(fake_target), source)
        cycle = cycle + l1_loss(self.to_target(fake_source), target)
        # Section 5.2.
        identity = l1_loss(same_target, target) + l1_loss(same_source, source)
        content = self.settings.cycle_weight * (cycle + self.settings.identity_ratio * identity)
        self.descend(GENERATORS, adversarial + content, rate)

        discriminators = discriminator_loss(
            self.target_discriminator, target, self.target_pool.exchange(fake_target.detach())
        ) + discriminator_loss(
            self.source_discriminator, source, self.source_pool.exchange(fake_source.detach())
        )
        self.descend(DISCRIMINATORS, discriminators, rate)
        return {
            "adversarial": adversarial,
            "cycle": cycle,
            "identity": identity,
            "discriminators": discriminators,
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if "optimizer_states" in checkpoint:
            checkpoint["pools"] = gather_pools([self.source_pool, self.target_pool])

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if pools := checkpoint.get("pools"):
            self.source_pool.images, self.target_pool.images = pools[self.global_rank]

    def translator(self, direction: Direction = "forward") -> GeneratorTranslator:
        return GeneratorTranslator(self.to_target if direction == "forward" else self.to_source)

    def check_patch_size(self, patch_size: int) -> None:
        # The PatchGAN's last two convolutions each take one pixel from the halved image.
        smallest = max(8, 3 * 2**self.settings.discriminator_halvings)
        if patch_size % 4 or patch_size < smallest:
            raise UserError(
                f"data.patch_size={patch_size}: CycleGAN needs a multiple of 4, and at least "
                f"{smallest} unless model.discriminator_halvings is lowered."
            )
