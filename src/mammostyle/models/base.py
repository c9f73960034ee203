"""What every method shares: manual optimisation, and a schedule that follows from the step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import torch
from lightning.pytorch import LightningModule
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.optim import Optimizer

from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.store import Patches
from mammostyle.translator import Direction

Losses = dict[str, Tensor]
FAULTS = "faults"
"""The key of `TranslationModel.faults` in a checkpoint."""


@dataclass(frozen=True)
class ModelSettings:
    epochs: PositiveInt


AnySettingsT = TypeVar("AnySettingsT")
SettingsT = TypeVar("SettingsT", bound=ModelSettings)


class Model(LightningModule, Generic[AnySettingsT]):
    """A method whose `training_step` steps its own optimisers and returns the losses to log."""

    settings_type: type[AnySettingsT]

    def __init__(self, settings: AnySettingsT) -> None:
        super().__init__()
        self.settings = settings
        self.automatic_optimization = False

    def descend(self, index: int, loss: Tensor, rate: float | Tensor) -> None:
        """Step optimiser `index` down the gradient of `loss`.

        Lightning counts every step taken through its wrapper. Only the last optimiser goes through
        it, so that `global_step` and `max_steps` count batches.
        """
        is_last = index == len(self.trainer.optimizers) - 1
        optimisers = self.optimizers() if is_last else self.optimizers(use_pl_optimizer=False)
        optimiser = cast(
            Optimizer, optimisers[index] if isinstance(optimisers, list) else optimisers
        )
        for group in optimiser.param_groups:
            group["lr"] = rate
        # A plain `loss.backward()` would let DDP ranks drift apart silently.
        self.manual_backward(loss)
        optimiser.step()
        optimiser.zero_grad()
        # Autocast keeps its half-precision copies of weights: stale after this step, and cut off
        # from gradients if they were made under `no_grad`.
        torch.clear_autocast_cache()


class TranslationModel(Model[SettingsT], ABC):
    """A method that learns from batches of unpaired source and target patches."""

    remedy_advice = ""
    """What to tell a user whose translator shifts or inverts."""
    directions: tuple[Direction, ...] = ("forward", "backward")

    def __init__(self, settings: SettingsT) -> None:
        super().__init__(settings)
        self.faults: dict[Direction, list[str]] = {}
        """Any shift or inversion that the latest validation found."""

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[FAULTS] = self.faults

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.faults = checkpoint.get(FAULTS, {})

    @abstractmethod
    def learn(self, source: Tensor, target: Tensor) -> Losses:
        """Take one step on `[B, 1, H, W]` patches in [-1, 1], and return the losses to log."""

    @abstractmethod
    def translator(self, direction: Direction = "forward") -> NetworkTranslator:
        """A view of the current weights that holds only the networks that inference needs."""

    @abstractmethod
    def check_patch_size(self, patch_size: int) -> None:
        """Raise a UserError if the networks cannot train on patches of this size."""

    @property
    def encoder_name(self) -> str | None:
        """The pretrained encoder that training uses, which is then no fair judge of the result."""
        return None

    def prepare(self, source: Patches, target: Patches, encoder: Encoder | None) -> None:
        """Take what is needed from all training patches, and that encoder, before any step."""

    def watched(self, direction: Direction) -> dict[str, NetworkTranslator]:
        """By name, every translator that the model trains in `direction`."""
        return {direction: self.translator(direction)}

    def training_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Losses:
        source, target = batch
        losses = self.learn(2 * source - 1, 2 * target - 1)
        return {name: loss.detach() for name, loss in losses.items()}

    @property
    def schedule_epoch(self) -> int:
        """The epoch of the learning-rate schedule, from 0.

        The schedule is stretched over `trainer.max_steps`, so a short run decays like a long one.
        """
        return self.global_step * self.settings.epochs // self.trainer.max_steps


@contextmanager
def frozen(*networks: nn.Module) -> Iterator[None]:
    """Let gradients pass through `networks` without computing those of their weights."""
    for network in networks:
        network.requires_grad_(False)
    try:
        yield
    finally:
        for network in networks:
            network.requires_grad_(True)
