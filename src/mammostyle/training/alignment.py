"""Shift and polarity during training."""

import logging
from dataclasses import asdict
from typing import Any, get_args

import torch
from lightning.pytorch import Trainer

from mammostyle.evaluation.alignment import Alignment
from mammostyle.models.base import TranslationModel
from mammostyle.patches.store import Patches
from mammostyle.training.periodic import Periodic, log_scalars
from mammostyle.translator import Direction

log = logging.getLogger(__name__)

_PATCHES = 64


class AlignmentWatch(Periodic):
    """Logs both for every translator in the model, on validation patches, and notes its faults.

    It must come before the callbacks that save checkpoints, which record those faults.
    """

    def __init__(self, interval: int, patches: tuple[Patches, Patches]) -> None:
        super().__init__(interval)
        samples = (torch.from_numpy(each.spread(_PATCHES)) for each in patches)
        self.inputs = dict(zip(get_args(Direction), samples, strict=True))

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        found = self._measure(trainer, model) if trainer.is_global_zero else {}
        model.faults = trainer.strategy.broadcast(found)

    def _measure(
        self, trainer: Trainer, model: TranslationModel[Any]
    ) -> dict[Direction, list[str]]:
        values: dict[str, float] = {}
        faults: dict[str, list[str]] = {}
        for direction in model.directions:
            for name, translator in model.watched(direction).items():
                alignment = Alignment.measure(translator, self.inputs[direction])
                values |= {f"alignment/{name}/{k}": v for k, v in asdict(alignment).items()}
                faults[name] = alignment.faults()
        log_scalars(trainer, values)
        named = [f"the {name} translator {each}" for name in faults for each in faults[name]]
        if named:
            message = f"at step {trainer.global_step}, {'; '.join(named)}. {model.remedy_advice}"
            log.warning(message.rstrip())
        return {direction: faults.get(direction, []) for direction in model.directions}
