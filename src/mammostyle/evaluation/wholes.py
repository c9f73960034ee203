"""Examining a trial's whole mammograms, and picturing a few."""

import torch

from mammostyle.evaluation import views
from mammostyle.evaluation.batches import shared
from mammostyle.evaluation.fidelity.examination import Examination
from mammostyle.evaluation.fidelity.examiner import examine_all
from mammostyle.evaluation.results import Shown
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.trial import Trial
from mammostyle.patches.image_set import ImageSet
from mammostyle.translator import Translator


def examine_wholes(
    translator: Translator, trial: Trial, scorer: Scorer
) -> tuple[list[Examination], list[Shown]]:
    """The examinations of the whole images, and pictures of a few, or else of the sets' own."""
    source, target, examiner = trial.source, trial.target, trial.examiner
    framing = views.Framing.of(source.records[0], examiner)

    def whole(index: int) -> tuple[Examination, list[Shown]]:
        written = trial.wholes[index]()
        pictures = framing.pictures(written.view) if index < views.VIEWS else []
        return examine_all([written.case], scorer.batches.device), pictures

    def view(images: ImageSet, index: int) -> views.View:
        seeds = range(index, index + 1)
        layers = [scorer.batches.read(images, seeds)]
        if images is source:
            layers.append(translator(layers[0], seeds=seeds).to(layers[0]))
        tissue = examiner.tissue(layers[0])[0]
        return views.View(images.records[index], torch.cat(layers)[:, 0], tissue)

    done = shared(whole, range(len(trial.wholes)), "Examining")
    others = [each() for each in trial.real_wholes]
    if not done:
        people = list(source.people)
        firsts = [people.index(each) for each in list(dict.fromkeys(people))[: views.VIEWS]]
        others = [view(source, index) for index in firsts]
        if target:
            chosen = views.counterparts([each.record for each in others], target.records)
            others += [view(target, index) for index in chosen]
    pictures = [*(each for _, each in done), *map(framing.pictures, others)]
    return [each for each, _ in done], views.arranged(pictures, stretch=bool(done))
