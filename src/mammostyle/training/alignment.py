"""Shift and polarity during training."""

import logging
from dataclasses import asdict
from typing import Any

import torch
from lightning.pytorch import Trainer

from mammostyle.inference.alignment import Alignment
from mammostyle.models.base import TranslationModel
from mammostyle.patches.store import Patches
from mammostyle.training.periodic import Periodic, log_scalars

log = logging.getLogger(__name__)

_PATCHES = 64


def check_alignment(
    trainer: Trainer, model: TranslationModel[Any], patches: tuple[Patches, Patches]
) -> dict[str, float]:
    """Set `model.faults`, and return the values to log. All ranks must call this together."""
    found = _measure(model, patches) if trainer.is_global_zero else ({}, {})
    values, faults = trainer.strategy.broadcast(found)
    model.faults = {direction: faults.get(direction, []) for direction in model.directions}
    named = [f"the {name} translator {each}" for name in faults for each in faults[name]]
    if named and trainer.is_global_zero:
        message = f"at step {trainer.global_step}, {'; '.join(named)}. {model.remedy_advice}"
        log.warning(message.rstrip())
    return values


def _measure(
    model: TranslationModel[Any], patches: tuple[Patches, Patches]
) -> tuple[dict[str, float], dict[str, list[str]]]:
    values: dict[str, float] = {}
    faults = {}
    for direction in model.directions:
        inputs = torch.from_numpy(patches[direction == "backward"].spread(_PATCHES))
        for name, translator in model.watched(direction).items():
            alignment = Alignment.measure(translator, inputs)
            values |= {f"alignment/{name}/{k}": v for k, v in asdict(alignment).items()}
            faults[name] = alignment.faults()
    return values, faults


class AlignmentWatch(Periodic):
    """Logs the shift and polarity of every translator in the model, on validation patches.

    It must come before the callbacks that save checkpoints, which record the faults that it finds.
    """

    def __init__(self, interval: int, patches: tuple[Patches, Patches]) -> None:
        super().__init__(interval)
        self.patches = patches

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        log_scalars(trainer, check_alignment(trainer, model, self.patches))
