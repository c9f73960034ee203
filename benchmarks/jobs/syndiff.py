"""The full-size SynDiff at batch 1, against the literal step. Every tenth step has R1."""

from collections.abc import Iterator

import torch
from timing import Row
from training import A100, BF16, FLOAT32, Course, has_bf16, run_course, run_strictly

PAPER = "experiment=paper model=syndiff"


def run(device: torch.device) -> Iterator[Row]:
    if device.type == "cuda":
        # Steps whose graphs are replayed, with R1 and without.
        course = Course("SynDiff", f"{PAPER} {A100}", range(30, 35), 10, 5, target=4)
        yield run_strictly(course)
        yield from run_course(course)
        return
    # At 256 px, two cores would need a quarter of an hour.
    halved = f"{PAPER} data.patch_size=128"
    yield from run_course(Course("SynDiff", f"{halved} {FLOAT32}", [0, 1], 1, 10, target=1.3))
    if has_bf16():
        yield from run_course(Course("SynDiff", f"{halved} {BF16}", [0, 1, 2], 1, 10))
