import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pinned import STORED
from reports import MARKUP, Page, named, with_analysis
from runs import refusal
from scipy.stats import spearmanr

from mammostyle.cli.main import main
from mammostyle.evaluation.results import Coverage, Example, Results
from mammostyle.evaluation.scorecard import Score, Scorecard
from mammostyle.evaluation.verdict import Thresholds, judge_fidelity, judge_style
from mammostyle.report.figures import spearman
from mammostyle.report.glossary import all_terms, number
from mammostyle.report.page import write_report


@pytest.fixture
def results(run):
    return Results.load(run)


@pytest.fixture
def render(tmp_path):
    def page(results, **options):
        write_report(results, tmp_path / "report.html", **options)
        return Page.of(tmp_path / "report.html")

    return page


def test_a_run_ends_with_a_page_that_needs_no_other_file(run):
    page = Page.of(run / "report.html")
    links = [each[key] for _, each in page.tags for key in ("src", "href") if key in each]
    assert len(links) > 30
    assert all(link.startswith(("data:", "#")) for link in links)
    anchors = {f"#{each['id']}" for _, each in page.tags if "id" in each}
    assert {link for link in links if link.startswith("#")} <= anchors
    assert "url(" not in page.html


def test_the_verdict_comes_first_with_its_values_and_thresholds(results, render):
    scores = {
        "ssim_registered": Score(0.6, 0.55, 0.65),
        "local_shift_px": Score(0.1, 0.05, 0.2),
    }
    limits = Thresholds(min_ssim=0.7)
    verdict = {"style": judge_style(None, limits, 12), **judge_fidelity(scores, {}, limits, 12)}
    text = render(with_analysis(results, verdict=verdict, warnings=["Mind the gap."])).text
    top = text[: text.index("Look closer", text.index("Settings"))]
    for expected in (
        "Phantom results",
        "Style inconclusive",
        "Content fail SSIM is too low.",
        "0.6000 0.5500 to 0.6500 fail needs at least 0.7",
        "Shift pass",
        "no evidence of clinical safety",
        "Mind the gap.",
    ):
        assert expected in top


def test_each_score_is_explained_and_stands_under_its_arm(results, render):
    settings, arms = results.scorecard.settings, results.scorecard.arms
    assert arms["translated"].keys() <= all_terms(settings["encoders"]).keys()
    settings["phantom"] = False
    for arm, value in zip(arms, (11, 22, 33, 44, 55), strict=True):
        arms[arm]["fd_texture"] = Score(value, value - 1, value + 1)
    text = render(results).text
    assert "Score Translated Untranslated Histogram matched Physical Real" in text
    assert "get. 11.00 10.00 to 12.00 22.00 21.00 to 23.00 33.00 32.00 to 34.00 44.00" in text
    assert "Lower is better. A faithful translation gets about what real images get." in text
    assert f"n/a: {settings['undefined']['cw_ssim']}" in text
    assert settings["encoders"]["texture"]["checksum"] in text
    assert "Phantom results" not in text


def showing(results, example, *layers):
    return replace(with_analysis(results, examples=[example]), pictures=[np.stack(layers)])


def test_pictures_are_unscaled_and_differences_have_a_fixed_scale(results, render):
    source = np.full((2, 4), 0.4, np.float32)
    change = np.array([[0, 0.5, 0.6, -0.5], [0, 0.125, 0, 0]], np.float32)
    page = render(showing(results, Example("worst", "a.png", {}), source, source + change))
    assert np.array(page.picture("Source")[1]).tolist() == [[102] * 4] * 2
    _, difference = page.picture("Difference")
    assert np.array(difference)[0].tolist() == [127, 254, 254, 0]
    unchanged, brighter, _, darker = np.array(difference.convert("RGB"))[0]
    assert (unchanged.min() > 240, brighter.argmax(), darker.argmax()) == (True, 0, 2)


def test_a_faint_lesion_is_enlarged_and_its_signal_fills_the_scale(results, render):
    tissue = np.random.default_rng(0).uniform(0.3, 0.7, (256, 256)).astype(np.float32)
    lesion = np.zeros_like(tissue)
    lesion[100, 250] = 0.02
    example = Example("planted", "a.png", {"lesion_size_px": 2}, mark=(100, 250))
    page = render(showing(results, example, tissue + lesion, tissue + lesion / 2, tissue, tissue))
    before, after = (np.array(page.picture(f"Its signal {w}")[1]) for w in ("before", "after"))
    assert before.shape == (32, 32)
    assert (before[16, 26], (before != 127).sum()) == (254, 1)
    assert after[16, 26] == pytest.approx(127 + 127 / 2, abs=1)
    ticks = {each["style"] for tag, each in page.tags if tag == "i"}
    assert ticks == {"top: 51.6%", "left: 82.8%"}


