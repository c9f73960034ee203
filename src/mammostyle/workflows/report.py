"""`report`, and the page that ends `train` and `evaluate`."""

import os
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from mammostyle.errors import UserError
from mammostyle.evaluation.scorecard import Scorecard
from mammostyle.report.answer import Origin
from mammostyle.report.page import write_report
from mammostyle.settings import Config, as_overrides
from mammostyle.workflows.differences import domain_overrides
from mammostyle.workflows.outputs import load_config
from mammostyle.workflows.results import Result
from mammostyle.workflows.run import load_run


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
    results = run.results
    if not os.access(run.folder, os.W_OK):
        raise UserError(f"{run.folder} is not a folder that you can write to. Copy it, and retry.")
    if shareable is None and (saved := run.folder / "config.yaml").exists():
        shareable = load_config(saved)["report"]["shareable"]
    origin = saved_origin(results.scorecard, run.folder)
    write_report(results, run.report, shareable=bool(shareable), origin=origin)
    holds = "no mammogram or identifier" if shareable else "mammograms and file names"
    return Result(run.folder, [f"{run.report} is drawn, and holds {holds}."])


def saved_origin(card: Scorecard, folder: Path) -> Origin:
    """That of a finished run, as far as its folder still tells."""
    saved = folder / "config.yaml"
    origin = origin_of(card, load_config(saved), folder) if saved.exists() else Origin(folder.name)
    return replace(origin, day=str(date.fromtimestamp((folder / "scores.json").stat().st_mtime)))


def origin_of(card: Scorecard, config: Config, folder: Path) -> Origin:
    """The keys for the page's commands, from the configuration of the run in `folder`."""
    saved, data = card.settings, config["data"]
    backward = saved.get("direction") == "backward"
    start, end = ("target", "source") if backward else ("source", "target")
    checkpoint = config.get("checkpoint") or folder
    training = {"experiment": saved["experiment"]} if saved.get("experiment") else {}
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
        source=domain_overrides(config[start], "source") or Origin.source,
        target=domain_overrides(config[end], "target") or Origin.target,
        training=as_overrides(training) if "direction" in saved else Origin.training,
        files=as_overrides({key: value for key, value in files.items() if value}),
    )
