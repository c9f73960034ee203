import gc
import os
import shutil
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "samples" in item.fixturenames:  # Real images are large.
            item.add_marker("slow")
    # Files that launch processes take longest. Begun last, they would leave a core idle.
    items.sort(
        key=lambda item: (
            not hasattr(item.module, "launch"),
            not hasattr(item.module, "pytestmark"),
        )
    )


def pytest_collection_finish():
    gc.freeze()  # The libraries' objects would otherwise slow every collection of garbage.


@pytest.fixture(autouse=True)
def blank_plots(request, monkeypatch):
    """Drawing them is a quarter of a tiny run. Shared runs and other folders' tests draw them."""
    if request.path.parent.name in ("cli", "released"):
        monkeypatch.setattr("mammostyle.report.figures.svg_uri", lambda _: "data:,")


@pytest.fixture(scope="session")
def samples():
    """Real public mammograms and label tables, which are not part of the project."""
    folder = os.environ.get("MAMMOSTYLE_SAMPLES")
    if not folder:
        pytest.skip("set MAMMOSTYLE_SAMPLES to a folder of real mammograms")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    name = os.environ.get("MAMMOSTYLE_BROWSER", "chromium")
    if not (path := shutil.which(name)):
        pytest.skip(f"install {name}")
    with sync_playwright() as playwright:
        if "firefox" in name:
            # This channel drives an ordinary Firefox, and not Playwright's own build.
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def run(tmp_path_factory, cache):
    """The folder of one finished tiny run, for tests that only read it."""
    from runs import train

    return train(tmp_path_factory.mktemp("runs") / "Zürich (2021) [a]", cache)
