"""The verbs as Python functions.

Each takes its command's top-level keys and groups as keyword arguments, and any dotted key in
`overrides`. A folder may stand for a domain, and a run's folder for its checkpoint. A mistake
raises UserError.
"""

import logging
import os
from collections.abc import Mapping
from typing import Any, cast

import torch

from mammostyle.config.keywords import as_overrides
from mammostyle.config.request import Request
from mammostyle.config.verbs import resolve
from mammostyle.console import messages
from mammostyle.errors import explained
from mammostyle.evaluation.downstream.own_model import Predict
from mammostyle.workflows.compare import Comparison
from mammostyle.workflows.downstream import DownstreamTrial
from mammostyle.workflows.inspect import Inventory
from mammostyle.workflows.profile import SiteProfile
from mammostyle.workflows.run import Run
from mammostyle.workflows.sites import Sites
from mammostyle.workflows.translate import Translation

Overrides = Mapping[str, object] | None


def train(*, overrides: Overrides = None, **keys: object) -> Run:
    """Train a model and score it, or carry on with the one in `output_dir`.

    >>> train(source="A", target="B", experiment="quick", output_dir="RUN")
    """
    return cast(Run, _call("train", keys, overrides))


def evaluate(*, overrides: Overrides = None, **keys: object) -> Run:
    """Score a checkpoint on its run's test patients, or the files that any tool has written.

    >>> evaluate(source="A", translated="T", target="B", output_dir="E")
    """
    return cast(Run, _call("evaluate", keys, overrides))


def translate(*, overrides: Overrides = None, **keys: object) -> Translation:
    """Write a translated copy of a dataset, with its labels, masks and boxes.

    >>> translate(checkpoint="RUN", source="A", output_dir="T")
    """
    return cast(Translation, _call("translate", keys, overrides))


def inspect(*, overrides: Overrides = None, **keys: object) -> Inventory:
    """List what will be used or skipped in `source`, and draw each image's mask and patches."""
    return cast(Inventory, _call("inspect", keys, overrides))


def profile(*, overrides: Overrides = None, **keys: object) -> SiteProfile:
    """Write a site's profile, which `translate` takes as a checkpoint.

    >>> translate(checkpoint=profile(source="B", output_dir="P"), source="A", output_dir="T")
    """
    return cast(SiteProfile, _call("profile", keys, overrides))


def sites(*, overrides: Overrides = None, **keys: object) -> Sites:
    """Measure how far apart the groups of `source` are, and whether translating is worth it.

    >>> sites(source="A", by="scanner").pairs
    """
    return cast(Sites, _call("sites", keys, overrides))


def compare(*, overrides: Overrides = None, **keys: object) -> Comparison:
    """Set the scores of all runs below the folder `runs` side by side."""
    return cast(Comparison, _call("compare", keys, overrides))


def downstream(
    *, predict: Predict | None = None, overrides: Overrides = None, **keys: object
) -> DownstreamTrial:
    """Test which remedy helps a classifier on the real target. `checkpoint` may be a list.

    `predict` is your own frozen model, from a whole image (`[H, W]` float32 in [0, 1]) to a number.
    It is scored on the target's images as they are, and harmonised to the source.
    """
    return cast(DownstreamTrial, _call("downstream", keys, overrides, predict))


def _call(verb: str, keys: Mapping[str, object], overrides: Overrides, *extra: object) -> Any:
    # A caller who has set up logging decides what is shown.
    shown = not logging.getLogger("mammostyle").hasHandlers()
    environment, tuning = dict(os.environ), torch.backends.cudnn.benchmark
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with explained(), messages(shown=shown), torch.random.fork_rng(gpus):
            workflow, settings = resolve(Request.of(verb, as_overrides(keys, overrides)))
            return workflow(settings, *extra)
    finally:  # Lightning sets these.
        torch.backends.cudnn.benchmark = tuning
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
