import io
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from PIL import Image
from trials import Images, patches, sound

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.evaluation.assessment import Trial, assess
from mammostyle.evaluation.intervals import Estimate, interval
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets import scores
from mammostyle.evaluation.sets.assessment import SetTrial, assess_sets
from mammostyle.evaluation.sets.framing import Framed, resized
from mammostyle.evaluation.sets.set_statistics import set_statistics
from mammostyle.evaluation.sets.verdict import SetSettings
from mammostyle.evaluation.settings import KernelSettings, MetricSettings
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.imaging.read import read_mammogram
from mammostyle.metrics import MSSSIMDiversity, SlicedWasserstein
from mammostyle.networks.encoders import load_encoder
from mammostyle.report.page import write_report

pytestmark = pytest.mark.slow

COUNT = 24


class People(Images):
    """Each image is of another person."""

    @property
    def people(self):
        return [f"{self.name}{index}" for index in range(len(self))]


@cache
def phantoms():
    anatomies = (grow_anatomy(person, long_side=128, findings=()) for person in range(2 * COUNT))
    images = (torch.tensor(render(each, SCANNERS["vdm"], 0)).float() for each in anatomies)
    return torch.cat([resized(image[None, None], (64, 48)) for image in images])


@pytest.fixture(scope="module", params=["phantoms", "mammograms"])
def halves(request):
    if request.param == "phantoms":
        return phantoms().split(COUNT)
    files = sorted(request.getfixturevalue("samples").glob("cbis_masses/images/*"))[: 2 * COUNT]
    images = (torch.from_numpy(read_mammogram(file).pixels)[None, None] for file in files)
    return torch.cat([resized(image, (64, 64)) for image in images]).split(COUNT)


@pytest.fixture
def scorer(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "PAIRS", 30)
    return Scorer([], MetricSettings(kid=KernelSettings(2, 2)), tmp_path, torch.device("cpu"))


@pytest.fixture
def judged(scorer):
    def results(images, target, **others):
        real = People(target, "real")
        trial = SetTrial(People(images, "ours"), real, **{"trained_on": real} | others)
        return assess_sets(trial, scorer, SetSettings())

    return results


def outcomes(results):
    return {topic: finding.outcome for topic, finding in results.analysis.verdict.items()}


def grainy(images):
    grain = torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    return (images + 0.005 * grain).clamp(0, 1)


def reencoded(image):
    file = io.BytesIO()
    Image.fromarray((image[0] * 255).byte().numpy()).save(file, "jpeg", quality=90)
    return torch.from_numpy(np.asarray(Image.open(file)) / 255).float()[None]


def test_a_second_real_set_passes(halves, judged):
    assert outcomes(judged(*halves)) == {"variety": "pass", "privacy": "pass"}


def test_a_collapsed_set_fails_on_variety_alone(halves, judged):
    results = judged(grainy(halves[0][[0] * COUNT]), halves[1])
    assert outcomes(results) == {"variety": "fail", "privacy": "pass"}
    assert [check.outcome for check in results.analysis.verdict["variety"].checks] == ["fail"] * 2
    assert results.scorecard.arms["translated"]["variety_lost"].value > 0.9


def test_mirrored_and_reencoded_copies_fail_on_privacy_alone(halves, judged):
    copies = torch.stack([reencoded(image**0.9) for image in halves[1].flip(0, 3)])
    results = judged(copies, halves[1])
    assert outcomes(results) == {"variety": "pass", "privacy": "fail"}
    assert results.scorecard.arms["translated"]["copy_share"].value == 1
    assert results.per_image.nearest_file.tolist() == results.per_image.file.tolist()[::-1]
    ours, theirs = results.pictures[0]
    assert np.abs(ours - theirs).mean() < 0.03


def test_a_few_modes_are_caught_although_random_pairs_differ(judged):
    results = judged(grainy(phantoms()[:8].repeat(3, 1, 1, 1)), phantoms()[COUNT:])
    lost, twins = results.analysis.verdict["variety"].checks
    assert lost.score.value < lost.threshold
    assert twins.outcome == "fail"


def test_one_shifted_and_inverted_copy_of_a_training_image_is_a_fault(judged):
    ours, target, training = (each.clone() for each in phantoms().split(16))
    ours[5] = 1 - training[9].roll(1, dims=1)
    results = judged(ours, target, trained_on=People(training))
    assert results.analysis.verdict["privacy"].summary.startswith("1 image copies a training")
    first = results.analysis.examples[0]
    assert (first.file, first.neighbour) == ("=5\udcff.png", "=9\udcff.png")


@pytest.mark.parametrize(("shape", "doubt"), [(None, "trained_on.root"), ((64, 64), "proportions")])
def test_a_search_that_could_miss_a_copy_passes_nothing(judged, shape, doubt):
    ours, target, training = phantoms()[:9].split(3)
    results = judged(ours, target, trained_on=shape and People(resized(training, shape)))
    assert outcomes(results)["privacy"] == "inconclusive"
    assert doubt in results.analysis.verdict["privacy"].summary


