"""The base classes of methods: manual optimisation, and a schedule that follows from the step."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, cast

import torch
from lightning.pytorch import LightningModule
from pydantic import PositiveInt
from torch import Tensor, distributed, nn
from torch.optim import Optimizer

from mammostyle.errors import UserError
from mammostyle.models.gradients import average_gradients
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.networks.encoders import Encoder, load_encoder
from mammostyle.patches.datamodule import PatchDataModule
from mammostyle.patches.store import Patches
from mammostyle.translator import Direction

Losses = dict[str, Tensor]
FAULTS = "faults"
"""The key of `TranslationModel.faults` in a checkpoint."""


@dataclass(frozen=True)
class ModelSettings:
    """The keys under `model`. A method subclasses this, and gives every field a default."""

    epochs: PositiveInt = 100


AnySettingsT = TypeVar("AnySettingsT")
SettingsT = TypeVar("SettingsT", bound=ModelSettings)


class Model(LightningModule, Generic[AnySettingsT]):
    """A method whose `training_step` steps its own optimisers and returns the losses to log."""

    settings_type: type[AnySettingsT]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Nested config values by experiment, such as `{"demo": {"model": {"width": 8}}}`.

    `quick` takes `small`'s. Without them, an experiment only limits the steps.
    """

    def __init__(self, settings: AnySettingsT) -> None:
        super().__init__()
        self.settings = settings
        self.automatic_optimization = False

    @property
    def total_steps(self) -> int:
        """How many batches the Trainer will take, whether it was given steps or epochs."""
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < float("inf"):
            raise UserError("The learning rate follows the run's length. Give Trainer max_steps.")
        return int(steps)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # It is 0 under `train`, which logs the losses' means instead.
        if self.trainer.log_every_n_steps:  # type: ignore[attr-defined]
            self.log_dict({f"loss/{name}": loss for name, loss in outputs.items()}, prog_bar=True)

    def descend(self, index: int, loss: Tensor, rate: float | None = None) -> None:
        """Step optimiser `index` down the gradient of `loss` alone, at its own rate or at `rate`.

        Lightning counts every step taken through its wrapper. Only the last optimiser goes through
        it, so that `global_step` and `max_steps` count batches.
        """
        is_last = index == len(self.trainer.optimizers) - 1
        optimisers = self.optimizers() if is_last else self.optimizers(use_pl_optimizer=False)
        optimiser = cast(
            Optimizer, optimisers[index] if isinstance(optimisers, list) else optimisers
        )
        if rate is not None:
            for group in optimiser.param_groups:
                group["lr"] = rate
        optimiser.zero_grad()  # Another optimiser's loss may have reached these weights.
        weights = [each for group in optimiser.param_groups for each in group["params"]]
        # A plain `loss.backward()` would let the ranks drift apart silently.
        self.manual_backward(loss, weights=weights)
        optimiser.step()
        optimiser.zero_grad()
        # Autocast keeps its half-precision copies of weights: stale after this step, and cut off
        # from gradients if they were made under `no_grad`.
        torch.clear_autocast_cache()

    def backward(
        self, loss: Tensor, *args: Any, weights: Iterable[Tensor] | None = None, **kwargs: Any
    ) -> None:
        """Unless a wrapper such as DDP's does so, average the gradients of `weights` over ranks."""
        super().backward(loss, *args, **kwargs)
        if self.trainer.world_size > 1 and self.trainer.model is self:
            average_gradients(weights or self.parameters())


