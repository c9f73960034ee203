"""The fast path: compiled networks, which a GPU may run as CUDA graphs."""

import logging
from typing import Any, Literal

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from mammostyle.models.base import TranslationModel
from mammostyle.training.compilation import Batch, compile_checked, make_eager
from mammostyle.training.hardware import Hardware

log = logging.getLogger(__name__)


class Acceleration(Callback):
    """Compiles before the first batch, if `trainer.compile` asks. It must be the first callback."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.begun = False
        self.compiled = False
        self.fault = ""

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if not self.begun:
            self.begun = True
            self.compiled = self.hardware.compile and self._compile(trainer, pl_module, batch)
            _match_layouts(trainer.optimizers)
        self._take_stance("default")
        if self.compiled:
            # A step calls its networks several times, and a graph's outputs must outlive them all.
            torch.compiler.cudagraph_mark_step_begin()

    def _compile(self, trainer: Trainer, model: LightningModule, batch: Batch) -> bool:
        if not (isinstance(model, TranslationModel) and model.compilable()):
            log.info("This model names no networks to compile, so it runs eagerly")
            return False
        log.info("Compiling the networks and checking them, which can take minutes")
        fault = compile_checked(model, batch, self.hardware)
        if not trainer.strategy.reduce_boolean_decision(bool(fault), all=False):
            return True
        make_eager(model, self.hardware)
        graphs = self.hardware.cuda_graph and model.on_gpu
        self.fault = (fault or "another rank found the fault").rstrip(".") + "."
        self.fault += " It may pass with trainer.cuda_graph=false." * graphs
        log.warning(
            "The compiled step failed its check, so training is eager, which is slower: %s",
            self.fault,
        )
        return False

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        # Validation would compile again for each size of batch, and should score the very
        # function that a checkpoint gives.
        self._take_stance("force_eager")

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._take_stance("default")

    def on_exception(self, *_: Any, **__: Any) -> None:
        self._take_stance("default")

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
