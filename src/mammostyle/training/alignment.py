"""Shift and polarity during training."""

import logging
from dataclasses import asdict
from typing import Any, get_args

import torch
from lightning.pytorch import Trainer

from mammostyle.evaluation.alignment import Alignment
from mammostyle.models.base import TranslationModel
from mammostyle.patches.store import Patches
from mammostyle.training.cadence import Periodic, log_scalars
from mammostyle.translator import Direction

log = logging.getLogger(__name__)

_PATCHES = 64
_BATCH_SIZE = 8


class AlignmentWatch(Periodic):
    """Logs both for every translator in the model, on validation patches, and warns of faults."""

    def __init__(self, interval: int, patches: tuple[Patches, Patches]) -> None:
        super().__init__(interval)
        samples = (torch.from_numpy(each.spread(_PATCHES)) for each in patches)
        self.inputs = dict(zip(get_args(Direction), samples, strict=True))

    def run(self, trainer: Trainer, model: TranslationModel[Any]) -> None:
        if not trainer.is_global_zero:
            return
        values: dict[str, float] = {}
        faults = []
        for direction in model.directions:
            images = self.inputs[direction]
            for name, translator in model.watched(direction).items():
                batches = torch.arange(len(images)).split(_BATCH_SIZE)
                translated = torch.cat([translator(images[i], seeds=i.tolist()) for i in batches])
                alignment = Alignment.measure(images, translated)
                values |= {f"alignment/{name}/{k}": v for k, v in asdict(alignment).items()}
                faults += [f"the {name} translator {fault}" for fault in alignment.faults()]
        log_scalars(trainer, values)
        if faults:
            message = f"at step {trainer.global_step}, {'; '.join(faults)}. {model.remedy_advice}"
            log.warning(message.rstrip())
