"""The full-size CycleGAN at batch 1, against the literal step."""

from collections.abc import Iterator

import torch
from timing import Row
from training import A100, BF16, FLOAT32, Course, has_bf16, run_course, run_strictly

PAPER = "experiment=paper model=cyclegan"


def run(device: torch.device) -> Iterator[Row]:
    if device.type == "cuda":
        # The pools take 50 steps to fill.
        course = Course("CycleGAN", f"{PAPER} {A100}", range(52, 55), 50, 5, target=3)
        yield run_strictly(course)
        yield from run_course(course)
        return
    yield from run_course(Course("CycleGAN", f"{PAPER} {FLOAT32}", [0], 1, 3, target=1.15))
    if has_bf16():
        yield from run_course(Course("CycleGAN", f"{PAPER} {BF16}", [0], 1, 3))
