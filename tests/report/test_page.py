import base64
import io
import re
from copy import deepcopy
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import spearmanr

from mammostyle.evaluation.results import Cohort, Example, Group, Results
from mammostyle.evaluation.scorecard import Score, Scorecard
from mammostyle.evaluation.verdict import Thresholds, judge_fidelity, judge_style
from mammostyle.report.figures import spearman
from mammostyle.report.glossary import all_terms, number
from mammostyle.report.page import write_report

MARKUP = "<script>alert(1)</script>\"'&{{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.parts = html, [], []
        self.feed(re.sub(r"<style>.*</style>", "", html, flags=re.DOTALL))
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.parts.append(data)

    def picture(self, caption):
        found = next(each for tag, each in self.tags if tag == "img" and each["alt"] == caption)
        return found, Image.open(io.BytesIO(base64.b64decode(found["src"].split(",")[1])))


@pytest.fixture
def results(run):
    return Results.load(run)


@pytest.fixture
def render(tmp_path):
    def page(results, **options):
        write_report(results, tmp_path / "report.html", **options)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return page


def with_analysis(results, **changes):
    return replace(results, analysis=replace(results.analysis, **changes))


def named(results, name):
    """Another tool's results, with `name` wherever a user's words can stand."""
    settings = deepcopy(results.scorecard.settings)
    del settings["step"]
    settings |= {"model": {"name": f"{name} tool"}, "experiment": name, "a_later_key": name}
    for role in ("source", "target"):
        settings[role] |= {"layout": "folder", "name": f"{name} {role}", "where": {name: [name]}}
    traits = ("density", "view", "scanner", "label")
    results = with_analysis(
        results,
        examples=[replace(each, file=f"{name}.dcm") for each in results.analysis.examples],
        groups=[Group(trait, name, 3, 1, {"ssim": Score(0.5)}) for trait in traits[:3]],
        cohorts=[Cohort("source", "test", 2, 4, {t: {name: 3, "CC": 1} for t in traits})],
    )
    return replace(results, scorecard=Scorecard(settings, results.scorecard.arms))


def test_a_run_ends_with_a_page_that_needs_no_other_file(run):
    page = Page((run / "report.html").read_text(encoding="utf-8"))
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
    top = text[: text.index("Scores")]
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
    assert "Better Translated Untranslated Histogram matched Physical Real" in text
    assert "lower 11.00 10.00 to 12.00 22.00 21.00 to 23.00 33.00 32.00 to 34.00 44.00" in text
    assert f"n/a: {settings['undefined']['cw_ssim']}" in text
    assert settings["encoders"]["texture"]["checksum"] in text
    assert "Phantom results" not in text


def test_pictures_are_unscaled_and_differences_have_a_fixed_scale(results, render):
    source = np.full((2, 4), 0.4, np.float32)
    change = np.array([[0, 0.25, 0.6, -0.25], [0, 0.125, 0, 0]], np.float32)
    example = Example("added", "a.png", {"added_contrast": 0.6}, mark=(0, 2))
    shown = with_analysis(results, examples=[example])
    page = render(replace(shown, pictures=[np.stack([source, source + change])]))
    attributes, picture = page.picture("Source")
    assert np.array(picture).tolist() == [[102] * 4] * 2
    assert (attributes["height"], attributes["width"]) == ("96", "192")
    _, difference = page.picture("Difference")
    assert np.array(difference)[0].tolist() == [127, 254, 254, 0]
    unchanged, brighter, _, darker = np.array(difference.convert("RGB"))[0]
    assert (unchanged.min() > 240, brighter.argmax(), darker.argmax()) == (True, 0, 2)
    ticks = {each["style"] for tag, each in page.tags if tag == "i"}
    assert ticks == {"top: 24.0px", "left: 120.0px"}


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
    assert "data:image/png" not in page.html
    assert [tag for tag, _ in page.tags].count("img") == 2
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
    for expected in ("Style was not scored", "higher ∞", "no correlations", "No image has both"):
        assert expected in text
    assert "Examples" not in text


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
