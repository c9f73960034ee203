"""The scored runs below a folder: what each is a run of, and how it was scored."""

import logging
import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mammostyle.errors import UserError
from mammostyle.evaluation.results import Analysis
from mammostyle.evaluation.scorecard import Arms, Scorecard
from mammostyle.evaluation.style import distance_names
from mammostyle.report.comparison.folders import folders_holding
from mammostyle.report.saved_settings import domain_name, flat_settings, task_name
from mammostyle.settings import is_within

log = logging.getLogger(__name__)

ROLES = ("source", "target")
_CHANGE_NO_SCORE = ("metrics.batch_size", "metrics.side_studies", "metrics.dists", "metrics.extra")
# Keys that change some scores only, with a pattern for the names of those.
_CHANGE_SOME = {
    "metrics.ssim_window": "^ssim",
    "metrics.registration": "^shift_px|_cropped|_registered|^sharpness_kept",
    "metrics.kid": "^(kid|kd_)(?!.*(all_pairs|between_people))",
    "metrics.fid_precision": "(^|gap_closed_)(fid|fd_)",
    "metrics.dists_weights": "^dists",
}


@dataclass(frozen=True)
class Run:
    """The saved scores of one run."""

    folder: str
    """Relative to the folder that was searched."""
    settings: dict[str, Any]
    arms: Arms
    ended_training: bool
    """Whether these are the scores that `train` gave, rather than a later `evaluate`."""
    path: Path
    analysis: Analysis | None = None
    """None if only the scores were kept."""
    adopted: dict[str, Any] = field(default_factory=dict)
    """How the first run on the same images describes them."""

    @property
    def task(self) -> str:
        """Its domains, such as `cbis → vdm`."""
        return task_name(self.settings | self.adopted)

    @property
    def card(self) -> Scorecard:
        """Its settings and scores."""
        return Scorecard(self.settings, self.arms)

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
        settings = self.settings | self.adopted
        found = self._only("phantom", "split", "data_range", "metrics")
        found["split_seed"] = settings.get("split_seed")
        # Unlike the package's version, this one rises only when the same run would score otherwise.
        found["scoring"] = settings.get("scoring", 1)
        for role in ROLES:
            domain = settings.get(role, {})
            found[f"{role}.patches"] = domain.get("patches")
            found |= flat_settings(domain.get("preprocessing", {}), f"{role}.preprocessing.")
            found.pop(f"{role}.preprocessing.mask", None)
        free = (*_CHANGE_NO_SCORE, *_CHANGE_SOME)
        return {key: value for key, value in found.items() if not is_within(key, free)}

    @property
    def particulars(self) -> dict[str, Any]:
        """What differs between tasks by right, but must agree within one task or domain."""
        settings, found = self.settings | self.adopted, {}
        for role in filter(settings.__contains__, ROLES):
            domain = settings[role]
            found[f"{role}.sample of {self.task}"] = domain["sample"]
            if "preprocessing" in domain:
                mask = domain["preprocessing"]["mask"]
                found[f"preprocessing.mask of {domain_name(settings, role)}"] = mask
        return found

    @property
    def methods(self) -> dict[str, tuple[Any, list[str]]]:
        """Each setting that changes only some of its scores: the value, and those scores."""
        patterns = dict(_CHANGE_SOME)
        for encoder in self.settings["encoders"]:
            distances = "|".join(map(re.escape, distance_names(encoder)))
            patterns[f"encoders.{encoder}"] = f"(^|_)({distances})(_|$)|^{re.escape(encoder)}_"
        defined = [name for name, each in self.arms["translated"].items() if each.value is not None]
        return {
            key: (value, names)
            for section, pattern in patterns.items()
            if (names := [name for name in defined if re.search(pattern, name)])
            for key, value in self._only("metrics", "encoders").items()
            if is_within(key, [section])
        }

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
    hosts = sorted(runs, key=_is_outsider)
    return [_placed(run, next(h for h in hosts if _same_images(run, h))) for run in runs]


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
    analysis = Analysis.load(folder) if (folder / "analysis.json").exists() else None
    return Run(name, card.settings, card.arms, (folder / "checkpoints").is_dir(), folder, analysis)


def _is_outsider(run: Run) -> bool:
    return "preprocessing" not in run.settings["source"]


def _placed(run: Run, host: Run) -> Run:
    """Runs on the same images have one task, whatever their folders and settings were called."""
    data = {key: host.settings[key] for key in (*ROLES, "split_seed") if key in host.settings}
    if not _is_outsider(run) or _is_outsider(host):
        return replace(run, adopted=data)
    # Another tool was scored on the host's exported patches, and knows no more of them.
    phantom = run.settings["phantom"] or host.settings["phantom"]
    data |= {"split": host.settings["split"], "phantom": phantom, "data_range": None}
    return replace(run, settings=run.settings | data)


def _same_images(one: Run, other: Run) -> bool:
    """Equal digests, and equal scores for the untranslated images."""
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
