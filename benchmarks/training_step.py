"""Time and memory of a full-size training step at 256 px, by precision and memory format.

python benchmarks/training_step.py --steps 30
"""

import argparse
import time
from itertools import product
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from mammostyle.cli.console import start_logging
from mammostyle.models import MODELS, build_model
from mammostyle.training.hardware import Hardware

WARM_UP = 10


class Stopwatch(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step in (WARM_UP, trainer.max_steps):
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            self.times.append(time.perf_counter())


def seconds_per_step(name: str, hardware: Hardware, batch_size: int, steps: int) -> float:
    stopwatch = Stopwatch()
    trainer = Trainer(
        accelerator=hardware.device.type,
        devices=1,
        precision=hardware.lightning_precision,
        max_steps=WARM_UP + steps,
        callbacks=[stopwatch],
        barebones=True,
    )
    batches = [tuple(pair) for pair in torch.rand(WARM_UP + steps, 2, batch_size, 1, 256, 256)]
    model = hardware.arrange(build_model({"name": name}))
    trainer.fit(model, torch.utils.data.DataLoader(batches, batch_size=None))
    return (stopwatch.times[1] - stopwatch.times[0]) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS))
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1])
    parser.add_argument("--steps", type=int, default=30, help="a multiple of 10 averages over R1")
    options = parser.parse_args()
    start_logging()
    on_gpu = torch.cuda.is_available()
    print(torch.cuda.get_device_name() if on_gpu else "CPU", torch.__version__)
    precisions = ("32-true", "bf16-mixed") if on_gpu else ("32-true",)
    cases = product(
        options.models, options.batch_sizes, precisions, ("contiguous", "channels_last")
    )
    for name, batch_size, precision, layout in cases:
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        hardware = Hardware(precision=precision, memory_format=layout)
        seconds = seconds_per_step(name, hardware, batch_size, options.steps)
        memory = f" {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB |" if on_gpu else ""
        row = f"| {name} | {batch_size} | {precision} | {layout} | {1000 * seconds:.0f} ms |"
        print(row + memory, flush=True)


if __name__ == "__main__":
    main()
