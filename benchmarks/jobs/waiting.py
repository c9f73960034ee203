"""Waiting for data beside the short steps of experiment=small. The full-size jobs time theirs."""

from collections.abc import Iterator

import torch
from timing import Row
from training import FLOAT32, Course, run_course

# Its PatchGAN is the literal step's, which is a level deeper than the preset's.
SMALL = "experiment=small model=cyclegan model.discriminator_halvings=3"


def run(device: torch.device) -> Iterator[Row]:
    hardware = FLOAT32 if device.type == "cpu" else "trainer.accelerator=gpu"
    _, waiting = run_course(Course("Small CycleGAN", f"{SMALL} {hardware}", [0], 20, 3))
    yield waiting
