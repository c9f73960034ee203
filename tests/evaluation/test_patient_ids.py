from dataclasses import dataclass, field, replace

import pytest
import torch
from trials import Images, patches, sound, styled

from mammostyle.evaluation.assessment import assess
from mammostyle.evaluation.breakdown import cohort
from mammostyle.evaluation.findings import Finding, without_passes
from mammostyle.evaluation.patient_ids import missing_ids, told_apart
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets.assessment import SetTrial, assess_sets
from mammostyle.evaluation.sets.verdict import SetSettings
from mammostyle.evaluation.settings import KernelSettings, MetricSettings
from mammostyle.evaluation.trial import Trial
from mammostyle.evaluation.verdict import Thresholds


@dataclass(frozen=True, eq=False)
class Changed(Images):
    changes: dict = field(default_factory=dict)

    @property
    def records(self):
        return [
            replace(record, fingerprint=f"{self.key} {record.fingerprint}", **self.changes)
            for record in super().records
        ]


def exams(pixels, name="a"):
    return Changed(pixels, name, {"stand_in": True})


@pytest.fixture
def scorer(tmp_path):
    settings = MetricSettings(batch_size=24, kid=KernelSettings(3, 8))
    return Scorer([], settings, tmp_path, torch.device("cpu"))


def test_a_translator_cannot_pass_if_only_its_training_images_lack_ids(scorer):
    trial = Trial(Images(patches(0)))
    known = assess(sound, trial, scorer, Thresholds()).analysis
    training = cohort("target", "train", exams(styled(1)).records)
    doubted = assess(sound, replace(trial, cohorts=[training]), scorer, Thresholds()).analysis

    assert "pass" in {check.outcome for each in known.verdict.values() for check in each.checks}
    outcomes = {check.outcome for each in doubted.verdict.values() for check in each.checks}
    assert outcomes == {each.outcome for each in doubted.verdict.values()} == {"inconclusive"}
    assert "person_pattern" in doubted.warnings[-1]


def test_a_set_needs_the_ids_of_its_real_images_alone(scorer):
    generated, target, trained_on = torch.rand(3, 4, 1, 128, 128, generator=torch.manual_seed(0))

    def privacy(target):
        trial = SetTrial(exams(generated), target, trained_on=Images(trained_on, "c"))
        return assess_sets(trial, scorer, SetSettings()).analysis.verdict["privacy"].outcome

    assert (privacy(Images(target, "b")), privacy(exams(target, "b"))) == ("pass", "inconclusive")


def test_the_warning_names_the_set_that_lacks_ids():
    pixels = torch.zeros(2, 1, 1, 1)
    (warning,) = missing_ids({"source": Images(pixels), "target": exams(pixels)}, [])
    assert warning.startswith("2 images have no known person (target)")


def test_a_failure_stands():
    verdict = {"shift": Finding("fail", "The tissue is shifted.", [])}
    assert without_passes(verdict) == verdict


@pytest.mark.parametrize(("issuer", "name"), [("here", "a0"), ("there", "a0 of target")])
def test_intervals_take_equal_numbers_for_one_patient_only_at_one_site(issuer, name):
    source = Changed(torch.zeros(2, 1, 1, 1), changes={"issuer": "here"})
    target = Changed(torch.ones(2, 1, 1, 1), changes={"issuer": issuer})
    assert told_apart(target, [source], "target").people == [name, name]
