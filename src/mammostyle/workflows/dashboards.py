"""What a dashboard is told of a job: its name, its tags and the settings that it may see."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from mammostyle.evaluation.results import Results
from mammostyle.report.page import write_report
from mammostyle.settings import Config, flatten, is_path, is_within, key_of, plain
from mammostyle.training.loggers import Dashboard, open_logs
from mammostyle.versions import versions
from mammostyle.workflows.settings import RunSettings

# Like paths, filters and patterns can name patients and hospitals.
_PRIVATE = (".where", "factory", "person_pattern")


def run_name(config: Config, swept: Iterable[str] = ()) -> str:
    """`logger.name` or else the task and model, followed by the `swept` overrides."""
    given = config["logger"].get("name")
    words = [given] if given else _task_and_model(config)
    for override in swept:
        key = key_of(override)
        if _is_shown(key, config["logger"]) and (given or key not in ("task", "model")):
            words.append(re.sub(r"(?<==)\d+\.\d{5,}(e-\d+)?$", _rounded, override.lstrip("+")))
    return " ".join(words)


def introduce(settings: RunSettings, *, phantom: bool) -> tuple[Dashboard, dict[str, Any]]:
    """The `logger` keys with the name and tags filled in, and the flat configuration to show."""
    config = plain(settings)
    ours = [*_task_and_model(config), settings.experiment, "phantom" if phantom else None]
    tags = tuple(dict.fromkeys([*settings.logger.tags, *filter(None, ours)]))
    shown = {key: value for key, value in flatten(config) if _is_shown(key, config["logger"])}
    dashboard = settings.logger
    if dashboard.kind == "wandb":
        dashboard = replace(dashboard, name=run_name(config), tags=tags)
    return dashboard, shown | versions() | {"phantom": phantom}


def log_evaluation(settings: RunSettings, results: Results) -> None:
    """Give the dashboard, if there is one, the scores of an `evaluate`."""
    scored = results.scorecard.settings
    dashboard, shown = introduce(settings, phantom=scored["phantom"])
    # Nothing was trained here, and another tool's files come from no model of ours.
    idle = ("trainer", "selection", "experiment", *(() if "step" in scored else ["model"]))
    shown = {key: value for key, value in shown.items() if not is_within(key, idle)}
    if dashboard.kind == "wandb":
        name = settings.logger.name or f"evaluate {dashboard.name}"
        dashboard = replace(dashboard, name=name, tags=(*dashboard.tags, "evaluate"))
    with open_logs(dashboard, settings.output_dir, shown) as logs:
        split = "validation" if scored.get("split") == "validation" else "test"
        logs.results(results, split, write_report)


def _task_and_model(config: Config) -> list[str]:
    model, layouts = config["model"]["name"], [config[s]["layout"] for s in ("source", "target")]
    if tool := config.get("translated"):
        return [(tool["name"] or "files")[:64]]
    if model == "progan":
        return [layouts[1], model]
    if config.get("direction") == "backward":
        layouts.reverse()
    return ["folders" if set(layouts) == {"folder"} else "_to_".join(layouts), model]


def _is_shown(key: str, dashboard: Mapping[str, Any]) -> bool:
    is_private = is_path(key) or any(word in key for word in _PRIVATE)
    return bool(dashboard.get("share_patient_data")) or not is_private


def _rounded(number: re.Match[str]) -> str:
    return f"{float(number[0]):.3g}"
