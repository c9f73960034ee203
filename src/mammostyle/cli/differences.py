"""Which settings decide a run's results."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any

from mammostyle.cli.config import Config, flatten
from mammostyle.cli.overrides import is_path
from mammostyle.errors import UserError

# Keys that change no weight and no score. Paths may change too, since the patches are compared.
_FREE = (
    "workers",
    "test",
    "logger.*",
    "report.*",
    "sets.*",
    "data.num_workers",
    "metrics.batch_size",
    "trainer.log_every_n_steps",
    "trainer.checkpoint_minutes",
    # These change only rounding, and a run must be able to carry on where they do not work.
    "trainer.compile",
    "trainer.cuda_graph",
)
SCHEDULE = ("trainer.max_steps", "model.epochs", "model.final_images")


def decisive(config: Config) -> dict[str, Any]:
    return {
        key: value
        for key, value in flatten(config)
        if not (is_path(key) or any(fnmatch(key, pattern) for pattern in _FREE))
    }


def refuse_differences(then: Mapping[str, Any], now: Mapping[str, Any], subject: str) -> None:
    differences = [
        f"  {key}: was {then.get(key)}, now {now.get(key)}"
        for key in {**then, **now}
        if then.get(key) != now.get(key)
    ]
    if differences:
        advice = "Restore them to carry on, or name another output_dir."
        raise UserError("\n".join([f"{subject} with other settings:", *differences, advice]))
