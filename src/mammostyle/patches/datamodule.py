"""Serves the patch store to Lightning."""

import logging
import math
import signal
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from lightning.pytorch import LightningDataModule, Trainer
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.record import SPLITS
from mammostyle.datasets.splits import require_people, split_domains
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.draw import Draw
from mammostyle.patches.store import Patches, PatchStore
from mammostyle.patches.stream import Augmentation, Pairing, PairStream, StepSampler

log = logging.getLogger(__name__)

_SIDES = ("source", "target")


@dataclass(frozen=True)
class Loading:
    """The `data` keys that turn stored patches into batches."""

    batch_size: PositiveInt = 1
    """On each device."""
    num_workers: NonNegativeInt = 0
    augmentation: Augmentation = field(default_factory=Augmentation)
    pairing: Pairing = "random"


class PatchDataModule(LightningDataModule):
    """Batches of unpaired source and target patches, each `[B, 1, P, P]` in [0, 1].

    Args:
        seed: Decides the order and the augmentation.
        endless: Serve one epoch that never ends, as `train` does. The batches are the same.
        validation: Source and target patches of other patients, for `ValidationScores`.
        preprocessing: How the patches were prepared, for `export_translator`.
    """

    def __init__(
        self,
        source: Patches,
        target: Patches,
        loading: Loading,
        seed: int,
        *,
        endless: bool = False,
        validation: tuple[Patches, Patches] | None = None,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        super().__init__()
        self.stream = PairStream(source, target, loading.augmentation, seed, loading.pairing)
        self.loading = loading
        self.endless = endless
        self.validation = validation
        self.preprocessing = preprocessing

    @classmethod
    def from_folders(
        cls,
        source: str | Path,
        target: str | Path,
        preprocessing: Preprocessing,
        *,
        loading: Loading | None = None,
        patches: tuple[int, int] = (1500, 500),
        max_patches_per_image: int | None = None,
        seed: int = 0,
        split_seed: int = 0,
        cache_dir: str | Path = "outputs/cache",
        workers: int = -1,
        special_images: bool = False,
    ) -> Self:
        """Split two folders of mammograms by patient as `train` does, leaving its test set unread.

        `patches` is how many each folder gives for training, and for validation.
        """
        cache, domains = Path(cache_dir).expanduser().resolve(), []
        for side, folder in zip(_SIDES, (source, target), strict=True):
            if cache.is_relative_to(Path(folder).expanduser().resolve()):
                raise UserError(f"cache_dir={cache} lies inside {side}={folder}. Name another.")
            reading, headers = Reading(special_images=special_images), cache / "headers"
            domain = read_domain("folder", Path(folder), reading=reading, key=side, cache=headers)
            for reason, count in Counter(each.reason for each in domain.skipped).items():
                log.warning("%s: %d skipped: %s", side, count, reason)
            records = domain.records
            if preprocessing.spacing_mm and not all(record.spacing_mm for record in records):
                raise UserError(
                    f"Not every image in {side}={folder} has a pixel spacing. Give it in the "
                    "spacing column of labels.csv, or scale by long_side instead of spacing_mm."
                )
            domains.append(records)
        store, drawn = PatchStore(cache / "patches", workers), {}
        for side, parts in zip(_SIDES, split_domains(domains, split_seed), strict=True):
            require_people(parts, side)
            for split, count in zip(SPLITS[:2], patches, strict=True):
                draw = Draw(count, max_patches_per_image, split_seed)
                drawn[side, split] = found = store.open(parts[split], preprocessing, draw)
                if len(found) < count:
                    raise UserError(
                        f"patches={patches}, but the {side} gives only {len(found)} for {split}. "
                        "Ask for fewer, or lower the stride or patch_size."
                    )
        return cls(
            drawn["source", "train"],
            drawn["target", "train"],
            loading or Loading(),
            seed,
            validation=(drawn["source", "validation"], drawn["target", "validation"]),
            preprocessing=preprocessing,
        )

    def steps(self, epochs: int, ranks: int = 1) -> int:
        """How many batches make `epochs`; an epoch is as many images on any number of ranks."""
        return math.ceil(epochs * self.stream.epoch_size / (self.loading.batch_size * ranks))

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        assert self.trainer, "Lightning attaches the trainer before it asks for batches"
        steps = None if self.endless else self.steps(1, self.trainer.world_size)
        size, workers = self.loading.batch_size, self.loading.num_workers
        return step_loader(self.trainer, self.stream, size, steps, workers)


def step_loader(
    trainer: Trainer, stream: Dataset[Any], batch_size: int | None, steps: int | None, workers: int
) -> DataLoader[Any]:
    """`steps` batches from the trainer's step on. With no `batch_size`, each item is a batch."""
    sampler = StepSampler(
        lambda: trainer.global_step, batch_size or 1, trainer.global_rank, trainer.world_size, steps
    )
    return DataLoader(
        stream,
        batch_size,
        sampler=sampler,
        num_workers=workers,
        worker_init_fn=_ignore_stop_signals,
        pin_memory=trainer.strategy.root_device.type == "cuda",
    )


def _ignore_stop_signals(worker: int) -> None:
    """A signal to the whole process group must not kill the loader before the run has saved."""
    for name in ("SIGTERM", "SIGUSR1", "SIGUSR2"):
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.SIG_IGN)
