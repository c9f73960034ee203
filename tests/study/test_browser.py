"""The study as readers meet it. `MAMMOSTYLE_BROWSER=firefox-esr` runs it in another browser."""

import codecs
import io
import os
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from pinned import STORED
from playwright.sync_api import expect
from readers import REPLIES, Network, numbered_study, serving

from mammostyle.datasets.domains import read_domain
from mammostyle.digest import digest
from mammostyle.imaging.write import write_png
from mammostyle.study.analysis import analyse
from mammostyle.study.database import DATABASE, IMAGES, Study, create_database
from mammostyle.study.display import Display
from mammostyle.study.pool import Design, write_pool
from mammostyle.study.questionnaire import Question, read_questionnaire
from mammostyle.study.randomisation import KINDS

pytestmark = pytest.mark.slow

BROWSER = os.environ.get("MAMMOSTYLE_BROWSER", "chromium")
LANDSCAPE, PORTRAIT = {"width": 1024, "height": 768}, {"width": 768, "height": 1024}
CODE = {"reader_code": Question("Your code")}
with_fingers = pytest.mark.skipif("firefox" in BROWSER, reason="only Chromium emulates a pinch")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def desktop(browser):
    """One tab for all tests, since a new one costs more than most of them."""
    return browser.new_context(viewport=LANDSCAPE).new_page()


@pytest.fixture
def page(desktop):
    faults = []

    def note(error):
        faults.append(error)

    desktop.on("pageerror", note)
    yield desktop
    desktop.remove_listener("pageerror", note)
    desktop.set_viewport_size(LANDSCAPE)
    desktop.context.clear_cookies()
    assert faults == []


@pytest.fixture
def tablet(browser):
    with browser.new_context(viewport=LANDSCAPE, has_touch=True, is_mobile=True) as context:
        yield context.new_page()


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def study(tmp_path):
    return numbered_study(tmp_path, CODE)


@pytest.fixture
def url(study, network):
    with serving(study, network=network) as url:
        yield url


def press(page, name):
    page.get_by_role("button", name=name).click()


def enrol(page, code="A"):
    page.get_by_label("Your code").fill(code)
    page.keyboard.press("Enter")


def answer(page, side):
    page.click(f"#{side} .pick")
    page.click("#confirm")


def reach(page, title):
    expect(page.locator("#title")).to_have_text(title)
    expect(page.locator("#left .pick")).to_be_enabled()


def begin(page, url, rounds=10):
    page.goto(url)
    enrol(page)
    answer(page, "left")
    reach(page, f"Round 1 of {rounds}")


def recorded(study):
    """The sides that each reader chose, by the reader's code."""
    replies, answers = study.results()
    return [
        (replied["reader_code"], [each.chosen_side for each in answers if each.reader == reader])
        for reader, replied in replies.items()
    ]


def canvas(page, side):
    """The grey levels that a pane shows, once the page has been laid out and drawn."""
    script = """async c => {
        await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
        return c.toDataURL();
    }"""
    png = page.locator(f"#{side} canvas").evaluate(script).partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(codecs.decode(png.encode(), "base64"))))[..., 0]


def zoom_fully(page, side):
    page.locator(f"#{side} .in").evaluate("button => { for (let n = 12; n--;) button.click() }")


def grey(page, side, above=0):
    """At the middle of a pane, or `above` it."""
    script = """(c, above) =>
        c.getContext('2d').getImageData(c.width / 2, c.height / 2 - above, 1, 1).data[0]"""
    return page.locator(f"#{side} canvas").evaluate(script, above)


def middle(page, side):
    box = page.locator(f"#{side} canvas").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def touch(page, start, *moves):
    """Put fingers on the points `start`, take them through `moves`, and lift them."""
    session = page.context.new_cdp_session(page)
    steps = [("touchStart", start), *(("touchMove", each) for each in moves), ("touchEnd", [])]
    for kind, points in steps:
        fingers = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})


def fits(page):
    script = "e => e.scrollWidth <= innerWidth && e.scrollHeight <= innerHeight"
    return page.locator("html").evaluate(script)


