"""Taking the settings that the user does not name from a checkpoint's run."""

import logging
from collections.abc import Set
from copy import deepcopy
from itertools import product
from pathlib import Path

from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.release import ModelCard
from mammostyle.errors import UserError
from mammostyle.settings import Config, assign, flatten, overlaid, plain
from mammostyle.workflows.inputs import SIDES

log = logging.getLogger(__name__)

# What is taken from a checkpoint's run, and the groups by which the user replaces it.
_INHERITED = {
    "source": {"task", "domain@source"},
    "target": {"task", "domain@target"},
    "data": {"data", "experiment"},
    "metrics": {"metrics", "experiment"},
    "encoders": {"metrics", "experiment"},
    "encoder": {"experiment"},
    "sets": {"metrics"},
}
_ALWAYS = ("verdict", "report", "phantoms", "seed", "split_seed", "data_dir", "cache_dir")
# When the user moves a folder, the paths inside it follow.
_FOLLOWERS = {"cache_dir": {"phantoms.dir", "data_dir"}, "data_dir": {"source.root", "target.root"}}


def from_run(config: Config, run: Provenance, named: Set[str]) -> Config:
    """With the data, the model and the scoring of the run."""
    sections = [*_ALWAYS, *(key for key, groups in _INHERITED.items() if not groups & named)]
    stored = deepcopy({key: run.config[key] for key in sections if key in run.config})
    for name, keys in stored.get("encoder", {}).items():
        factory, key = keys.pop("factory", None), f"encoder.{name}.factory"
        if factory and key not in named:
            log.warning("A checkpoint never chooses code to run. Its run had %s=%s", key, factory)
    result = overlaid(config, stored, named) | {"model": run.config["model"]}
    for base, dependents in _FOLLOWERS.items():
        values = dict(flatten(result))
        for key, former in product(dependents - named, (run.config[base], config[base])):
            if values[key] is not None and Path(values[key]).is_relative_to(former):
                assign(result, key, str(Path(result[base], Path(values[key]).relative_to(former))))
    return result


def inherit(
    config: Config, run: Provenance | None, card: ModelCard | None, named: Set[str]
) -> Config:
    """With all that a translator's file says: its whole run, its preprocessing, or nothing."""
    if card is None:
        log.warning(
            "An official file says neither whom it trained on nor how its images were prepared. "
            "Give it people it has not seen, and the `data` settings of its training."
        )
        return config
    if run:
        config = from_run(config, run, named)
    else:
        log.warning("An exported translator does not say whom it trained on. Give it other people.")
        stored: Config = {"data": plain(card.source)}
        if "data.mask" not in named:
            stored |= {side: {"mask": getattr(card, side).mask} for side in SIDES}
        config = overlaid(config, {} if _INHERITED["data"] & named else stored, named)
    layouts = tuple(config[side]["layout"] for side in SIDES)
    if layouts != card.layouts == layouts[::-1]:
        raise UserError(
            f"This model was trained from {layouts[1]} to {layouts[0]}. Keep that source and "
            "target, and add direction=backward."
        )
    return config | {"model": card.model}


def with_preprocessing(config: Config, card: ModelCard | None, named: Set[str]) -> Config:
    """For `translate`: preparing `source` as the model's input was, and inheriting nothing else."""
    if card is None:
        log.warning(
            "An official file does not say how its images were prepared, so the `data` keys "
            "decide. Give those of its training, such as data=paper."
        )
        return config
    start = int(config["direction"] == "backward")
    trained, source = plain((card.source, card.target)[start]), config["source"]
    asked = config["data"] | {"mask": source["mask"] or config["data"]["mask"]}
    if trained["mask"] == "none" and card.layouts[start] not in ("folder", source["layout"]):
        trained["mask"] = asked["mask"]  # That dataset came segmented, and these images need not.
    named = named | ({"data.mask"} if "source.mask" in named else set())
    given = [key for key in trained if named & {"data", "experiment", f"data.{key}"}]
    if changed := [key for key in given if asked[key] != trained[key] and key != "enlarge"]:
        listed = " ".join(f"data.{key}={trained[key]}" for key in changed)
        log.warning("The model was trained with other preprocessing: %s.", listed)
    data = config["data"] | trained | {key: asked[key] for key in given}
    return config | {"data": data, "source": source | {"mask": None}, "model": card.model}
