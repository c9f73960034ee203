"""`mammostyle evaluate` on folders that any tool has written."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from mammostyle.cli.config import Config
from mammostyle.cli.inputs import open_domain
from mammostyle.cli.testing import ScoringKeys, build_scorer
from mammostyle.datasets.patients import of_same_patients
from mammostyle.datasets.record import Domain
from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.evaluation.assessment import StoredOutputs, Trial, assess
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.patches.files import ImageFiles, pair_files
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileKeys:
    data_range: Annotated[float, Field(gt=0, le=65535)] | None


def score_files(config: Config) -> Results:
    data_range = parse(FileKeys, config).data_range
    given = [side for side in ("target", "real") if config[side]["root"] is not None]
    if given == ["real"]:
        raise UserError("real.root gives the floor of the distances to target.root. Add that too.")
    domains = {side: open_domain(config, side) for side in ("source", "translated", *given)}
    source, translated = pair_files(domains["source"], domains["translated"], data_range)
    unstyled: Config = {} if "target" in domains else {"encoders": []}
    scorer = build_scorer(config | unstyled, parse(Hardware, config["trainer"], "trainer").device)
    trial = Trial(
        source,
        cohorts=[cohort(side, "given", domains[side].records) for side in ("source", *given)],
        settings={
            "model": {"name": config["translated"]["name"] or domains["translated"].root.name},
            "seed": config["seed"],
            "split": "given",
            "data_range": data_range,
            "phantom": any(record.phantom for record in translated.records),
            **{side: describe(domains[side]) for side in ("source", *given)},
        },
        set_scores=parse(ScoringKeys, config).sets.per_arm,
    )
    if "target" in domains:
        target = ImageFiles.open(domains["target"].records, data_range)
        for side, images in (("source", source), ("target", target)):
            scorer.check_count(len(images), f"The number of images in {side}.root, {len(images)},")
        real = floor(domains["real"], source, target) if "real" in domains else None
        trial = replace(trial, target=target, real=real)
    return assess(StoredOutputs(translated), trial, scorer, parse(ScoringKeys, config).verdict)


def describe(domain: Domain) -> dict[str, str]:
    # `mammostyle export` says in its tables which dataset a folder of patches came from.
    return {"layout": "folder", "name": domain.records[0].extra.get("domain") or domain.root.name}


def floor(real: Domain, source: ImageFiles, target: ImageFiles) -> ImageFiles | None:
    """Distances shrink as samples grow, so the floor is cut to the size of the other arms."""
    if shared := of_same_patients(real.records, target.records):
        raise UserError(
            f"{len(shared)} images in real.root, such as {shared[0].file}, or their people are "
            "also in target.root, which would make the floor too low. Give images of other people."
        )
    if len(real.records) < len(source):
        log.warning("real.root has fewer images than the %d scored, and is unused.", len(source))
        return None
    drawn = sorted(real.records, key=lambda record: digest(record.fingerprint))[: len(source)]
    return ImageFiles.open(sorted(drawn, key=lambda record: record.file), source.data_range)
