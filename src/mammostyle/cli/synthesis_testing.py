"""The scoring that a progressive GAN's run ends with, and `evaluate` repeats."""

from collections.abc import Mapping

import torch

from mammostyle.checkpoints.synthesis import SynthesisCheckpoint
from mammostyle.cli.config import Config, Request
from mammostyle.cli.evaluate_sets import score_sets
from mammostyle.cli.inputs import Parts, RunKeys
from mammostyle.cli.synthesis_inputs import reopen_run
from mammostyle.cli.testing import build_scorer, describe_domain, describe_training
from mammostyle.datasets.splits import SPLITS, Split
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets.assessment import SetTrial
from mammostyle.inference.samples import Samples
from mammostyle.patches.whole import WholeImages
from mammostyle.settings import parse
from mammostyle.training.hardware import Hardware


def build_set_scorer(config: Config, device: torch.device) -> Scorer:
    """No score of a pair is taken, so the weights of DISTS are not asked for."""
    return build_scorer(config | {"metrics": config["metrics"] | {"dists": False}}, device)


def check_counts(scorer: Scorer, images: Mapping[Split, WholeImages], split: Split) -> None:
    for each in ("train", split):
        count = len(images[each])
        scorer.check_count(count, f"The number of the target's {each} images, {count},")


def score_synthesiser(
    config: Config,
    checkpoint: SynthesisCheckpoint,
    scorer: Scorer,
    parts: Parts,
    images: Mapping[Split, WholeImages],
    split: Split,
) -> Results:
    """Distances shrink as sets grow, so there are only as many samples as the floor can match."""
    seed, run = parse(RunKeys, config).split_seed, checkpoint.provenance
    floor = images["train"].first(run.config["selection"]["images"])
    synthesiser = checkpoint.synthesiser.to(scorer.batches.device)
    trial = SetTrial(
        Samples(synthesiser, synthesiser.conditions.draw(len(floor), seed), seed, run.phantom),
        target=images[split],
        real=floor,
        trained_on=images["train"],
        cohorts=[cohort("target", each, parts[each]) for each in SPLITS],
        settings={
            "phantom": run.phantom,
            "model": run.config["model"],
            "step": checkpoint.step,
            **describe_training(run.config),
            "split": split,
            "split_seed": seed,
            "target": describe_domain(config, "target"),
        },
        warnings=checkpoint.warnings,
    )
    return score_sets(config, trial, scorer)


def score_again(
    request: Request, checkpoint: SynthesisCheckpoint, split: Split
) -> tuple[Config, Results]:
    limit = checkpoint.provenance.config["selection"]["images"]
    config, parts, images = reopen_run(request, checkpoint, ["train", split], limit)
    scorer = build_set_scorer(config, parse(Hardware, config["trainer"], "trainer").device)
    check_counts(scorer, images, split)
    return config, score_synthesiser(config, checkpoint, scorer, parts, images, split)
