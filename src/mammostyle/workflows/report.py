"""`report`, and the page that ends `train` and `evaluate`."""

import os
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from mammostyle.errors import UserError
from mammostyle.evaluation.results import Results
from mammostyle.report.answer import Origin
from mammostyle.report.page import write_report
from mammostyle.settings import Config, flatten
from mammostyle.workflows.differences import as_overrides
from mammostyle.workflows.outputs import load_config
from mammostyle.workflows.results import Result
from mammostyle.workflows.run import load_run

_READING = ("person_pattern", "spacing_mm")


@dataclass(frozen=True)
class Sharing:
    """The `report` keys. None is as the run had it."""

    shareable: bool | None


@dataclass(frozen=True)
class RedrawSettings:
    """The keys of `report`."""

    run: Path | None
    report: Sharing


def report(settings: RedrawSettings) -> Result:
    """Replace a run's page with one drawn from its saved results."""
    if settings.run is None:
        raise UserError("Give the folder of a run or an evaluation: mammostyle report RUN.")
    run, shareable = load_run(settings.run), settings.report.shareable
    results, saved, origin = run.results, run.folder / "config.yaml", Origin()
    if not os.access(run.folder, os.W_OK):
        raise UserError(f"{run.folder} is not a folder that you can write to. Copy it, and retry.")
    if saved.exists():
        config = load_config(saved)
        origin = origin_of(results, config, run.folder)
        shareable = config["report"]["shareable"] if shareable is None else shareable
    day = date.fromtimestamp((run.folder / "scores.json").stat().st_mtime).isoformat()
    origin = replace(origin, name=run.folder.name, day=day)
    write_report(results, run.report, shareable=bool(shareable), origin=origin)
    holds = "no mammogram or identifier" if shareable else "mammograms and file names"
    return Result(run.folder, [f"{run.report} is drawn, and holds {holds}."])


def origin_of(results: Results, config: Config, folder: Path) -> Origin:
    """The keys for the page's commands, from the configuration of the run in `folder`."""
    saved, data = results.scorecard.settings, config["data"]
    backward = saved.get("direction") == "backward"
    start, end = ("target", "source") if backward else ("source", "target")
    checkpoint = config.get("checkpoint") or folder
    training = {"experiment": saved["experiment"]} if saved.get("experiment") else {}
    if "direction" in saved:
        training |= {f"data.{key}": data[key] for key in ("spacing_mm", "long_side")}
    files = {
        "translated.root": config.get("translated", {}).get("root") or "T",
        "real.root": config.get("real", {}).get("root"),
        "data_range": config.get("data_range"),
        "metrics": "basic",
        "encoders": config["encoders"],
        "metrics.kid.subset_size": config["metrics"]["kid"]["subset_size"],
    }
    return Origin(
        name=folder.name,
        model=[f"checkpoint={checkpoint}", *["direction=backward"] * backward],
        source=_domain(config[start], "source") or Origin.source,
        target=_domain(config[end], "target") or Origin.target,
        training=as_overrides(training),
        files=as_overrides({key: value for key, value in files.items() if value}),
    )


def _domain(keys: Config, role: str) -> list[str]:
    if not keys["root"]:
        return []
    given = {f"domain@{role}": keys["layout"]} if keys["layout"] != "folder" else {}
    given |= {f"{role}.{key}": keys[key] for key in ("root", *_READING) if keys.get(key)}
    return as_overrides(given | dict(flatten(keys["where"], f"{role}.where.")))