def test_one_persons_images_are_no_twins(scorer):
    doubled = Images(phantoms()[:6].repeat_interleave(2, dim=0))
    results = assess_sets(SetTrial(doubled, People(phantoms()[6:12], "b")), scorer, SetSettings())
    assert results.scorecard.arms["translated"]["twin_share"].value == 0


def test_twins_are_no_fault_where_real_images_have_them_too(judged):
    twins = judged(phantoms()[[0, 1] * 2], phantoms()[[2, 3] * 2])
    assert twins.analysis.verdict["variety"].checks[1].outcome == "inconclusive"
    assert "4 real target images also pass for copies" in " ".join(twins.analysis.warnings)


def test_blank_images_are_a_collapse(judged, tmp_path):
    results = judged(torch.zeros(3, 1, 64, 48), phantoms()[:3])
    assert outcomes(results)["variety"] == "fail"
    write_report(results, tmp_path / "report.html")
    assert "Mode collapse" in (tmp_path / "report.html").read_text()


def test_some_blank_images_are_twins_but_copy_nobody(judged):
    ours, theirs = (each.clone() for each in phantoms()[:12].split(6))
    ours[:3] = theirs[0] = 0
    results = judged(ours, theirs)
    assert results.scorecard.arms["translated"]["twin_share"].value == 0.5
    assert outcomes(results) == {"variety": "fail", "privacy": "pass"}


@pytest.mark.parametrize("shape", [(5, 4), (10, 8), (20, 16)])
def test_tiny_images_pass_nothing_and_say_why(judged, shape):
    results = judged(*resized(phantoms()[:6], shape).split(3))
    assert "pass" not in outcomes(results).values()
    undefined = results.scorecard.settings["undefined"]
    assert "32 px" in undefined["copy_share"]
    assert ("swd" in undefined, "variety_lost" in undefined) == (shape < (7,), shape < (11,))
    assert "4 images in each set" in undefined["mi_mean"]


def test_the_scores_are_those_of_the_metrics(judged):
    ours, theirs = phantoms()[:5], phantoms()[5:11]
    arms = judged(ours, theirs).scorecard.arms
    distance, diversity = SlicedWasserstein(), MSSSIMDiversity()
    for metric in (distance, diversity):
        metric.update(ours, real=False)
        metric.update(theirs, real=True)
    found = [arms["translated"][name] for name in ("swd", "ms_ssim_within", "ms_ssim_between")]
    expected = [distance.compute(), *(diversity.compute()[k] for k in ("within", "between"))]
    assert [each.value for each in found] == pytest.approx([*map(float, expected)], rel=1e-5)


def test_the_interval_of_pairs_follows_their_people_not_their_number(scorer, monkeypatch):
    # With x + y as a pair's score, the mean is twice that of x, and so is its standard error.
    monkeypatch.setattr(scores, "PAIRS", 1000)
    monkeypatch.setattr(scores, "ms_ssim", lambda x, y: (x + y).mean(dim=(1, 2, 3)))
    greys = torch.linspace(0, 1, 20) ** 2
    images = People(greys.view(-1, 1, 1, 1).expand(-1, 1, 11, 11).clone())
    surveyed = set_statistics(Framed(images, (11, 11)), images.people, scorer.batches)
    within = scores.own_scores(surveyed, {}, [])["ms_ssim_within"]
    assert within.value == pytest.approx(2 * greys.mean().item())
    assert within.standard_error == pytest.approx(2 * greys.std().item() / math.sqrt(20), rel=1e-5)


def test_variety_lost_runs_from_the_target_to_one_image():
    lost = [scores.variety_lost(Estimate(each), Estimate(0.4)).value for each in (0.4, 0.7, 1)]
    assert lost == pytest.approx([0, 0.5, 1])
    assert interval(scores.variety_lost(Estimate(1), Estimate(1))).value is None


def test_each_arm_of_a_translator_can_be_scored_as_a_set(scorer, judged, tmp_path):
    source, target = patches(0)[:4], patches(1)[:4]
    trial = Trial(People(source, "ours"), People(target, "real"), set_scores=True)
    scorer.encoders = [load_encoder("glcm")]
    results = assess(sound, replace(trial, real=Images(patches(2)[:4])), scorer, Thresholds())
    alone = judged(sound(source), target).scorecard.arms["translated"]
    for name in ("swd", "variety_lost", "mi_mean", "overlap_variance"):
        assert results.scorecard.arms["translated"][name].value == pytest.approx(alone[name].value)
    assert len({arm["swd"].value for arm in results.scorecard.arms.values()}) == 5
    write_report(results, tmp_path / "report.html")
    assert "Sliced Wasserstein distance" in (tmp_path / "report.html").read_text()
