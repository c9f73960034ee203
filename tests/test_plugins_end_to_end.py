"""Plug-ins of each kind, through the verbs."""

import shutil
import subprocess
import sys

import pytest
import torch
from mammostyle_cut.module import CUT
from processes import launch
from runs import (
    checkpoint,
    refusal,
    scores,
    tiny_arguments,
    train,
)
from sites import save_sites

import mammostyle as ms
from mammostyle.config.composition import CONF
from mammostyle.registry import DATASETS, ENCODERS, METRICS, MODELS

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    for registry in (MODELS, METRICS, ENCODERS, DATASETS):
        monkeypatch.setattr(registry, "_entries", dict(registry))


def test_a_method_a_metric_an_encoder_and_a_layout_make_a_run(cache, tmp_path):
    def listed(root):
        for file in root.glob("*.png"):
            yield {"file": file, "person": f"site-{file.stem}", "spacing": 1.5}

    ms.register_model("cut", CUT)
    ms.register_metric("mae", lambda x, y: (x - y).abs().mean(dim=(1, 2, 3)))
    ms.register_encoder(
        "thumb", lambda: torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten())
    )
    ms.register_dataset("ours", listed)
    sites = save_sites(tmp_path / "sites")
    domains = ["domain@source=ours", "domain@target=ours"]
    domains += [f"source.root={sites / 'A'}", f"target.root={sites / 'B'}"]
    plugins = ["model=cut", "metrics.extra=[mae,ssim]", "encoders=[thumb]", "encoder.thumb.size=16"]
    run = ms.load_run(train(tmp_path / "run", cache, *domains, *plugins, "data=whole"))

    found = run.scores.set_index(["arm", "score"]).value
    assert found["untranslated", "mae"] == 0 < found["translated", "mae"]
    assert found["translated", "mae"] == pytest.approx(run.per_image.mae.mean())
    assert scores(run.folder)["settings"]["encoders"]["thumb"]["size"] == 16
    assert run.per_image.person.str.startswith("site-").all()
    assert "mae" in run.report.read_text()
    assert ms.translate_image(run, sites / "A/0.png", force=True).any()

    del MODELS._entries["cut"]
    message = refusal("translate", f"checkpoint={run.folder}", f"source.root={sites / 'A'}")
    assert "was trained with model=cut" in message
    assert "mammostyle.models" in message


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("metrics.extra=[ms_sim]", "Did you mean ms_ssim"),
        ("metrics.extra=[shift_px]", "one of our columns"),
        ("metrics.extra=[pooled]", "one number for each pair"),
        ("encoder.resnet19.size=64", "Did you mean resnet18"),
        ("domain@source=paths", "a dictionary for each image"),
    ],
)
def test_a_plug_in_that_cannot_work_is_refused_before_training(cache, tmp_path, override, advice):
    ms.register_metric("shift_px", lambda x, y: x.sum(dim=(1, 2, 3)))
    ms.register_metric("pooled", lambda x, y: (x - y).abs().mean())
    ms.register_dataset("paths", lambda root: root.iterdir())
    root = [f"source.root={CONF}"] * override.startswith("domain")
    assert advice in refusal(*tiny_arguments(tmp_path / "run", cache, override, *root))
    assert not (tmp_path / "run").exists()


def test_the_installed_example_is_swept_on_two_ranks_and_translates(cache, tmp_path, monkeypatch):
    example = shutil.copytree(CONF.parent / "examples/cut", tmp_path / "cut")
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, tmp_path / "site", example], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    monkeypatch.syspath_prepend(tmp_path / "site")
    _, *tiny = tiny_arguments(tmp_path / "sweep", cache, "model=cut", "metrics.extra=[gmsd]")
    launch(
        [sys.executable, "-m", "mammostyle", "train", "--multirun", *tiny, "trainer=ddp"],
        tmp_path / "spy",
    )

    run = ms.load_run(tmp_path / "sweep/0")
    assert run.per_image.gmsd.between(0, 1).all()
    assert checkpoint(run.folder)["mammostyle"]["config"]["trainer"]["devices"] == 2
    source = save_sites(tmp_path / "sites") / "A"
    dataset = ms.translate(
        checkpoint=run, source=source, output_dir=tmp_path / "T", cache_dir=cache, force=True
    )
    assert len(dataset.labels) > 8
