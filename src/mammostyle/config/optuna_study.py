"""Carrying on with an Optuna study that was stopped."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mammostyle.checkpoints.migration import ADDED_KEYS
from mammostyle.config.overrides import quote
from mammostyle.config.verbs import anchored
from mammostyle.settings import Config
from mammostyle.workflows.differences import decisive, refuse_differences


def continue_study(folder: Path, sweeper: Mapping[str, Any], config: Config) -> list[str]:
    """The overrides with which Hydra's sweeper runs only those trials that are still to do.

    Left alone, it would run `n_trials` more, and forget the trials that were interrupted.
    """
    import optuna
    from optuna.trial import TrialState

    optuna.logging.set_verbosity(logging.WARNING)
    storage = sweeper["storage"] or f"sqlite:///{folder / 'study.db'}"
    name = sweeper["study_name"] or "mammostyle"
    study = optuna.create_study(storage, study_name=name, direction="minimize", load_if_exists=True)
    complete = study.get_trials(states=(TrialState.COMPLETE,))
    # If every trial failed, the settings or the machine were at fault, and none counts.
    done = len(complete) if any(trial.value != math.inf for trial in complete) else 0
    roots = {f"{side}.root": anchored(config)[side]["root"] for side in ("source", "target")}
    settings = decisive(config) | roots
    if done:
        begun = decisive(ADDED_KEYS) | study.user_attrs["settings"]
        refuse_differences(begun, settings, f"{folder} holds a study")
    study.set_user_attr("settings", settings)
    for trial in study.get_trials(states=(TrialState.RUNNING,)):
        study.tell(trial.number, state=TrialState.FAIL)
        # The same settings lead to the same folder, and so to the trial's checkpoint.
        study.enqueue_trial(trial.params)
    return [
        f"hydra.sweeper.storage={quote(storage)}",
        f"hydra.sweeper.study_name={quote(name)}",
        f"hydra.sweeper.n_trials={max(0, sweeper['n_trials'] - done)}",
    ]