@with_fingers
def test_a_reader_with_a_tablet_goes_through_the_whole_study(tablet, tmp_path):
    page, study = tablet, numbered_study(tmp_path)
    faults, requested, shown = [], [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requested.append(request.url))
    with serving(study) as url:
        page.goto(url)
        for reply in REPLIES.values():
            page.get_by_label(reply, exact=True).tap()
        page.get_by_role("button", name="Continue").tap()

        expect(page.locator("#title")).to_have_text("Practice")
        x, y = middle(page, "left")
        touch(page, [(x - 40, y), (x + 40, y)], [(x - 120, y), (x + 120, y)])
        expect(page.locator(".fit")).to_have_text(["3.0×", "1.0×"])
        before = grey(page, "left", above=30)  # Clear of the small print.
        touch(page, [(x, y)], [(x + 200, y)])
        assert before == 0 < grey(page, "left", above=30), "the black disc has moved aside"
        page.tap("#left .pick")
        expect(page.locator("#lessons .learnt")).to_have_count(3)
        assert fits(page)
        page.tap("#confirm")

        for number in range(1, 11):
            expect(page.locator("#title")).to_have_text(f"Round {number} of 10")
            if number == 4:
                page.reload()
                page.get_by_role("button", name="Reader 1").tap()
                page.set_viewport_size(PORTRAIT)
            expect(page.locator("#confirm")).to_be_disabled()
            page.tap("#right .pick" if number % 2 else "#left .pick")
            shown.append([grey(page, side) / 10 for side in ("left", "right")])
            assert fits(page)
            page.tap("#confirm")
        page.get_by_role("button", name="Start for the next reader").tap()
        expect(page.locator("#survey")).to_be_visible()

    replies, answers = study.results()
    assert replies == {1: REPLIES | {"reader_code": ""}}
    assert [answer.chosen_side for answer in answers] == ["right", "left"] * 5
    for answer, numbers in zip(answers, shown, strict=True):
        real_first = numbers if answer.real_side == "left" else numbers[::-1]
        assert real_first == [answer.real.number, answer.synthetic.number]
    assert faults == []
    assert all(each.startswith(url) for each in requested)


def test_a_reader_with_a_mouse_outlasts_a_restart(page, tmp_path):
    markup = "<b>Site</b> & 'ward'"
    study = numbered_study(tmp_path, {"site": Question(markup)})
    page.set_viewport_size({"width": 1000, "height": 640})
    with serving(study) as url:
        page.goto(url)
        page.get_by_label(markup).fill(markup)
        page.keyboard.press("Enter")
        page.click("#left .pick")
        page.click("#confirm")
        expect(page.locator("#title")).to_have_text("Round 1 of 10")
        page.click("#left .pick")

        x, y = middle(page, "left")
        before = grey(page, "left")
        page.mouse.move(x - 150, y - 150)
        page.mouse.wheel(0, -500)
        page.mouse.wheel(0, -500)
        expect(page.locator("#left .fit")).to_have_text("7.4×")
        assert before < grey(page, "left") == 255, "the white corner under the mouse has grown"
        page.mouse.move(x + 200, y + 200)
        page.mouse.down()
        page.mouse.move(x - 200, y - 200)
        page.mouse.up()
        assert grey(page, "left") == before

    page.click("#confirm")
    expect(page.locator("#trouble")).to_be_visible()
    with serving(Study(tmp_path), urlsplit(url).port):
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#title")).to_have_text("Round 2 of 10")
        expect(page.locator("#left .fit")).to_have_text("1.0×")
    replies, answers = study.results()
    assert (replies, len(answers)) == ({1: {"site": markup}}, 1)


def test_the_side_that_is_shown_during_a_slow_save_is_the_side_stored(page, study, url, network):
    begin(page, url)
    network.slow = "POST pairs"
    answer(page, "left")
    page.click("#right .pick", force=True)
    page.locator("#right .pick").press("Enter")
    assert page.locator(".chosen").get_attribute("id") == "left"
    network.slow = None
    reach(page, "Round 2 of 10")
    assert recorded(study) == [("A", ["left"])]


def test_a_round_that_another_tab_answered_otherwise_says_which_side_stands(page, study, url):
    begin(page, url)
    with page.context.new_page() as other:
        other.goto(url)
        press(other, "Reader 1")
        answer(other, "left")
        reach(other, "Round 2 of 10")
    answer(page, "right")
    expect(page.locator("#trouble")).to_contain_text("the left image")
    page.keyboard.press("Enter")
    reach(page, "Round 2 of 10")
    assert recorded(study) == [("A", ["left"])]


