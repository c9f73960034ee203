import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from readers import REPLIES, numbered_study, serving

from mammostyle.study.database import Study
from mammostyle.study.questionnaire import Question

pytestmark = pytest.mark.slow

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def grey(page, side):
    """At the middle of a pane."""
    script = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[0]"
    return page.locator(f"#{side} canvas").evaluate(script)


def middle(page, side):
    box = page.locator(f"#{side} canvas").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def touch(page, start, end):
    """Move fingers from the points `start` to the points `end`."""
    session = page.context.new_cdp_session(page)
    for kind, points in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
        fingers = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})


def fits(page):
    script = "e => e.scrollWidth <= innerWidth && e.scrollHeight <= innerHeight"
    return page.locator("html").evaluate(script)


def test_a_reader_with_a_tablet_goes_through_the_whole_study(browser, tmp_path):
    study = numbered_study(tmp_path)
    page = browser.new_page(viewport={"width": 1024, "height": 768}, has_touch=True)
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
        before = grey(page, "left")
        touch(page, [(x, y)], [(x + 200, y)])
        assert before == 0 < grey(page, "left"), "the black disc has moved aside"
        page.tap("#left .pick")
        expect(page.locator("#lessons .learnt")).to_have_count(3)
        assert fits(page)
        page.tap("#confirm")

        for number in range(1, 11):
            expect(page.locator("#title")).to_have_text(f"Round {number} of 10")
            if number == 4:
                page.reload()
                page.set_viewport_size({"width": 768, "height": 1024})
            expect(page.locator("#confirm")).to_be_disabled()
            page.tap("#right .pick" if number % 2 else "#left .pick")
            shown.append([grey(page, side) / 10 for side in ("left", "right")])
            assert fits(page)
            page.tap("#confirm")
        page.get_by_role("button", name="Start for the next reader").tap()
        expect(page.locator("#survey")).to_be_visible()
    page.close()

    replies, answers = study.results()
    assert replies == {1: REPLIES | {"reader_code": ""}}
    assert [answer.chosen_side for answer in answers] == ["right", "left"] * 5
    for answer, numbers in zip(answers, shown, strict=True):
        real_first = numbers if answer.real_side == "left" else numbers[::-1]
        assert real_first == [answer.real.number, answer.synthetic.number]
    assert faults == []
    assert all(each.startswith(url) for each in requested)


def test_a_reader_with_a_mouse_outlasts_a_restart(browser, tmp_path):
    markup = "<b>Site</b> & 'ward'"
    study = numbered_study(tmp_path, {"site": Question(markup)})
    page = browser.new_page(viewport={"width": 1000, "height": 640})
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
    page.close()
    replies, answers = study.results()
    assert (replies, len(answers)) == ({1: {"site": markup}}, 1)
