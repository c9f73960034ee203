"""Which settings decide a run's results."""

import logging
from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from typing import Any

from mammostyle.checkpoints.migration import CHANGED_DEFAULTS
from mammostyle.errors import UserError
from mammostyle.settings import Config, as_overrides, flatten, is_path

log = logging.getLogger(__name__)

# Keys that change no weight and no score. Paths may change too, since the patches are compared.
_FREE = (
    "workers",
    "test",
    "prune",
    "logger.*",
    "report.*",
    "sets.*",
    "data.num_workers",
    "metrics.batch_size",
    "trainer.log_every_n_steps",
    "trainer.checkpoint_minutes",
    "trainer.ignore_new_images",  # The patches are compared.
    # These change only rounding, and a run must be able to carry on where they do not work.
    "trainer.compile",
    "trainer.cuda_graph",
)
_NAMING = ("root", "person_pattern", "spacing_mm", "special_images")
SCHEDULE = ("trainer.max_steps", "model.epochs", "model.final_images")


def decisive(config: Config) -> dict[str, Any]:
    """The values that decide a run's weights and scores, by their dotted keys."""
    return {
        key: value
        for key, value in flatten(config)
        if not (is_path(key) or any(fnmatch(key, pattern) for pattern in _FREE))
    }


def former_defaults(config: Config, begun: Config, stated: Collection[str]) -> dict[str, Any]:
    """The values of a run that is carried on, for keys whose default has changed since it began.

    `stated` are the keys that the user gave.
    """
    now = dict(flatten(config))
    kept = {
        key: value
        for key, value in flatten(begun)
        if key in CHANGED_DEFAULTS
        and key not in stated
        and now.get(key, value) not in (value, "auto")
    }
    if kept:
        log.info("Keeping what this run began with: %s", " ".join(as_overrides(kept)))
    return kept


def domain_overrides(keys: Config, role: str) -> list[str]:
    """The keys that name a domain as `role`, from its configuration; none without a root."""
    if not keys["root"]:
        return []
    given = {f"domain@{role}": keys["layout"]} if keys["layout"] != "folder" else {}
    given |= {f"{role}.{key}": keys[key] for key in _NAMING if keys.get(key)}
    return as_overrides(given | dict(flatten(keys["where"], f"{role}.where.")))


def refuse_differences(then: Mapping[str, Any], now: Mapping[str, Any], subject: str) -> None:
    """Name each dotted key whose value has changed."""
    differences = [
        f"  {key}: was {then.get(key)}, now {now.get(key)}"
        for key in {**then, **now}
        # A limit that the run's version did not have decided nothing in it.
        if then.get(key) != now.get(key) and (key in then or not key.startswith("verdict."))
    ]
    if differences:
        advice = "Restore them to carry on, or name another output_dir."
        raise UserError("\n".join([f"{subject} with other settings:", *differences, advice]))