def test_two_tabs_are_two_readers(page, study, url):
    with page.context.new_page() as other:
        other.goto(url)
        expect(other.locator("#survey")).to_be_visible()
        page.bring_to_front()
        begin(page, url)
        other.bring_to_front()
        enrol(other, "B")
        expect(other.locator("#reading")).to_be_visible()
        assert recorded(study) == [("A", []), ("B", [])]
        answer(other, "left")
        reach(other, "Round 1 of 10")
        answer(other, "right")
        reach(other, "Round 2 of 10")
        expect(other.locator("header")).to_contain_text("Reader 2 · B")
        press(other, "Leave")
        press(other, "Leave for good")
        expect(other.locator("#reading")).to_be_hidden()
    answer(page, "left")
    reach(page, "Round 2 of 10")
    expect(page.locator("header")).to_contain_text("Reader 1 · A")
    assert recorded(study) == [("A", ["left"]), ("B", ["right"])]


def test_a_returning_browser_asks_who_is_reading(page, study, url):
    begin(page, url)
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Who is reading?")
    press(page, "someone else")
    enrol(page, "<b>B")
    reach(page, "Practice")
    page.reload()
    expect(page.get_by_role("button", name="Reader 2 · <b>B")).to_be_visible()
    press(page, "Reader 1 · A")
    answer(page, "right")
    reach(page, "Round 2 of 10")
    assert recorded(study) == [("A", ["right"]), ("<b>B", [])]


@pytest.mark.parametrize("reload", [False, True])
def test_a_lost_reply_to_the_survey_enrols_nobody_twice(reload, page, study, url, network):
    page.goto(url)
    network.lossy = "POST survey"
    enrol(page)
    expect(page.locator("#trouble")).to_be_visible()
    if reload:
        page.reload()
    press(page, "Reader 1 · A" if reload else "Try again")
    reach(page, "Practice")
    assert recorded(study) == [("A", [])]


@pytest.mark.parametrize("slow", ["GET pairs", "POST pairs"])
def test_a_reader_can_leave_while_a_pair_loads_or_an_answer_is_saved(
    slow, page, study, url, network
):
    begin(page, url)
    network.slow = slow
    answer(page, "left")
    press(page, "Leave")
    press(page, "Leave for good")
    if slow == "POST pairs":
        network.slow = None
    expect(page.locator("#survey")).to_be_visible()
    expect(page.get_by_label("Your code")).to_have_value("")
    assert recorded(study) == [("A", ["left"])]


def test_a_choice_written_over_several_lines_can_be_submitted(page, tmp_path):
    (tmp_path / "survey.yaml").write_text(
        "site:\n question: Where?\n choices:\n - |\n   A screening\n   unit\n - Elsewhere"
    )
    study = numbered_study(tmp_path, read_questionnaire(tmp_path / "survey.yaml"))
    with serving(study) as url:
        page.goto(url)
        page.get_by_label("A screening unit").check()
        press(page, "Continue")
        reach(page, "Practice")
    assert study.results()[0] == {1: {"site": "A screening\nunit\n"}}


def test_a_refused_survey_keeps_what_was_typed(page, study, url):
    page.goto(url)
    field = page.get_by_label("Your code")
    field.evaluate("input => input.removeAttribute('maxlength')")
    enrol(page, "x" * 201)
    expect(page.locator("#trouble")).to_contain_text("at most 200")
    page.keyboard.press("Enter")
    page.wait_for_timeout(200)  # For a page that would draw the form anew.
    expect(field).to_have_value("x" * 201)
    expect(field).to_be_focused()
    enrol(page)
    reach(page, "Practice")
    assert recorded(study) == [("A", [])]


@pytest.fixture(scope="module")
def grain(tmp_path_factory):
    """A study of one pair of files, which are noise of 16 levels. They differ a little in size."""
    folder, files = tmp_path_factory.mktemp("grain"), {}
    for seed, (kind, shape) in enumerate(zip(KINDS, [(1500, 900), (1400, 940)], strict=True)):
        files[kind] = np.random.default_rng(seed).integers(16, size=shape)
        write_png(folder / kind / "0.png", (files[kind] + 1) / 16, bits=8)
    sets = {kind: read_domain("folder", folder / kind).records for kind in KINDS}
    pool = write_pool(
        sets, Design(1, 1, 0, Display(mask="none", orient="none")), folder / IMAGES, 1
    )
    create_database(folder / DATABASE, {"rounds": 1}, CODE, pool.stimuli, [])
    return Study(folder), files