def test_what_was_left_out_is_counted_with_its_reason(results, render):
    counts = [Coverage("Annotated lesions checked", 6, 15, "The rest are too faint.")]
    text = render(with_analysis(results, coverage=counts)).text
    assert "Annotated lesions checked 6 of 15 The rest are too faint." in text
    assert "leaves the histogram baseline next to nothing to do" in text


def test_the_command_draws_a_releases_page_and_one_to_share(tmp_path):
    folder = shutil.copytree(STORED / "finished", tmp_path / "lr=1 (StMary)")
    main(["report", str(folder)])
    page = Page.of(folder / "report.html")
    assert "An earlier version's checks gave this verdict" in page.text
    assert "lr=1 (StMary)" in page.text
    assert "data:image/png" in page.html
    main(["report", str(folder), "report.shareable=true"])
    assert not re.search("StMary|image/png|CC.png", Page.of(folder / "report.html").html)
    assert "mammostyle report RUN" in refusal("report")
    assert "holds no run" in refusal("report", tmp_path)


def test_users_text_stays_text(results, render):
    page = render(named(results, MARKUP + "\udcff"))
    assert "script" not in {tag for tag, _ in page.tags}
    for place in (".dcm", " tool", " source"):
        assert f"{MARKUP}\\udcff{place}" in page.text


def test_a_shareable_page_has_no_mammogram_and_no_identifier(results, render):
    page = render(named(results, "StMary"), shareable=True)
    samples = [results.scorecard.settings[role]["sample"] for role in ("source", "target", "real")]
    for secret in ("StMary", *samples, *results.per_image.file, *results.per_image.person):
        assert secret not in page.text
    assert "StMary" not in page.html
    assert not re.search("data:image/(png|jpeg)", page.html)
    assert [tag for tag, _ in page.tags].count("img") == page.html.count("data:image/svg") > 0
    assert "View: CC 1 (25%)" in page.text
    assert "Scanner: scanner #1 3 (75%)" in page.text
    assert "cyclegan: vdm → cbis" in render(results, shareable=True).text


@pytest.mark.parametrize("shareable", [False, True])
def test_unchanged_images_with_no_target_probe_or_gallery(results, render, shareable):
    settings = results.scorecard.settings | {"encoders": {}}
    del settings["target"], settings["real"]
    untranslated = results.scorecard.arms["untranslated"].items()
    identity = {k: v for k, v in untranslated if not re.search("xture|_ratio|_gap", k)}
    table = results.per_image.assign(psnr=np.inf, psnr_cropped=np.inf, psnr_registered=np.inf)
    table[[name for name in table if "sim" in name]] = 1.0
    table[["mse", "shift_rows", "shift_columns"]] = 0.0
    empty = {key: [] for key in ("examples", "groups", "lesions", "cohorts")}
    bare = Results(
        Scorecard(settings, {"translated": identity, "untranslated": identity}),
        replace(results.analysis, differences={}, **empty),
        table.drop(columns=[name for name in table if name.startswith("lesion")]),
        [],
    )
    text = render(bare, shareable=shareable).text
    for expected in (
        "Style was not scored",
        "∞ all unchanged",
        "no correlations",
        "No image has both",
    ):
        assert expected in text
    assert "Whole images" not in text


def test_images_too_small_to_register_and_side_studies(results, render):
    undefined = [name for name in results.per_image if re.match("shift|.*_(crop|regis)", name)]
    results.per_image[undefined] = np.nan
    studies = {"fid_by_precision": [{"precision": "float32", "value": 18.700012, "seconds": 2.0}]}
    page = render(with_analysis(results, side_studies=studies))
    assert "Each image's shift" not in page.text
    assert "Precision Value Seconds float32 18.700012 2.000" in page.text


def test_spearman_ranks_an_infinite_psnr_and_drops_constant_scores():
    ssim, psnr = [0.2, 0.9, 0.5, 0.7, 0.1], [10, np.inf, 30, 20, 15]
    matrix = spearman(pd.DataFrame({"ssim": ssim, "psnr": psnr, "fsim": 1.0, "dists": np.nan}))
    assert list(matrix) == ["SSIM", "PSNR"]
    assert matrix.loc["SSIM", "PSNR"] == pytest.approx(spearmanr(ssim, psnr).statistic)


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "n/a"), (-0.0, "0"), (0.8, "0.8000"), (999.96, "1,000"), (18305.7, "18,306")],
)
def test_numbers(value, text):
    assert number(value) == text
