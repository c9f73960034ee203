"""The pages in a browser: on a phone, a tablet, a desktop and A4."""

import pytest
from reports import MARKUP, named, two_sites, with_analysis

from mammostyle.cli.main import main
from mammostyle.evaluation.downstream.advice import Advice
from mammostyle.evaluation.downstream.results import ArmResult, DownstreamResults
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scorecard import Score
from mammostyle.report import downstream
from mammostyle.report.answer import Origin
from mammostyle.report.page import write_report

pytestmark = pytest.mark.slow

NAME = MARKUP + "W" * 90
# A4 is 794 px wide, less its margins.
MEDIA = [("screen", 390), ("screen", 820), ("screen", 1440), ("print", 688)]
MISFITS = """() => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  const found = [], width = document.documentElement.clientWidth, range = document.createRange();
  const walker = document.createTreeWalker(document.body);
  for (let node; node = walker.nextNode();) {
    if (!(node.nodeName == "IMG" || node.nodeName == "#text" && node.data.trim())) continue;
    range.selectNode(node);
    if (/^[-\\d.,e]+$/.test(node.data) && range.getClientRects().length > 1) found.push(node.data);
    const box = range.getBoundingClientRect();
    const room = node.parentElement.closest("td, th, pre, div, body").getBoundingClientRect();
    const left = Math.max(0, room.left) - 1, right = Math.min(width, room.right) + 1;
    if (box.width && (box.left < left || box.right > right)) found.push(node.data || node.alt);
  }
  return document.documentElement.scrollWidth > width ? [...found, "the page"] : found;
}"""


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


def misfits(tab, path):
    """By width, the texts and pictures that reach beyond their cell, and broken numbers."""
    tab.goto(path.as_uri())
    found = {}
    for media, width in MEDIA:
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 900})
        found[width] = tab.evaluate(MISFITS)
    return {width: each for width, each in found.items() if each}


def check(tab, path):
    assert misfits(tab, path) == {}
    assert tab.locator("script").count() == 0
    assert MARKUP in tab.inner_text("body")
    assert tab.evaluate("[...document.images].every(each => each.naturalWidth)")


def test_a_table_that_scrolls_or_is_clipped_is_found(tab, tmp_path):
    wide = '<div style="overflow: auto"><table width="800"><td align="right">last</table></div>'
    (tmp_path / "wide.html").write_text(f"<!DOCTYPE html>{wide}")
    assert misfits(tab, tmp_path / "wide.html") == {390: ["last"], 688: ["last"]}


def test_the_report(tab, run, tmp_path):
    results = with_analysis(named(Results.load(run), NAME), warnings=[NAME])
    results.scorecard.settings["phantom"] = False
    origin = Origin(NAME, source=[f"source.root={NAME}"])
    write_report(results, tmp_path / "report.html", origin=origin)
    check(tab, tmp_path / "report.html")


@pytest.mark.parametrize("size", [(390, 844), (820, 1180), (1440, 900)])
def test_the_first_screen_holds_the_answer_the_pictures_and_the_command(tab, run, size):
    tab.emulate_media(media="screen")
    tab.set_viewport_size({"width": size[0], "height": size[1]})
    tab.goto((run / "report.html").as_uri())
    assert tab.locator(".headline img").count() == 3
    for part in (".sentence", ".headline", ".command"):
        box = tab.locator(part).bounding_box()
        assert box["y"] + box["height"] <= size[1], part


def test_a_comparison_of_many_models(tab, run, tmp_path):
    results = named(Results.load(run), NAME)
    for index in range(7):
        results.scorecard.settings["model"]["name"] = f"{NAME}{index}"
        results.scorecard.settings["source"]["sample"] = str(index // 6)
        results.save(tmp_path / "runs" / str(index))
    main(["compare", f"runs={tmp_path / 'runs'}", f"output_dir={tmp_path / 'out'}"])
    check(tab, tmp_path / "out/comparison.html")
    assert tab.locator("#task-1 img").count() == 1 + 6 + 1


def test_an_inventory_and_a_preview(tab, run, tmp_path):
    root = two_sites(tmp_path / "A", NAME)
    (root / NAME / "notes.txt").touch()
    keys = [f"source.root={root}", "source.infer_person=false", "workers=1"]
    main(["inspect", *keys, "data=paper", f"output_dir={tmp_path / 'seen'}"])
    check(tab, tmp_path / "seen/inventory.html")
    main(["translate", *keys, f"checkpoint={run}", "force=true", f"output_dir={tmp_path / 'T'}"])
    check(tab, tmp_path / "T/preview.html")


def test_a_downstream_trial(tab, tmp_path):
    score = Score(-0.123, -0.234, 0.345)
    rates = ("sensitivity", "specificity", "balanced_accuracy", "calibration", "brier")
    arm = ArmResult(score, [0.8], None, score, dict.fromkeys(rates, score), score)
    settings = {"phantom": True, "task": "lesion", "method": "probe", "classifier": NAME}
    settings |= {"seeds": [0], "threshold": None}
    settings["sets"] = {"source": {"people": 50}, "test": {"people": 100, "patches": 800}}
    arms = dict.fromkeys(("source_only", "wide_augmented", f"translated_{NAME}"), arm)
    advice = Advice("use", f"translated_{NAME}")
    results = DownstreamResults(settings, arms, {"brightness": score}, [NAME], 0, advice)
    downstream.write_page(results, tmp_path / "downstream.html")
    check(tab, tmp_path / "downstream.html")
