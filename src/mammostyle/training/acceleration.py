"""The fast path: compiled networks, and steps replayed as CUDA graphs."""

import logging
from typing import Any, Literal

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from mammostyle.models.replayable import ReplayableModel
from mammostyle.training.hardware import Hardware
from mammostyle.training.replay import GraphRecorder, StepReplay

log = logging.getLogger(__name__)


class Acceleration(Callback):
    """Applies to a ReplayableModel in a single process. It must be the first callback."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.compiled = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.hardware.compile or self.hardware.cuda_graph:
            self._accelerate(trainer, pl_module)
        _match_layouts(trainer.optimizers)

    def _accelerate(self, trainer: Trainer, model: LightningModule) -> None:
        if not isinstance(model, ReplayableModel):
            log.info("This model's step can be neither compiled nor replayed; it runs eagerly")
            return
        if trainer.world_size > 1:
            # DDP looks for unused weights on the host in every backward pass.
            log.info("Steps are compiled and replayed on one device only; these run eagerly")
            return
        if self.hardware.compile:
            log.info("Compiling the networks, so the first steps will take minutes")
            # Unlike the eager group norm of a GPU, a compiled one keeps this layout.
            if self.hardware.memory_format == "auto":
                model.to(memory_format=torch.channels_last)
            model.compile_networks()
            self.compiled = True
        if self.hardware.cuda_graph and model.on_gpu:
            model.replay = StepReplay(model, GraphRecorder(model.device))

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self._take_stance("default")

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        # Validation would compile again for each size of batch, and should score the very
        # function that a checkpoint gives.
        self._take_stance("force_eager")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._take_stance("default")
        if isinstance(pl_module, ReplayableModel):
            pl_module.replay = None

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self.on_train_end(trainer, pl_module)

    def _take_stance(self, stance: Literal["default", "force_eager"]) -> None:
        if self.compiled:
            torch.compiler.set_stance(stance)


def _match_layouts(optimisers: list[torch.optim.Optimizer]) -> None:
    """Fused Adam pairs numbers by address, and a resumed run may have had another layout."""
    for optimiser in optimisers:
        for weight, state in optimiser.state.items():
            for name, value in state.items():
                if torch.is_tensor(value) and value.dim() == 4:
                    state[name] = torch.empty_like(weight).copy_(value)
