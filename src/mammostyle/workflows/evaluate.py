"""`evaluate` on a checkpoint."""

from dataclasses import dataclass
from typing import Literal

from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.evaluation.results import Results
from mammostyle.models import translates
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.dashboards import log_evaluation
from mammostyle.workflows.inputs import open_run_domains
from mammostyle.workflows.outputs import save_settings
from mammostyle.workflows.run import Run
from mammostyle.workflows.scoring import build_scorer, publish, score_checkpoint
from mammostyle.workflows.settings import CheckpointSettings
from mammostyle.workflows.synthesis import check_counts, reopen_run, score_synthesiser


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(CheckpointSettings):
    """The keys of `evaluate checkpoint=…`."""

    split: Literal["validation", "test"]


@claiming("evaluate", ["scores.json"])
def evaluate(settings: EvaluateSettings) -> Run:
    """Score a checkpoint on the test patients, or the validation patients, of its run."""
    results = (_translator if translates(settings.model.name) else _synthesiser)(settings)
    save_settings(settings, settings.output_dir)
    publish(results, settings)
    log_evaluation(settings, results)
    return Run(settings.output_dir)


def _translator(settings: EvaluateSettings) -> Results:
    checkpoint = read_checkpoint(settings.checkpoint, settings.direction)
    domains = open_run_domains(settings, checkpoint.known)
    scorer, count = build_scorer(settings), settings.data.patches[settings.split]
    scorer.check_count(count, f"data.patches.{settings.split}={count}")
    return score_checkpoint(settings, checkpoint, scorer, domains, settings.split)


def _synthesiser(settings: EvaluateSettings) -> Results:
    checkpoint = read_synthesiser(settings.checkpoint)
    limit = checkpoint.provenance.config["selection"]["images"]
    parts, images = reopen_run(settings, checkpoint, ["train", settings.split], limit)
    scorer = build_scorer(settings, paired=False)
    check_counts(scorer, images, settings.split)
    return score_synthesiser(settings, checkpoint, scorer, parts, images, settings.split)
