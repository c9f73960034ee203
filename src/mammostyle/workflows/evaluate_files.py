"""`evaluate` on folders that any tool has written."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from mammostyle.datasets.patients import of_same_patients
from mammostyle.datasets.reading import DomainSettings
from mammostyle.datasets.record import Domain
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.evaluation.assessment import assess
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.sets.assessment import SetTrial, assess_sets
from mammostyle.evaluation.trial import StoredOutputs, Trial
from mammostyle.patches.files import ImageFiles, pair_files
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.dashboards import log_evaluation
from mammostyle.workflows.inputs import open_domain
from mammostyle.workflows.outputs import save_settings
from mammostyle.workflows.run import Run
from mammostyle.workflows.scoring import build_scorer, publish
from mammostyle.workflows.settings import RunSettings

log = logging.getLogger(__name__)

# Files skipped for these reasons are no mammograms, or were left out by the user.
_NO_LOSS = ("not a DICOM", "DICOMDIR", "lesion", "CBIS-DDSM lesion", "not listed", "left out by")


_White = Annotated[float, Field(gt=0, le=65535)] | None


@dataclass(frozen=True)
class ScoredFolder(DomainSettings):
    """A domain whose files are scored as they are. `data_range` is its stored value of white."""

    data_range: _White = None


@dataclass(frozen=True)
class ToolOutput(ScoredFolder):
    """The `translated` keys. `name` labels the tool in comparisons."""

    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class FileSettings(RunSettings):
    """The keys of `evaluate translated.root=…`."""

    source: ScoredFolder
    target: ScoredFolder
    translated: ToolOutput
    real: ScoredFolder
    trained_on: ScoredFolder
    data_range: _White

    def white(self, role: str) -> float | None:
        """The `data_range` of one folder."""
        folder: ScoredFolder = getattr(self, role)
        return folder.data_range or self.data_range


@claiming("evaluate", ["scores.json"])
def evaluate_files(settings: FileSettings) -> Run:
    """Score each image against its source or, with no source, the set against the target."""
    results = _score_pairs(settings) if settings.source.root else _score_set(settings)
    save_settings(settings, settings.output_dir)
    publish(results, settings)
    log_evaluation(settings, results)
    return Run(settings.output_dir)


def _score_pairs(settings: FileSettings) -> Results:
    if settings.real.root and not settings.target.root:
        raise UserError("real.root gives the floor of the distances to target.root. Add that too.")
    domains = _open(settings, ("source", "translated", "target", "real"))
    whites = settings.white("source"), settings.white("translated")
    source, translated = pair_files(domains["source"], domains["translated"], whites)
    scorer = build_scorer(settings if "target" in domains else replace(settings, encoders=[]))
    real_domains = {role: domain for role, domain in domains.items() if role != "translated"}
    trial = Trial(
        source,
        cohorts=[cohort(role, "given", domain.records) for role, domain in real_domains.items()],
        settings={
            "model": {"name": settings.translated.name or domains["translated"].root.name},
            "seed": settings.seed,
            "split": "given",
            "data_range": settings.data_range,
            "phantom": any(record.phantom for record in translated.records),
            **{role: _describe(settings, role, domain) for role, domain in real_domains.items()},
        },
        set_scores=settings.sets.per_arm,
    )
    if "target" in domains:
        target = ImageFiles.open(domains["target"].records, settings.white("target"), "target")
        for side, images in (("source", source), ("target", target)):
            scorer.check_count(len(images), f"The number of images in {side}.root, {len(images)},")
        trial = replace(
            trial, target=target, real=_baseline(settings, domains.get("real"), source, target)
        )
    return assess(StoredOutputs(translated), trial, scorer, settings.verdict)


def _score_set(settings: FileSettings) -> Results:
    if settings.target.root is None:
        raise UserError(
            "translated.root needs something to be compared with. Add target.root=B to score it as "
            "a set, or source.root=A to score each image against its source."
        )
    domains = _open(settings, ("translated", "target", "real", "trained_on"))
    sets = {
        role: ImageFiles.open(domain.records, settings.white(role), role)
        for role, domain in domains.items()
        if role != "real"
    }
    scorer = build_scorer(settings, paired=False)
    for role in ("translated", "target"):
        count = len(sets[role])
        if count < 2:
            raise UserError(f"{role}.root={domains[role].root} holds one image. A set needs more.")
        scorer.check_count(count, f"The number of images in {role}.root, {count},")
    unread = {
        role: [each for each in domain.skipped if not each.reason.startswith(_NO_LOSS)]
        for role, domain in domains.items()
        if role in ("translated", "trained_on")
    }
    trial = SetTrial(
        sets["translated"],
        sets["target"],
        _baseline(settings, domains.get("real"), sets["translated"], sets["target"]),
        sets.get("trained_on"),
        cohorts=[cohort(role, "given", domain.records) for role, domain in domains.items()],
        settings={
            "model": {"name": settings.translated.name or domains["translated"].root.name},
            "split": "given",
            "data_range": settings.data_range,
            **{role: _describe(settings, role, domains[role]) for role in sets},
        },
        warnings=[
            f"{len(files)} image(s) in {role}.root could not be used, and are in no score. "
            "`mammostyle inspect` says why."
            for role, files in unread.items()
            if files
        ],
        unread=sum(map(len, unread.values())),
    )
    return assess_sets(trial, scorer, settings.sets)


def _open(settings: FileSettings, roles: Iterable[str]) -> dict[str, Domain]:
    return {role: open_domain(settings, role) for role in roles if settings.domain(role).root}


def _describe(settings: FileSettings, role: str, domain: Domain) -> dict[str, object]:
    # `mammostyle export` says in its tables which dataset a folder of patches came from.
    name = domain.records[0].extra.get("domain") or domain.root.name
    return {"layout": "folder", "name": name, "data_range": settings.white(role)}


def _baseline(
    settings: FileSettings, real: Domain | None, source: ImageFiles, target: ImageFiles
) -> ImageFiles | None:
    """Distances shrink as samples grow, so the real images are cut to the other arms' number."""
    if real is None:
        return None
    if shared := of_same_patients(real.records, target.records):
        raise UserError(
            f"{len(shared)} images in real.root, such as {shared[0].file}, or their people are "
            "also in target.root, which would make the floor too low. Give images of other people."
        )
    if len(real.records) < len(source):
        log.warning("real.root has fewer images than the %d scored, and is unused.", len(source))
        return None
    drawn = sorted(real.records, key=lambda record: digest(record.fingerprint))[: len(source)]
    return ImageFiles.open(
        sorted(drawn, key=lambda record: record.file), settings.white("real"), "real"
    )