class TranslationModel(Model[SettingsT], ABC):
    """A method that learns from batches of unpaired source and target patches.

    A subclass sets `settings_type`, builds every layer in `__init__`, and defines `learn`,
    `translator` and `configure_optimizers`. Any Lightning hook that it overrides calls `super()`.
    """

    remedy_advice = ""
    """What to tell a user whose translator shifts or inverts."""
    directions: tuple[Direction, ...] = ("forward",)
    """Those in which it translates."""
    fixed_steps: int | None = None
    """For a method that `before_training` fits in closed form: it outranks `trainer.max_steps`."""

    def __init__(self, settings: SettingsT) -> None:
        super().__init__(settings)
        self.faults: dict[Direction, list[str]] = {}
        """Any shift or inversion that the latest validation found."""
        self.steps_taken = 0
        """As `global_step`, which is 0 once a checkpoint is loaded outside a Trainer."""
        self._is_prepared = False
        self._stored_buffers: list[str] | None = None

    @abstractmethod
    def learn(self, source: Tensor, target: Tensor) -> Losses:
        """Take one step on `[B, 1, H, W]` patches in [-1, 1], and return the losses to log.

        It calls `descend` exactly once for the last optimiser, and as it likes for the others.
        """

    @abstractmethod
    def translator(self, direction: Direction = "forward") -> NetworkTranslator:
        """A view of the current weights that holds only the networks that inference needs."""

    def check_patch_size(self, patch_size: int) -> None:
        """Raise a UserError if the networks cannot train on patches of this size."""

    @property
    def encoder_name(self) -> str | None:
        """The pretrained encoder that training uses, which is then no fair judge of the result."""
        return None

    def before_training(self, source: Patches, target: Patches, encoder: Encoder | None) -> None:
        """Take what is needed from all training patches, and that encoder, before any step."""

    def watched(self, direction: Direction) -> dict[str, NetworkTranslator]:
        """By name, the translators in `direction` that are checked for shift and inversion."""
        return {direction: self.translator(direction)}

    def compilable(self) -> Sequence[nn.Module]:
        """The networks that `trainer.compile` compiles, each for the few shapes that it is given.

        None may be differentiated twice. A model that names any steps only through `descend`.
        """
        return ()

    def compile_networks(self, *, graphs: bool) -> None:
        """Apply `torch.compile` to the `compilable` networks, as CUDA graphs if `graphs`."""
        for network in self.compilable():
            # In place, since wrapping a network would rename its weights in checkpoints.
            network.compile(dynamic=False, mode="reduce-overhead" if graphs else None)

    @property
    def schedule_epoch(self) -> int:
        """The epoch of the learning-rate schedule, from 0 to below `settings.epochs`.

        The schedule is stretched over the run, so a short run decays like a long one.
        """
        return self.global_step * self.settings.epochs // self.total_steps

    def prepare(self, source: Patches, target: Patches, encoder: Encoder | None = None) -> None:
        """Get ready to train on these patches. With a PatchDataModule, `fit` does so if need be."""
        if not isinstance(self.translator(), NetworkTranslator):
            raise UserError(
                f"{type(self).__name__}.translator must return a NetworkTranslator, such as "
                "GeneratorTranslator(network)."
            )
        self.check_patch_size(source.shapes[0][0])
        if encoder is None and self.encoder_name:
            encoder = load_encoder(self.encoder_name)
        with self._fixed_layers():
            self.before_training(source, target, encoder)
        self._is_prepared = True

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, PatchDataModule) and not self._is_prepared:
            self.prepare(data.stream.source, data.stream.target)

    def training_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Losses:
        """`learn` from source and target patches, each `[B, 1, H, W]` in [0, 1]."""
        source, target = (2 * patches - 1 for patches in batch)
        before = self.global_step
        if self._stored_buffers is None:
            with self._fixed_layers():
                losses = self.learn(source, target)
            stored = self.state_dict()
            self._stored_buffers = [name for name, _ in self.named_buffers() if name in stored]
        else:
            losses = self.learn(source, target)
        # The batches, seeds, schedule and validations all follow from this count.
        if (steps := self.global_step - before) != 1:
            raise UserError(
                f"{type(self).__name__}.learn took {steps} counted steps on one batch. Step with "
                "`self.descend`, and call it exactly once for the last optimiser."
            )
        self.steps_taken = self.global_step
        if self.trainer.world_size > 1:
            # Ranks share the scoring, and must all hold the statistics that the first one saves.
            for name in self._stored_buffers:
                distributed.broadcast(self.get_buffer(name), src=0)
        return {name: loss.detach() for name, loss in losses.items()}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[FAULTS] = self.faults

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.faults = checkpoint.get(FAULTS, {})
        self.steps_taken = checkpoint["global_step"]

    @contextmanager
    def _fixed_layers(self) -> Iterator[None]:
        """Refuse tensors that a model built from its settings would lack, and could not load."""

        def shapes() -> set[tuple[str, torch.Size | None]]:
            tensors = self.state_dict(keep_vars=True).items()
            return {
                (name, None if nn.parameter.is_lazy(each) else each.shape)
                for name, each in tensors
                if isinstance(each, Tensor)
            }

        before = shapes()
        late = {name for name, shape in before if shape is None}
        if not late:
            yield
            late = {name for name, _ in before ^ shapes()}
        if late:
            raise UserError(
                f"{type(self).__name__} gives {min(late)} its shape only after `__init__`, so it "
                "could be neither resumed nor shared among devices. Build it in `__init__`; lazy "
                "layers need one call there on a blank image."
            )


@contextmanager
def frozen(*networks: nn.Module) -> Iterator[None]:
    """Let gradients pass through `networks` without computing those of their weights."""
    weights = [each for network in networks for each in network.parameters() if each.requires_grad]
    for weight in weights:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)
