"""`report.html`: one page that opens offline, made from saved results alone."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from mammostyle.evaluation.results import Results
from mammostyle.report import figures, galleries, sets, tables
from mammostyle.report.answer import Origin, answer, is_equalised
from mammostyle.report.rendering import write_page
from mammostyle.report.saved_settings import domain_name, flat_settings, spelled, task_name
from mammostyle.report.sharing import anonymous


def write_report(
    results: Results, path: Path, *, shareable: bool = False, origin: Origin | None = None
) -> None:
    """Write the HTML report. `shareable` leaves out every mammogram and every identifier.

    `origin` gives the run's name, and the folders for the commands that the page suggests.
    """
    origin = origin or Origin()
    if shareable:
        results, origin = anonymous(results), Origin(day=origin.day)
    card, analysis = results.scorecard, results.analysis
    day = date.fromisoformat(text) if (text := analysis.date or origin.day) else None
    shared = {
        "shareable": shareable,
        "name": origin.name,
        "day": f"{day.day} {day:%B %Y}" if day else "",
        "answer": answer(card, analysis, origin),
        "settings": card.settings,
        "verdict": analysis.verdict,
        "warnings": analysis.warnings,
        "arm_names": list(card.arms),
        "cohort": tables.cohort(analysis.cohorts),
        "checksums": _checksums(card.settings),
        "listing": _listing(card.settings),
        "score_cell": tables.score_cell,
    }
    if card.is_unpaired:
        write_page("sets.html", shared | sets.page_parts(results), path)
    else:
        write_page("report.html", shared | _page_parts(results), path)


def _page_parts(results: Results) -> dict[str, Any]:
    card, analysis = results.scorecard, results.analysis
    return {
        "task": task_name(card.settings),
        "sites": {
            r: domain_name(card.settings, r) for r in ("source", "target") if r in card.settings
        },
        "model": card.settings.get("model", {}).get("name", "another tool"),
        "equalised": is_equalised(card),
        "is_current": analysis.date is not None,
        "coverage": analysis.coverage,
        "arms": tables.arm_tables(card),
        "differences": tables.differences(results),
        "lesions": tables.lesions(analysis),
        "subgroups": tables.subgroups(results),
        "side_studies": list(tables.side_studies(analysis)),
        "tone_curve": figures.tone_curve(analysis.tone_curve),
        "spectra": figures.spectra(analysis.spectra),
        "spearman": figures.spearman(results.per_image),
        "shade": figures.shade,
        "scatter": figures.psnr_against_ssim(results.per_image),
        "shifts": figures.shifts(results.per_image),
        "registered": figures.before_and_after_registration(results.per_image),
        "galleries": galleries.galleries(zip(analysis.examples, results.pictures, strict=True)),
    }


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
