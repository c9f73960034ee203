"""`report.html`: one page that opens offline, made from saved results alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mammostyle.atomic import atomic_path
from mammostyle.evaluation.results import Results
from mammostyle.report import figures, galleries, glossary, sets, tables
from mammostyle.report.saved_settings import flat_settings, spelled, task_name
from mammostyle.report.sharing import anonymous


def write_report(results: Results, path: Path, *, shareable: bool = False) -> None:
    """Write the HTML report. `shareable` leaves out every mammogram and every identifier."""
    page = _render(anonymous(results) if shareable else results, shareable)
    with atomic_path(path) as draft:
        # A file name need not be valid Unicode.
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _render(results: Results, shareable: bool) -> str:
    environment = Environment(
        loader=PackageLoader("mammostyle.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"score_cell": tables.score_cell, "shade": figures.shade}
    settings, analysis = results.scorecard.settings, results.analysis
    shared = {
        "shareable": shareable,
        "settings": settings,
        "verdict": analysis.verdict,
        "warnings": analysis.warnings,
        "arm_names": list(results.scorecard.arms),
        "cohort": tables.cohort(analysis.cohorts),
        "checksums": _checksums(settings),
        "listing": _listing(settings),
    }
    if results.scorecard.is_unpaired:
        return environment.get_template("sets.html").render(shared | sets.page_parts(results))
    return environment.get_template("report.html").render(
        shared,
        task=task_name(settings),
        model=settings.get("model", {}).get("name", "A translator"),
        terms=glossary.all_terms(settings["encoders"]),
        arms=tables.arm_tables(results.scorecard),
        differences=tables.differences(results),
        lesions=tables.lesions(analysis),
        subgroups=tables.subgroups(results),
        side_studies=list(tables.side_studies(analysis)),
        spearman=figures.spearman(results.per_image),
        scatter=figures.psnr_against_ssim(results.per_image),
        registration=figures.registration(results.per_image),
        galleries=galleries.galleries(results),
        colour_bar="" if shareable else galleries.colour_bar(),
        difference_limit=galleries.DIFFERENCE_LIMIT,
    )


def _checksums(settings: Mapping[str, Any]) -> dict[str, str]:
    found = {name: encoder["checksum"] for name, encoder in settings["encoders"].items()}
    found["DISTS"] = settings["metrics"].get("dists_weights")
    return {name: checksum for name, checksum in found.items() if checksum}


def _listing(settings: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Each section's keys and values. Those that stand in no section come first."""
    sections: dict[str, dict[str, str]] = {"run": {}}
    for key, value in flat_settings(settings).items():
        section, _, rest = key.partition(".") if "." in key else ("run", "", key)
        if section != "undefined":
            sections.setdefault(section, {})[rest] = spelled(value)
    return sections
