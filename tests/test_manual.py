"""The manual builds, and its examples run as they are written, but on fewer and smaller images."""

import json
import shlex
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import phantom_sites
import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from pages import REPOSITORY, steps

import mammostyle as ms
from mammostyle.cli.main import main
from mammostyle.cli.usage import VERBS
from mammostyle.config import request
from mammostyle.datasets.domains import read_domain
from mammostyle.settings import flatten

pytestmark = pytest.mark.slow

PEOPLE, LONG_SIDE = 8, 160
SCALE = [f"data.long_side={LONG_SIDE}", "data.patch_size=32"]
SCORING = ["metrics=basic", "metrics.kid={subsets:2,subset_size:4}"]
PATCHES = "data.patches={train:24,validation:9,test:13}"
SMALLER = {
    "inspect": SCALE,
    "train": [*SCALE, *SCORING, PATCHES, "trainer.max_steps=2", "trainer.val_check_interval=2"],
    "evaluate": SCORING,
}
OTHER_DOMAINS = ("target.", "real.", "translated.", "trained_on.", "synthetic.")
UNLISTED = (*OTHER_DOMAINS, "encoder.", "model.name", "logger.kind", "task", "experiment")


@contextmanager
def shrunk(folder, cache):
    compose = request.compose_request

    def compose_smaller(verb, overrides, *rest, **named):
        extra = [*SMALLER.get(verb, ()), "workers=1", f"cache_dir={cache}"]
        if verb == "train" and not any(each.startswith("model=") for each in overrides):
            extra += ["model.encoder=null"] * ("experiment=quick" in overrides)
        return compose(verb, [*overrides, *extra], *rest, **named)

    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.setattr(request, "compose_request", compose_smaller)
        patch.setattr(phantom_sites, "PEOPLE", PEOPLE)
        patch.setattr(phantom_sites, "LONG_SIDE", LONG_SIDE)
        patch.setattr("mammostyle.report.figures.svg_uri", lambda _: "data:,")
        yield


def follow(page, **bounds):
    """Take a page's steps in the working folder, and return its Python names."""
    names = {}
    assert steps(page, **bounds)
    for code, command in steps(page, **bounds):
        match shlex.split(command, comments=True):
            case []:
                exec(code, names)
            case ["python", "examples/phantom_sites.py"]:
                phantom_sites.write_sites()
            case ["python", script, *arguments]:
                main([script.removesuffix(".py"), *arguments])
            case ["mammostyle", *arguments]:
                main(arguments)
    return names


def is_translation(folder, source):
    labels = pd.read_csv(Path(folder, "labels.csv"))
    before, after = (
        ms.read_mammogram(Path(root, name)).pixels
        for root, name in ((source, labels.source_file[0]), (folder, labels.file[0]))
    )
    return labels.source_file.nunique() == PEOPLE and 0.001 < np.abs(after - before).mean() < 0.2


@pytest.fixture(scope="module")
def tutorial(cache, tmp_path_factory):
    with shrunk(folder := tmp_path_factory.mktemp("tutorial"), cache):
        follow("docs/tutorial.md")
    return folder


@pytest.fixture
def after_tutorial(tutorial, cache):
    with shrunk(tutorial, cache):
        yield


@pytest.fixture
def two_folders(tutorial, cache, tmp_path):
    for site in "AB":
        shutil.copytree(tutorial / site, tmp_path / site)
    with shrunk(tmp_path, cache):
        yield


def test_the_tutorial_leaves_the_files_that_it_names(after_tutorial):
    for file in ("LOOK/inventory.html", "RUN/report.html", "T/preview.html"):
        assert Path(file).is_file()
    assert is_translation("T", "A")
    assert pd.read_csv("T/labels.csv").boxes.notna().all()


def test_the_readmes_quick_start_translates_a_dataset(two_folders):
    follow("README.md", until="\n## ")
    assert is_translation("T", "A")


def test_augmenting(after_tutorial):
    names = follow("docs/how-to/augment.md")
    assert len(pd.read_csv("copies/labels.csv")) == 2 * PEOPLE
    assert names["image"].shape == ms.read_mammogram("A/0.png").pixels.shape


def test_harmonising(after_tutorial):
    names = follow("docs/how-to/harmonise.md")
    assert is_translation("harmonised", "B")
    assert not read_domain("folder", Path("harmonised")).skipped
    written = ms.read_mammogram(f"harmonised/{PEOPLE - 1}.png").pixels
    assert np.abs(names["pixels"] - written).max() < 1 / 65535


def test_scoring_another_tool(after_tutorial):
    follow("docs/how-to/score.md")
    assert len(ms.load_run("E").per_image) == PEOPLE
    assert len(pd.read_csv("patches/source/test/labels.csv")) == 13


def test_the_notebook_ends_with_an_augmented_batch(after_tutorial):
    notebook = json.loads((REPOSITORY / "examples/two_folders.ipynb").read_text(encoding="utf-8"))
    shutil.rmtree("T")
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert set(names["run"].verdict.findings) == {"style", "content", "lesions", "shift"}
    assert is_translation("T", "A")
    assert names["batch"].shape == (8, 1, 320, 256)
    assert len({float(names["dataset"][0].mean()) for _ in range(20)}) > 1


def test_the_manual_builds_without_a_warning_and_lists_every_key(tmp_path):
    build(load_config(str(REPOSITORY / "mkdocs.yml"), strict=True, site_dir=str(tmp_path)))
    page = (tmp_path / "reference/keys.html").read_text(encoding="utf-8")
    for verb in VERBS:
        for key, _ in flatten(request.Request.of(verb, []).config):
            assert f"<td><code>{key}</code>" in page or key.startswith(UNLISTED)
