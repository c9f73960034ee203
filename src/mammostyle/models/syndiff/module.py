"""SynDiff (Özbey et al. 2023), with the settings of Ahmed et al. (2025) and a remedy of ours.

A pair of CycleGAN generators makes a guide in the other domain for each real image. A denoiser
learns to recover the real image from noise and that guide, and is later guided by real images.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from mammostyle.errors import UserError
from mammostyle.models.averaging import frozen_copy, update_average
from mammostyle.models.base import Losses, ModelSettings, TranslationModel, frozen
from mammostyle.models.cyclegan.networks import PatchGAN, ResnetGenerator
from mammostyle.models.network_translator import GeneratorTranslator, NetworkTranslator
from mammostyle.models.syndiff.blocks import Modulation
from mammostyle.models.syndiff.denoiser import LATENT_SIZE, Denoiser
from mammostyle.models.syndiff.diffusion import STEPS, Diffusion, DiffusionTranslator
from mammostyle.models.syndiff.discriminator import DiffusiveDiscriminator
from mammostyle.models.syndiff.losses import as_fake, as_real
from mammostyle.settings import Decay
from mammostyle.translator import Direction

DISCRIMINATORS, GENERATORS = range(2)
_Width = Annotated[int, Field(gt=0, multiple_of=4)]


@dataclass(frozen=True)
class SynDiffSettings(ModelSettings):
    """The keys under `model` for `model=syndiff`."""

    epochs: PositiveInt = 100
    width: _Width = 64
    multipliers: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1, 1, 2, 2, 4, 4)
    blocks: PositiveInt = 2
    attention_levels: tuple[NonNegativeInt, ...] = (4,)
    embedding_size: _Width = 256
    discriminator_width: PositiveInt = 128
    discriminator_blocks: PositiveInt = 6
    guide_width: PositiveInt = 64
    guide_blocks: PositiveInt = 6
    guide_discriminator_width: PositiveInt = 64
    cycle_weight: NonNegativeFloat = 1000.0
    r1_gamma: NonNegativeFloat = 1.0
    r1_interval: PositiveInt = 10
    lr: PositiveFloat = 1.6e-4
    discriminator_lr: PositiveFloat = 1e-4
    final_lr: NonNegativeFloat = 1e-5
    betas: tuple[Decay, Decay] = (0.5, 0.9)
    ema_decay: Decay = 0.999
    remedy: bool = True
    """Two additions to the published losses, without which most seeds learn to invert."""
    remedy_fade: Annotated[float, Field(gt=0, le=1)] = 0.2

    def __post_init__(self) -> None:
        if any(level >= len(self.multipliers) for level in self.attention_levels):
            raise UserError(
                f"model.attention_levels={list(self.attention_levels)}: model.multipliers gives "
                f"only levels 0 to {len(self.multipliers) - 1}."
            )


def cosine_rate(first: float, final: float, epoch: int, epochs: int) -> float:
    """The learning rate at `epoch`, on half a cosine from `first` to `final`."""
    return final + (first - final) * (1 + math.cos(math.pi * epoch / epochs)) / 2


class Side(nn.Module):
    """The four networks for one domain's images, and the denoiser's average."""

    def __init__(self, s: SynDiffSettings) -> None:
        super().__init__()
        self.denoiser = Denoiser(
            s.width, s.multipliers, s.blocks, s.attention_levels, s.embedding_size
        )
        self.discriminator = DiffusiveDiscriminator(
            s.discriminator_width, s.discriminator_blocks, s.embedding_size
        )
        self.generator = ResnetGenerator(1, s.guide_width, s.guide_blocks)
        self.patchgan = PatchGAN(1, s.guide_discriminator_width)
        self.average = frozen_copy(self.denoiser)


@dataclass(frozen=True)
class _Denoising:
    step: Tensor
    real: Tensor
    """x_t, from the forward process."""
    noisier: Tensor
    """x_{t+1}."""
    clean: Tensor
    """The denoiser's estimate of x_0."""
    fake: Tensor
    """x_t, from that estimate."""


