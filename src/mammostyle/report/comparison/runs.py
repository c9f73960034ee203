"""The scored runs below a folder: what each is a run of, and how it was scored."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mammostyle.errors import UserError
from mammostyle.evaluation.scorecard import Arms, Scorecard
from mammostyle.evaluation.style import distance_names
from mammostyle.report.comparison.folders import folders_holding
from mammostyle.report.saved_settings import domain_name, flat_settings, task_name

log = logging.getLogger(__name__)

ROLES = ("source", "target")
_CHANGE_NO_SCORE = ("metrics.batch_size", "metrics.side_studies")


@dataclass(frozen=True)
class Run:
    """The saved scores of one run."""

    folder: str
    """Relative to the folder that was searched."""
    settings: dict[str, Any]
    arms: Arms
    ended_training: bool
    """Whether these are the scores that `train` gave, rather than a later `evaluate`."""

    @property
    def task(self) -> str:
        """Its domains, such as `cbis → vdm`."""
        return task_name(self.settings)

    @property
    def model(self) -> str:
        """The model's name."""
        return str(self.settings["model"]["name"])

    @property
    def recipe(self) -> dict[str, Any]:
        """What the seeds of one model have in common."""
        return self._only("model", "training", "experiment", "direction")

    @property
    def protocol(self) -> dict[str, Any]:
        """How it was scored, as far as that must be the same for every task in a table."""
        found = self._only("phantom", "split", "split_seed", "data_range", "metrics", "encoders")
        found["encoders"] = sorted(self.settings["encoders"])
        # Unlike the package's version, this one rises only when the same run would score otherwise.
        found["scoring"] = self.settings.get("scoring", 1)
        for role in ROLES:
            domain = self.settings.get(role, {})
            found[f"{role}.patches"] = domain.get("patches")
            found |= flat_settings(domain.get("preprocessing", {}), f"{role}.preprocessing.")
            found.pop(f"{role}.preprocessing.mask", None)
        return {key: value for key, value in found.items() if key not in _CHANGE_NO_SCORE}

    @property
    def particulars(self) -> dict[str, Any]:
        """What differs between tasks by right, but must agree within one task or domain."""
        found = {}
        for role in filter(self.settings.__contains__, ROLES):
            domain = self.settings[role]
            found[f"{role}.sample of {self.task}"] = domain["sample"]
            if "preprocessing" in domain:
                mask = domain["preprocessing"]["mask"]
                found[f"preprocessing.mask of {domain_name(self.settings, role)}"] = mask
        return found

    def value(self, arm: str, name: str) -> float | None:
        """An arm's score; None if missing or undefined."""
        score = self.arms.get(arm, {}).get(name)
        return score.value if score else None

    def _only(self, *keys: str) -> dict[str, Any]:
        return flat_settings({key: self.settings[key] for key in keys if key in self.settings})


def find_runs(root: Path) -> list[Run]:
    """Every run with a `scores.json` below `root` that can be compared."""
    folders = folders_holding("scores.json", root)
    runs = [run for folder in folders if (run := _load(folder, root))]
    hosts = [run for run in runs if "preprocessing" in run.settings["source"]]
    return [
        run if "preprocessing" in run.settings["source"] else _placed(run, hosts) for run in runs
    ]


def _load(folder: Path, root: Path) -> Run | None:
    path = folder / "scores.json"
    card = Scorecard.load(path)
    if card.is_unpaired:
        log.warning("%s is left out: it scores a set that has no source.", folder)
        return None
    present = {*card.settings, *flat_settings(card.settings), *card.arms}
    for key in ("model.name", "source.sample", "phantom", "metrics", "encoders", "translated"):
        if key not in present:
            raise UserError(f"{path} lacks {key}. Score that run again, or move it out of {root}.")
    name = folder.relative_to(root).as_posix()
    return Run(name, card.settings, card.arms, (folder / "checkpoints").is_dir())


def _placed(outsider: Run, hosts: Sequence[Run]) -> Run:
    """Another tool, scored on a run's exported patches, takes that run's account of the data."""
    host = next((host for host in hosts if _same_images(outsider, host)), None)
    if host is None:
        return outsider
    data = {key: host.settings[key] for key in (*ROLES, "split", "split_seed")}
    phantom = outsider.settings["phantom"] or host.settings["phantom"]
    return replace(
        outsider, settings=outsider.settings | data | {"phantom": phantom, "data_range": None}
    )


def _same_images(one: Run, other: Run) -> bool:
    """A sample's digest names places, not pixels. The untranslated arm vouches for those."""
    samples = [[run.settings.get(role, {}).get("sample") for role in ROLES] for run in (one, other)]
    shared = [
        distance_names(name)[0]
        for name, encoder in one.settings["encoders"].items()
        if other.settings["encoders"].get(name) == encoder
    ]
    baselines = [
        [run.value("untranslated", name) or 0.0 for run in (one, other)]
        for name in ("dense_fraction", *shared)
    ]
    return samples[0] == samples[1] and all(math.isclose(a, b, rel_tol=1e-3) for a, b in baselines)
