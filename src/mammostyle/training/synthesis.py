"""A progressive GAN's validation and pictures."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer
from torch.nn.functional import interpolate

from mammostyle.atomic import atomic_path
from mammostyle.imaging.sample_sheet import sample_sheet
from mammostyle.inference.samples import Samples
from mammostyle.metrics.sliced_wasserstein import SlicedWasserstein
from mammostyle.models.progan import ProGAN
from mammostyle.models.progan.synthesiser import Condition, Synthesiser
from mammostyle.patches.whole import WholeImages
from mammostyle.training.loggers import Logs
from mammostyle.training.periodic import Periodic
from mammostyle.training.validation import BestCheckpoint

log = logging.getLogger(__name__)

_COLUMNS = 8
_PICTURED_STAGE = 6


class SynthesisValidation(BestCheckpoint):
    """Chooses by the distance of `count` samples to the validation images, both at full size."""

    state_key = "SlicedWassersteinChoice"  # As checkpoints have it.

    def __init__(
        self, interval: int, checkpoint: str, folder: Path, real: WholeImages, count: int, seed: int
    ) -> None:
        super().__init__(interval, checkpoint, folder)
        self.real = real
        self.count = count
        self.seed = seed

    def best(self) -> dict[str, Any]:
        """A model of full size outranks all others, however well their enlarged images score."""
        full = self.real.frame.doublings
        grown = [each for each in self.history if each["scores"]["growth/depth"] == full]
        return min(grown or self.history, key=lambda each: each["objective"])

    def run(self, trainer: Trainer, model: ProGAN) -> None:
        levels = self._distances(model.synthesiser) if trainer.is_global_zero else []
        levels = trainer.strategy.broadcast(levels)
        distance, done = float(np.mean(levels)), model.growth.at(trainer.global_step - 1)
        values = {f"validation/swd_level_{level}": each for level, each in enumerate(levels)}
        values["growth/depth"] = done.depth
        values["growth/images_seen"] = model.growth.at(trainer.global_step).images_seen
        improved = self.record(trainer, distance, values)
        log.info(
            "Step %d of %d, %s %d×%d: sliced Wasserstein distance %.4g%s",
            *(trainer.global_step, trainer.max_steps),
            "at" if done.depth == done.stage else "fading in",
            *self.real.frame.shape(done.stage),
            *(distance, ", the best so far" if improved else ""),
        )

    def _distances(self, synthesiser: Synthesiser) -> list[float]:
        metric = SlicedWasserstein(seed=self.seed, sync_on_compute=False)
        for index in range(len(self.real)):
            metric.update(torch.from_numpy(self.real.read([index])), real=True)
        conditions = synthesiser.conditions.draw(self.count, self.seed)
        for image in Samples(synthesiser, conditions, self.seed):
            metric.update(torch.from_numpy(image)[None], real=False)
        return metric.per_level().tolist()


class SynthesisPictures(Periodic):
    """A row for each view: a column keeps its latent, and breasts grow from left to right."""

    def __init__(self, interval: int, real: WholeImages, folder: Path, logs: Logs) -> None:
        super().__init__(interval)
        stage = min(real.frame.doublings, _PICTURED_STAGE)
        self.real = real.read(range(min(_COLUMNS, len(real))), stage)
        self.mark = " (phantoms)" if any(record.phantom for record in real.records) else ""
        self.folder = folder
        self.logs = logs

    def run(self, trainer: Trainer, model: ProGAN) -> None:
        if not trainer.is_global_zero:
            return
        synthesiser, rows = model.synthesiser, {}
        for view in synthesiser.conditions.seen:
            quantiles = (np.arange(_COLUMNS) + 0.5) / _COLUMNS
            sizes = [synthesiser.conditions.size_at(view, each) for each in quantiles]
            images = np.stack(list(Samples(synthesiser, [Condition(view, s) for s in sizes], 0)))
            shown = interpolate(torch.from_numpy(images), self.real.shape[2:], mode="area")
            rows[f"{view or 'no view'}, step {trainer.global_step}"] = shown.numpy()
        sheet = sample_sheet(rows | {f"target, other patients{self.mark}": self.real})
        with atomic_path(self.folder / f"step_{trainer.global_step:07d}.png") as draft:
            sheet.save(draft)
        self.logs.picture(sheet, trainer.global_step)