class SynDiff(TranslationModel[SynDiffSettings]):
    """A denoiser, a guide generator and their two discriminators, for each domain."""

    settings_type = SynDiffSettings
    directions = ("forward", "backward")

    def __init__(self, settings: SynDiffSettings) -> None:
        super().__init__(settings)
        self.source = Side(settings)
        self.target = Side(settings)
        self.diffusion = Diffusion()
        self.remedy_advice = (
            "Try another seed." if settings.remedy else "model.remedy=true counters both faults."
        )

    def _discriminators(self) -> nn.ModuleList:
        sides = (self.source, self.target)
        return nn.ModuleList(n for side in sides for n in (side.discriminator, side.patchgan))

    def _generators(self) -> nn.ModuleList:
        sides = (self.source, self.target)
        return nn.ModuleList(n for side in sides for n in (side.denoiser, side.generator))

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        # Adam treats each weight alone, so these two equal the reference's eight.
        return [
            torch.optim.Adam(networks.parameters(), betas=self.settings.betas, fused=True)
            for networks in (self._discriminators(), self._generators())
        ]

    def compilable(self) -> list[nn.Module]:
        # Not the diffusive discriminators: R1 differentiates twice, which compiled code cannot.
        return [n for side in (self.source, self.target) for n in (side.generator, side.patchgan)]

    def compile_networks(self, *, graphs: bool) -> None:
        super().compile_networks(graphs=graphs)
        # A whole denoiser would take many minutes, and most of what can be fused is here.
        # A graph of so few kernels would save less than it costs to copy its input.
        for layer in self._generators().modules():
            if isinstance(layer, Modulation):
                layer.compile(dynamic=True)

    def learn(self, source: Tensor, target: Tensor) -> Losses:
        s, step, epoch = self.settings, self.global_step, self.schedule_epoch
        # The generators change only at the end of the step, so one guide serves every loss.
        fake_source, fake_target = self.source.generator(target), self.target.generator(source)
        # A domain's guide is the other's fake.
        domains = [
            (self.source, source, fake_source, fake_target, step),
            (self.target, target, fake_target, fake_source, step),
        ]
        d_losses = _summed([self._discriminator_losses(*domain) for domain in domains])
        total = torch.stack(list(d_losses.values())).sum()
        self.descend(
            DISCRIMINATORS, total, cosine_rate(s.discriminator_lr, s.final_lr, epoch, s.epochs)
        )

        with frozen(self._discriminators()):
            g_losses = _summed([self._generator_losses(*domain) for domain in domains])
        content = g_losses["cycle"] + g_losses["reconstruction"] + g_losses.get("anchor", 0)
        total = g_losses["adversarial"] + g_losses["guide_adversarial"] + s.cycle_weight * content
        self.descend(GENERATORS, total, cosine_rate(s.lr, s.final_lr, epoch, s.epochs))

        # The average starts from the weights after the first step.
        for side in (self.source, self.target):
            update_average(side.average, side.denoiser, s.ema_decay if step else 0.0)
        return d_losses | g_losses

    def _denoise(self, side: Side, real: Tensor, guide: Tensor) -> _Denoising:
        step = torch.randint(STEPS, (len(real),), device=real.device)
        cleaner, noisier = self.diffusion.noisy_pair(real, step)
        clean = side.denoiser(
            noisier, guide, step, real.new_empty(len(real), LATENT_SIZE).normal_()
        )
        fake = self.diffusion.step_back(clean, noisier, step, torch.randn_like(real))
        return _Denoising(step, cleaner, noisier, clean, fake)

    def _discriminator_losses(
        self, side: Side, real: Tensor, fake: Tensor, guide: Tensor, step: int
    ) -> Losses:
        penalised = step % self.settings.r1_interval == 0
        with torch.no_grad():
            d = self._denoise(side, real, guide)
        logits = side.discriminator(d.real.requires_grad_(penalised), d.step, d.noisier)
        of_real, of_fake = side.patchgan(torch.cat([real, fake.detach()])).chunk(2)
        losses = {
            "discriminator": as_real(logits)
            + as_fake(side.discriminator(d.fake, d.step, d.noisier)),
            "patchgan": as_real(of_real) + as_fake(of_fake),
        }
        if penalised:
            # (γ / 2) ‖∂D/∂x_t‖². As in the reference, it is not multiplied by the interval.
            (slope,) = torch.autograd.grad(logits.sum(), d.real, create_graph=True)
            losses["r1"] = self.settings.r1_gamma / 2 * slope.square().sum(dim=(1, 2, 3)).mean()
        return losses

    def _generator_losses(
        self, side: Side, real: Tensor, fake: Tensor, guide: Tensor, step: int
    ) -> Losses:
        s = self.settings
        # The guide is not detached, so the denoiser's losses train the generator too.
        d = self._denoise(side, real, guide)
        losses = {
            "adversarial": as_real(side.discriminator(d.fake, d.step, d.noisier)),
            "guide_adversarial": as_real(side.patchgan(fake)),
            "cycle": l1_loss(_cycle_back(side, guide, s.remedy and step % 2 == 1), real),
            "reconstruction": l1_loss(d.clean, real),
        }
        if s.remedy:
            # Two inversions close the cycle as well as none. An early pull towards the input
            # settles which of the two is learned, and is gone before it can hold back the style.
            anchoring = max(0.0, 1 - step / (s.remedy_fade * self.total_steps))
            losses["anchor"] = anchoring * l1_loss(guide, real)
        return losses

    def translator(self, direction: Direction = "forward") -> DiffusionTranslator:
        return DiffusionTranslator((self.target if direction == "forward" else self.source).average)

    def watched(self, direction: Direction) -> dict[str, NetworkTranslator]:
        guide = (self.target if direction == "forward" else self.source).generator
        return super().watched(direction) | {f"{direction}_guide": GeneratorTranslator(guide)}

    def check_patch_size(self, patch_size: int) -> None:
        multiple = max(4, self.source.denoiser.side_multiple)
        if patch_size % multiple or patch_size < 24:
            raise UserError(
                f"data.patch_size={patch_size}: this SynDiff needs a multiple of {multiple}, "
                "and at least 24."
            )


def _cycle_back(side: Side, guide: Tensor, turned: bool) -> Tensor:
    # Opposite shifts cancel in a plain cycle, but add up across a half turn.
    turn = (2, 3) if turned else ()
    cycled: Tensor = side.generator(guide.flip(turn)).flip(turn)
    return cycled


def _summed(domains: list[Losses]) -> Losses:
    one, other = domains
    return {name: one[name] + other[name] for name in one}
