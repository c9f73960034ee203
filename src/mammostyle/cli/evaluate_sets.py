"""Scoring a set that has no source: two folders for `evaluate`, or a GAN's samples."""

from mammostyle.cli.config import Config
from mammostyle.cli.evaluate_files import FileKeys, describe, floor
from mammostyle.cli.inputs import open_domain
from mammostyle.cli.testing import ScoringKeys, build_scorer
from mammostyle.errors import UserError
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets.assessment import SetTrial, assess_sets
from mammostyle.patches.files import ImageFiles
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware

# Files skipped for these reasons are no mammograms, or were left out by the user.
_NO_LOSS = ("not a DICOM", "DICOMDIR", "lesion", "CBIS-DDSM lesion", "not listed", "left out by")


def score_sets(config: Config, trial: SetTrial, scorer: Scorer) -> Results:
    """For `publish` to write. In a process group, every rank must call this."""
    return assess_sets(trial, scorer, parse(ScoringKeys, config).sets)


def score_folders(config: Config) -> Results:
    if config["target"]["root"] is None:
        raise UserError(
            "translated.root needs something to be compared with. Add target.root=B to score it as "
            "a set, or source.root=A to score each image against its source."
        )
    data_range = parse(FileKeys, config).data_range
    roles = ("translated", "target", "real", "trained_on")
    domains = {
        role: open_domain(config, role) for role in roles if config[role]["root"] is not None
    }
    sets = {
        role: ImageFiles.open(domain.records, data_range)
        for role, domain in domains.items()
        if role != "real"
    }
    # No score of a pair is taken, so the weights of DISTS are not asked for.
    unpaired = config | {"metrics": config["metrics"] | {"dists": False}}
    scorer = build_scorer(unpaired, parse(Hardware, config["trainer"], "trainer").device)
    for role in roles[:2]:
        count = len(sets[role])
        if count < 2:
            raise UserError(f"{role}.root={domains[role].root} holds one image. A set needs more.")
        scorer.check_count(count, f"The number of images in {role}.root, {count},")
    real = floor(domains["real"], sets["translated"], sets["target"]) if "real" in domains else None
    unread = {
        role: [each for each in domain.skipped if not each.reason.startswith(_NO_LOSS)]
        for role, domain in domains.items()
        if role in ("translated", "trained_on")
    }
    trial = SetTrial(
        sets["translated"],
        sets["target"],
        real,
        sets.get("trained_on"),
        cohorts=[cohort(role, "given", domain.records) for role, domain in domains.items()],
        settings={
            "model": {"name": config["translated"]["name"] or domains["translated"].root.name},
            "split": "given",
            "data_range": data_range,
            **{role: describe(domains[role]) for role in sets},
        },
        warnings=[
            f"{len(files)} image(s) in {role}.root could not be used, and are in no score. "
            "`mammostyle inspect` says why."
            for role, files in unread.items()
            if files
        ],
        unread=sum(map(len, unread.values())),
    )
    return score_sets(config, trial, scorer)
