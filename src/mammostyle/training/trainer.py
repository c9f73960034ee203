"""Lightning's Trainer, set up for an endless stream of batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger
from pydantic import PositiveFloat, PositiveInt

from mammostyle.checkpoints.format import Provenance
from mammostyle.training.acceleration import Acceleration
from mammostyle.training.checkpoint_io import AtomicCheckpointIO
from mammostyle.training.hardware import Hardware
from mammostyle.training.replicas import Replicas


@dataclass(frozen=True)
class Schedule:
    """The `trainer` keys that time a run: in batches, unless a name says otherwise."""

    max_steps: PositiveInt | None = None
    """None trains for the model's epochs."""
    val_check_interval: PositiveInt | None = None
    """None validates 20 times, or every 100 batches if that is less often."""
    log_every_n_steps: PositiveInt = 50
    checkpoint_minutes: PositiveFloat = 30
    ignore_new_images: bool = False


def build_trainer(
    hardware: Hardware,
    steps: int,
    callbacks: Sequence[Callback],
    loggers: Sequence[Logger],
    provenance: Provenance | None,
    patience: timedelta = timedelta(minutes=30),
) -> Trainer:
    """The Trainer of `train`, which takes `steps` batches from an endless DataModule.

    Without a `provenance` it is not meant to save. A rank waits `patience` for the others.
    """
    saving = [AtomicCheckpointIO(provenance)] if provenance else []
    return Trainer(
        accelerator=hardware.device.type,
        devices=hardware.ranks // hardware.nodes,
        num_nodes=hardware.nodes,
        strategy=Replicas(timeout=patience) if hardware.ranks > 1 else "auto",
        precision=hardware.lightning_precision,
        benchmark=hardware.benchmark,
        max_steps=steps,
        max_epochs=-1,
        callbacks=[Acceleration(hardware), *callbacks],
        logger=loggers,
        plugins=[*saving, hardware.cluster],
        log_every_n_steps=0,  # LossLog logs the losses.
        # Lightning's bar and checkpoints assume epochs; our callbacks go by steps.
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
