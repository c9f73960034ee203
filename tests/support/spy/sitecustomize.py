"""Imported by every Python process that a test starts, ranks and sweep jobs included.

SPY_DIR receives each rank's settings and final weights. SPY_SIGNAL="NAME STEP" has the last rank
send that signal to its whole process group as that step begins.
"""

import importlib.metadata
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path


def hide(package):
    """As if it were not installed: it has no version, and cannot be imported."""
    installed = importlib.metadata.version

    def version(name):
        if name == package:
            raise importlib.metadata.PackageNotFoundError(name)
        return installed(name)

    importlib.metadata.version, sys.modules[package] = version, None


if any(word.endswith("train.py") or word == "train" for word in sys.orig_argv) and not {
    "--multirun",
    "torch.distributed.run",
} & set(sys.orig_argv):
    # Training must not need this extra, and torchmetrics would take seconds to import it.
    hide("transformers")

    from mammostyle.cli.main import load_verb

    load_verb("train")

    import torch

    from mammostyle.training.seeding import StepSeeding

    reseed = StepSeeding.on_train_batch_start

    def begin(self, trainer, *others):
        name, _, step = os.environ.get("SPY_SIGNAL", "").partition(" ")
        if step == str(trainer.global_step) and trainer.global_rank == trainer.world_size - 1:
            os.killpg(0, getattr(signal, name))
        reseed(self, trainer, *others)

    def end(self, trainer, model):
        seen = {
            "rank": trainer.global_rank,
            "settings": asdict(model.settings),
            "weights": model.state_dict(),
        }
        torch.save(seen, Path(os.environ["SPY_DIR"], f"{os.getpid()}.pt"))

    StepSeeding.on_train_batch_start = begin
    StepSeeding.on_train_end = end
