"""Watches the training of a process that a test has started.

SPY_DIR receives each rank's settings and final weights. SPY_SIGNAL="NAME STEP" has the last rank
send that signal to its whole process group as that step begins.
"""

import gc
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
    sys.modules["torch"].save(seen, Path(os.environ["SPY_DIR"], f"{os.getpid()}.pt"))


# Training must not need this extra, and torchmetrics would take seconds to import it.
hide("transformers")
gc.disable()  # Searching torch's lasting objects for garbage is a third of the start.
for module in ("mammostyle.cli.verbs", "mammostyle.workflows.train"):
    importlib.import_module(module)
gc.freeze()
gc.enable()
StepSeeding = sys.modules["mammostyle.training.seeding"].StepSeeding
reseed = StepSeeding.on_train_batch_start
StepSeeding.on_train_batch_start, StepSeeding.on_train_end = begin, end
