"""A progressive GAN (Karras et al. 2018), with the four changes of Korkinof et al. (2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.models.averaging import frozen_copy, update_average
from mammostyle.models.base import Losses, Model, frozen
from mammostyle.models.progan.growth import Growth
from mammostyle.models.progan.losses import gradient_penalty, label_loss
from mammostyle.models.progan.networks import Critic, Generator, blend_reals
from mammostyle.models.progan.synthesiser import Conditions, Synthesiser
from mammostyle.patches.whole import Frame
from mammostyle.settings import Decay

CRITIC, GENERATOR = range(2)
_Side = Annotated[int, Field(ge=2, le=16)]


@dataclass(frozen=True)
class ProGANSettings:
    """The keys under `model` for `model=progan`."""

    base: tuple[_Side, _Side] = (5, 4)
    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=10)] = (
        *(1024, 1024, 1024),
        *(512, 256, 128, 64, 32, 16),
    )
    latent_size: PositiveInt = 512
    stretch: bool = False
    views: tuple[str, ...] = ("CC", "MLO")
    phase_images: PositiveInt = 600_000
    final_images: PositiveInt = 5_000_000
    max_batch_size: PositiveInt = 128
    max_critic_updates: PositiveInt = 5
    penalty_weight: NonNegativeFloat = 10.0
    drift_weight: NonNegativeFloat = 0.001
    label_weight: NonNegativeFloat = 1.0
    lr: PositiveFloat = 0.0015
    betas: tuple[Decay, Decay] = (0.0, 0.99)
    ema_decay: Decay = 0.999

    def __post_init__(self) -> None:
        if len({view.upper() for view in self.views} & set(self.views)) < len(self.views):
            raise UserError(f"model.views={list(self.views)}: name each view once, in capitals.")

    @property
    def frame(self) -> Frame:
        """How images are fitted to the generator's shape."""
        return Frame(self.base, len(self.widths) - 1, self.stretch)

    def growth(self, batch_size: int, ranks: int) -> Growth:
        """The timetable for `ranks` devices, each with `batch_size` images at full size."""
        return Growth(
            self.frame.doublings,
            self.phase_images,
            self.final_images,
            batch_size,
            self.max_batch_size,
            self.max_critic_updates,
            ranks,
        )


def build_synthesiser(s: ProGANSettings) -> Synthesiser:
    """An untrained Synthesiser of this architecture."""
    generator = Generator(s.widths, s.base, s.latent_size, len(s.views) + 1)
    return Synthesiser(generator, Conditions(s.views), s.frame.shape())


class ProGAN(Model[ProGANSettings]):
    """A conditional generator and its WGAN-GP critic, which grow by the timetable `growth`."""

    settings_type = ProGANSettings

    def __init__(self, settings: ProGANSettings, growth: Growth) -> None:
        super().__init__(settings)
        self.growth = growth
        self.synthesiser = build_synthesiser(settings)
        self.generator = self.synthesiser.generator
        self.synthesiser.generator = frozen_copy(self.generator)
        self.critic = Critic(settings.widths, settings.base, len(settings.views) + 1)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(network.parameters(), betas=self.settings.betas, fused=True)
            for network in (self.critic, self.generator)
        ]

    def training_step(self, batch: Sequence[Tensor], batch_idx: int) -> Losses:
        """`batch` holds the images, in [0, 1], and the labels of all the critic's updates."""
        s, now = self.settings, self.growth.at(self.global_step)
        if now.begins_phase:
            # Adam's scales were those of another network.
            for optimiser in self.trainer.optimizers:
                optimiser.state.clear()

        reals = blend_reals(2 * batch[0] - 1, now.depth).split(now.batch_size)
        for real, labels in zip(reals, batch[1].split(now.batch_size), strict=True):
            losses = self._critic_losses(real, labels, now.depth)
            total = (
                s.penalty_weight * losses["penalty"]
                + s.drift_weight * losses["drift"]
                + s.label_weight * losses["critic_labels"]
                - losses["wasserstein"]
            )
            self.descend(CRITIC, total, s.lr)

        with frozen(self.critic):
            scores, guesses = self.critic(self._generate(labels, now.depth), now.depth)
        losses |= {"adversarial": -scores.mean(), "labels": label_loss(guesses, labels)}
        self.descend(GENERATOR, losses["adversarial"] + s.label_weight * losses["labels"], s.lr)

        update_average(self.synthesiser.generator, self.generator, s.ema_decay)
        self.synthesiser.depth.fill_(now.depth)
        return {name: loss.detach() for name, loss in losses.items()}

    def _generate(self, labels: Tensor, depth: float) -> Tensor:
        latents = labels.new_empty(len(labels), self.settings.latent_size).normal_()
        fake: Tensor = self.generator(latents, labels, depth)
        return fake

    def _critic_losses(self, real: Tensor, labels: Tensor, depth: float) -> Losses:
        with torch.no_grad():
            fake = self._generate(labels, depth)
        # Two calls, since the minibatch deviation must not mix real images with generated ones.
        real_scores, real_guesses = self.critic(real, depth)
        fake_scores, fake_guesses = self.critic(fake, depth)
        return {
            "wasserstein": real_scores.mean() - fake_scores.mean(),
            "penalty": gradient_penalty(self.critic, real, fake, depth),
            "drift": real_scores.square().mean(),
            "critic_labels": label_loss(real_guesses, labels) + label_loss(fake_guesses, labels),
        }
