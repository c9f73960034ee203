import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import ndimage
from skimage.metrics import structural_similarity
from tissue import blurred, each
from trials import Images, patches, sound, styled

from mammostyle.errors import UserError
from mammostyle.evaluation.assessment import assess
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.settings import KernelSettings, MetricSettings
from mammostyle.evaluation.trial import Trial
from mammostyle.evaluation.verdict import Thresholds
from mammostyle.networks.encoders import load_encoder
from mammostyle.translator import identity

pytestmark = pytest.mark.slow

SETTINGS = MetricSettings(batch_size=24, kid=KernelSettings(3, 8), side_studies=True)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    cache = tmp_path_factory.mktemp("features")

    def judged(translator, *, style=True, groups=1, **settings):
        def images(make, first, name):
            return Images(torch.cat([make(first + 3 * k) for k in range(groups)]), name)

        references = (images(styled, 1, "b"), images(styled, 2, "c")) if style else ()
        chosen = replace(SETTINGS, **settings)
        scorer = Scorer([load_encoder("texture")], chosen, cache, torch.device("cpu"))
        return assess(translator, Trial(images(patches, 0, "a"), *references), scorer, Thresholds())

    return judged


@pytest.fixture(scope="module")
def results(judge):
    return judge(sound)


def outcomes(results):
    return {topic: finding.outcome for topic, finding in results.analysis.verdict.items()}


def values(results, arm):
    scores = results.scorecard.arms[arm]
    return {name: score.value for name, score in scores.items() if score.value is not None}


def test_a_sound_translator_passes_all_four(judge, tmp_path):
    results = judge(sound, groups=2)
    assert outcomes(results) == dict.fromkeys(("style", "content", "lesions", "shift"), "pass")
    results.save(tmp_path)
    assert json.loads((tmp_path / "analysis.json").read_text())["outcome"] == "pass"


def test_doing_nothing_fails_on_style_alone(judge):
    idle = judge(identity)
    assert outcomes(idle) == {
        "style": "fail",
        "content": "pass",
        "lesions": "pass",
        "shift": "pass",
    }
    assert idle.analysis.outcome == "fail"
    assert values(idle, "translated")["gap_closed_fd_texture"] == pytest.approx(0, abs=1e-6)
    assert "identical" in idle.scorecard.settings["undefined"]["psnr"]


def peaks(images):
    return (images - each(ndimage.grey_opening, images, 5) - 0.03).clamp_min(0)


# These leave the patches' own tissue alone, so only planted lesions can show them.
@pytest.mark.parametrize(("gain", "end"), [(-1, "low"), (2, "high")])
def test_planted_specks_have_a_floor_and_a_ceiling(judge, gain, end):
    def translator(images, seeds):
        return sound(images + gain * peaks(images), seeds=seeds)

    checks = judge(translator, style=False, groups=2).analysis.verdict["lesions"].checks
    assert f"planted_gain_{end}" in {check.name for check in checks if check.outcome == "fail"}


def test_a_softer_scanner_dims_planted_specks_without_fault(judge):
    soft = judge(lambda x, seeds: sound(blurred(x, 1.2), seeds=seeds), style=False, groups=2)
    assert outcomes(soft)["lesions"] == "pass"
    scores = values(soft, "translated")
    assert scores["lesion_retention_p5"] < 0.6
    assert scores["planted_gain_calcifications"] == pytest.approx(1, abs=0.25)


def test_content_scores_are_means_over_the_images(results):
    pairs = list(zip(patches(0)[:, 0].numpy(), sound(patches(0))[:, 0].numpy(), strict=True))
    ssim = [structural_similarity(*np.float64(pair), data_range=1) for pair in pairs]
    assert results.per_image.ssim.tolist() == pytest.approx(ssim)
    assert values(results, "translated")["ssim"] == pytest.approx(np.mean(ssim))
    assert values(results, "translated")["mse"] == pytest.approx(0.05**2 + 0.008**2, rel=0.01)
    assert values(results, "untranslated")["identical_share"] == 1
    by_view = {group.value: group.scores["ssim"].value for group in results.analysis.groups}
    assert by_view == pytest.approx({"CC": np.mean(ssim[::2]), "MLO": np.mean(ssim[1::2])})


def test_each_arms_distance_is_that_of_its_own_equally_many_images(results):
    encoder = load_encoder("texture")
    target = encoder(styled(1)).double().numpy()

    def frechet(images):
        sets = (encoder(images).double().numpy(), target)
        a, b = ((features - target.mean(0)) / target.std(0, ddof=1) for features in sets)
        gap = a.mean(0) - b.mean(0)
        a, b = ((features - features.mean(0)) / np.sqrt(23) for features in (a, b))
        return gap @ gap + (a**2).sum() + (b**2).sum() - 2 * np.linalg.norm(a @ b.T, "nuc")

    arms = {"untranslated": patches(0), "translated": sound(patches(0)), "real": styled(2)}
    before, after, floor = expected = [frechet(images) for images in arms.values()]
    assert [values(results, arm)["fd_texture"] for arm in arms] == pytest.approx(expected, rel=1e-4)
    closed = values(results, "translated")["gap_closed_fd_texture"]
    assert closed == pytest.approx((before - after) / (before - floor), rel=1e-4)
    difference = results.analysis.differences["untranslated"]["fd_texture"]
    assert difference.value == pytest.approx(after - before, rel=1e-4)
    assert set(results.scorecard.arms) == {*arms, "histogram_matched", "physical"}


def test_the_batch_size_changes_nothing(judge, results):
    other = judge(sound, batch_size=7)
    pd.testing.assert_frame_equal(other.per_image, results.per_image, atol=1e-5)
    for arm in results.scorecard.arms:
        assert values(other, arm) == pytest.approx(values(results, arm), rel=1e-4, abs=1e-6)


def test_results_survive_saving_and_loading(results, tmp_path):
    results.save(tmp_path)
    loaded = Results.load(tmp_path)
    assert loaded.scorecard == results.scorecard
    assert loaded.analysis == results.analysis
    assert all(map(np.array_equal, loaded.pictures, results.pictures))
    assert len(loaded.pictures) == len(results.analysis.examples) > 10
    numbers = results.per_image.select_dtypes("number")
    pd.testing.assert_frame_equal(
        loaded.per_image[numbers.columns], numbers, check_dtype=False, check_exact=True
    )
    assert loaded.per_image.person.tolist() == results.per_image.person.tolist()
    assert loaded.per_image.scanner.isna().all()
    assert "\n'=0" in (tmp_path / "per_image.csv").read_text()


def test_results_of_a_newer_format_are_refused(results, tmp_path):
    results.save(tmp_path)
    (tmp_path / "analysis.json").write_text('{"format": 3}')
    with pytest.raises(UserError, match="Upgrade"):
        Results.load(tmp_path)


def test_a_translator_that_loses_to_the_physical_baseline_is_told_so(judge):
    idle = judge(lambda images, **_: images)
    distances = {arm: values(idle, arm)["fd_texture"] for arm in ("physical", "translated")}
    assert distances["physical"] < distances["translated"]
    assert "does not beat the physical baseline" in " ".join(idle.analysis.warnings)