def blocks(shown):
    """The rank of the grey level of each block of equal pixels."""
    shown = np.searchsorted(np.unique(shown), shown)
    rows = shown[np.r_[True, np.diff(shown, axis=0).any(axis=1)]]
    return rows[:, np.r_[True, np.diff(rows, axis=1).any(axis=0)]]


def holds(whole, part):
    """Whether `part` is a crop of `whole`."""
    whole, part = whole.astype(np.uint8), part.astype(np.uint8)
    top, left = divmod(whole.tobytes().find(part[0].tobytes()), whole.shape[1])
    return np.array_equal(whole[top : top + part.shape[0], left : left + part.shape[1]], part)


def test_full_zoom_shows_the_files_own_pixels(page, grain):
    study, files = grain
    with serving(study) as url:
        begin(page, url, rounds=1)
        seen = {}
        for side in ("left", "right"):
            zoom_fully(page, side)
            seen[side] = blocks(canvas(page, side))
        readouts = page.locator(".fit").all_text_contents()
        answer(page, "left")
        expect(page.locator("#done")).to_be_visible()
    real_side = study.results()[1][-1].real_side
    for side, part in seen.items():
        assert 40 < len(part) < 150
        assert holds(files["real" if side == real_side else "synthetic"], part)
    assert readouts[0] == readouts[1], "the greatest zoom tells nothing of a file"


def test_turning_the_tablet_keeps_the_place_and_its_magnification(page, grain):
    def centre():
        shown = canvas(page, "left")
        row, column = np.array(shown.shape) // 2
        return shown[row - 100 : row + 100, column - 100 : column + 100] > 127

    with serving(grain[0]) as url:
        begin(page, url, rounds=1)
        zoom_fully(page, "left")
        for key in ("ArrowUp", "ArrowUp", "ArrowLeft"):
            page.locator("#left canvas").press(key)
        before = centre()
        assert 0.3 < before.mean() < 0.7
        page.set_viewport_size(PORTRAIT)
        # Half a pixel of the screen may be lost to rounding. Another place would agree by half.
        assert np.mean(centre() == before) > 0.85


@with_fingers
def test_a_pinch_beside_the_images_does_not_zoom_the_page(tablet, url):
    def pinch(selector, *spans):
        box = tablet.locator(selector).bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        touch(tablet, *([(x - span, y), (x + span, y)] for span in spans))
        return tablet.evaluate("visualViewport.scale")

    begin(tablet, url)
    for selector in ("progress", "#hint", "#left .pick"):
        assert pinch(selector, 20, 50, 80, 110) == 1

    # As if it had been enlarged to read the survey. That must not be for good.
    session = tablet.context.new_cdp_session(tablet)
    session.send("Emulation.setPageScaleFactor", {"pageScaleFactor": 1.2})
    expect(tablet.locator("#reading")).to_have_class("magnified")
    assert pinch("progress", 110, 80, 50, 20) == 1


def test_a_trackpads_pinch_beside_the_images_does_not_zoom_the_page(page, url):
    begin(page, url)
    script = "addEventListener('wheel', event => window.prevented = event.defaultPrevented)"
    page.evaluate(script)
    page.hover("#hint")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function("() => 'prevented' in window")
    assert page.evaluate("prevented")


def tab_to(page, selector):
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


def test_the_whole_study_can_be_done_by_keyboard(page, tmp_path):
    study = numbered_study(tmp_path, {"role": Question("Role", ("a", "b"))} | CODE, rounds=2)
    keys = page.keyboard
    with serving(study) as url:
        page.goto(url)
        expect(page.locator("#survey")).to_be_visible()
        for key in ("Tab", "ArrowDown", "Tab", "K", "Enter"):
            keys.press(key)
        for title, side in [
            ("Practice", "left"),
            ("Round 1 of 2", "right"),
            ("Round 2 of 2", "left"),
        ]:
            reach(page, title)
            tab_to(page, f"#{side} .pick")
            keys.press("Space")
            tab_to(page, "#confirm")
            keys.press("Enter")
        expect(page.locator("#done")).to_be_visible()
        tab_to(page, "#next-reader")
        keys.press("Enter")
        expect(page.locator("#survey")).to_be_visible()
    assert study.results()[0] == {1: {"role": "b", "reader_code": "K"}}
    assert recorded(study) == [("K", ["right", "left"])]


def test_keys_zoom_and_move_an_image(page, url):
    page.goto(url)
    enrol(page)
    reach(page, "Practice")
    for key, zoom in [("+", "1.5×"), ("0", "1.0×")]:
        page.keyboard.press(key)
        expect(page.locator(".fit")).to_have_text([zoom, zoom])
    page.focus("#left canvas")
    for key, zoom in [("+", "1.5×"), ("=", "2.3×"), ("-", "1.5×"), ("0", "1.0×"), ("+", "1.5×")]:
        page.keyboard.press(key)
        expect(page.locator(".fit")).to_have_text([zoom, "1.0×"])
    before = canvas(page, "left")
    page.keyboard.press("ArrowDown")
    assert np.abs(canvas(page, "left")[:-60] - before[60:].astype(int)).mean() < 0.1


def test_the_focus_shows_on_an_image_even_when_it_is_chosen(desktop, url):
    # Not `page`: Firefox reports as a fault that it blocked the style that a screenshot injects.
    page = desktop

    def bright_pixels():
        return np.sum(np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L")) > 200)

    begin(page, url)
    page.click("#left .pick")
    before = bright_pixels()
    page.focus("#quit")
    page.keyboard.press("Tab")
    box = page.locator("#left canvas").bounding_box()
    assert bright_pixels() - before > 2 * 2 * (box["width"] + box["height"]), "a ring of 2 pixels"


def test_a_right_to_left_question_is_laid_out_from_the_right(page, tmp_path):
    (tmp_path / "survey.yaml").write_text(
        "a: {question: 'أين تعمل؟', choices: [مستشفى, عيادة]}\n"
        "b: {question: 'Where?', choices: [Hospital, Clinic]}\n"
        "c: {question: 'מה שמך?'}",
        encoding="utf-8",
    )
    with serving(numbered_study(tmp_path, read_questionnaire(tmp_path / "survey.yaml"))) as url:
        page.goto(url)
        x = [
            page.get_by_label(text).bounding_box()["x"]
            for text in ("Hospital", "Clinic", "عيادة", "مستشفى")
        ]
        assert x == sorted(x)
        name = page.get_by_label("מה שמך?")
        name.fill("דנה")
        assert name.evaluate("input => getComputedStyle(input).direction") == "rtl"
        assert name.bounding_box()["x"] > x[1]


def test_a_typed_accent_reaches_tables_that_excel_reads_as_unicode(page, study, url, tmp_path):
    page.goto(url)
    enrol(page, "Zoë")
    for title in ("Round 1 of 10", "Round 2 of 10"):
        answer(page, "left")
        reach(page, title)
    analyse(study, tmp_path)
    for name in ("answers", "readers", "groups"):
        assert (tmp_path / f"{name}.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert "Zoë" in (tmp_path / "readers.csv").read_text(encoding="utf-8")


def test_a_reader_of_the_release_carries_on(page, tmp_path):
    study = Study(shutil.copytree(STORED / "study", tmp_path / "study"))
    _, before = study.results()
    # The fifth reader stopped after two rounds of four. Only the hash of her cookie was kept.
    with closing(sqlite3.connect(study.folder / DATABASE)) as sql, sql:
        sql.execute("UPDATE readers SET cookie_hash = ? WHERE number = 5", [digest("hers")])
    with serving(study) as url:
        page.context.add_cookies([{"name": "reader", "value": "hers", "url": url}])
        page.goto(url)
        press(page, "Reader 5")
        for title, side in (("Round 3 of 4", "left"), ("Round 4 of 4", "right")):
            reach(page, title)
            assert canvas(page, side).std() > 20
            answer(page, side)
        expect(page.locator("#done")).to_be_visible()
    assert study.results()[1][:-2] == before
    assert recorded(study)[4][1][2:] == ["left", "right"]
