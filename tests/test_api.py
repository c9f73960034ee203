"""The Python face of the verbs."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_dir
from runs import TINY_KEYS, checkpoint, same_weights, scores
from sites import save_sites

import mammostyle as ms
from mammostyle.cli.main import main
from mammostyle.models import CycleGAN


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return save_sites(tmp_path_factory.mktemp("sites") / "Zürich, (2021) ${a}")


@pytest.fixture(scope="module")
def trained(sites, cache, tmp_path_factory):
    return ms.train(
        source=sites / "A",
        target=sites / "B",
        experiment="quick",
        model="residual",
        metrics="basic",
        output_dir=tmp_path_factory.mktemp("run"),
        cache_dir=cache,
        data={"long_side": 128, "patch_size": 32},
        overrides=TINY_KEYS | {"model.encoder": None},
    )


def tiny(folder, cache, **keys):
    phantoms = {"people": 8, "long_side": 256}
    places = {"output_dir": folder, "cache_dir": cache}
    return ms.train(experiment="demo", phantoms=phantoms, overrides=TINY_KEYS, **places, **keys)


def test_importing_loads_neither_torch_nor_hydra():
    code = "import sys, mammostyle as ms; ms.UserError; print({'torch', 'hydra'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_call_trains_as_the_command_does_and_leaves_nothing_behind(run, cache, tmp_path):
    def state():
        loggers = map(
            logging.getLogger, ("", "mammostyle", "lightning.pytorch.utilities.rank_zero")
        )
        return (
            [(each.level, [*each.handlers], [*each.filters]) for each in loggers],
            [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)],
            (Path.cwd(), dict(os.environ), [*sys.argv], [*warnings.filters]),
            torch.get_rng_state().tolist(),
        )

    (tmp_path / "theirs.yaml").write_text("answer: 42\n")
    with initialize_config_dir(str(tmp_path), version_base=None):
        before = state()
        result = tiny(tmp_path / "run", cache)
        assert state() == before
        assert compose("theirs").answer == 42
    assert same_weights(result.folder, run)
    assert scores(result.folder)["arms"] == scores(run)["arms"]


def test_a_call_works_off_the_main_thread(cache, tmp_path):
    thread = threading.Thread(target=lambda: tiny(tmp_path, cache, test=False))
    thread.start()
    thread.join()
    with pytest.raises(ms.UserError, match="test=false"):
        _ = ms.load_run(tmp_path).scores
    assert checkpoint(tmp_path)["global_step"] == 6


def test_ctrl_c_interrupts_the_call_and_not_the_process(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(CycleGAN, "learn", lambda *_: signal.raise_signal(signal.SIGINT))
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may ignore it.
    with pytest.raises(KeyboardInterrupt):
        tiny(tmp_path, cache)
    assert signal.signal(signal.SIGINT, inherited) is signal.default_int_handler


def test_a_run_has_tables_a_verdict_and_a_page(run):
    loaded = ms.load_run(str(run))
    assert list(loaded.scores) == ["arm", "score", "value", "low", "high"]
    ssim = loaded.scores.set_index(["arm", "score"]).value["translated", "ssim"]
    assert ssim == scores(run)["arms"]["translated"]["ssim"]["value"]
    assert loaded.per_image.ssim.mean() == pytest.approx(ssim)
    assert set(loaded.verdict.findings) == {"style", "content", "lesions", "shift"}
    assert loaded.verdict.outcome == loaded.verdict.findings["content"].outcome == "fail"
    assert loaded.report.is_file()
    assert re.search("PHANTOM.*Verdict: fail.*<table", loaded._repr_html_(), re.DOTALL)


def test_one_image_is_the_file_that_the_command_writes(trained, sites, tmp_path):
    root = str(sites / "A").replace("${", r"\${")
    main(
        [
            "translate",
            f"checkpoint={trained.folder}",
            f"source.root={root}",
            f"output_dir={tmp_path}",
            "seed=3",
        ]
    )
    source, written = (ms.read_mammogram(each / "1.png").pixels for each in (sites / "A", tmp_path))
    pixels = ms.translate_image(trained, sites / "A/1.png", seed=3)
    assert (pixels.dtype, pixels.shape) == (np.float32, source.shape)
    assert np.abs(pixels - written).max() < 0.6 / 65535
    # An array has no fingerprint, and so gets other grain.
    for array in (source, np.rint(source * 65535).astype(np.uint16)):
        assert 0 < np.abs(ms.translate_image(trained.checkpoint, array) - written).max() < 0.02


def test_the_verbs_take_each_others_results(trained, sites, cache, tmp_path):
    places = {"source": sites / "A", "cache_dir": cache, "workers": 1}
    chosen = {"source.where.file": ["1.png", "2.png"]}
    dataset = ms.translate(
        checkpoint=trained, output_dir=tmp_path / "T", overrides=chosen, **places
    )
    assert list(dataset.labels.source_file) == ["1.png", "2.png"]
    scored = ms.evaluate(
        translated=dataset,
        metrics="basic",
        output_dir=tmp_path / "E",
        overrides=chosen | {"source.data_range": 4095},
        **places,
    )
    assert list(scored.per_image.file) == ["1.png", "2.png"]
    source, written = (ms.read_mammogram(x / "1.png").pixels for x in (sites / "A", dataset.folder))
    assert scored.per_image.mse[0] == pytest.approx(
        np.square(source * 65535 / 4095 - written).mean(), rel=1e-3
    )
    inventory = ms.inspect(output_dir=tmp_path / "I", overrides=chosen, **places)
    assert inventory.files.status.value_counts().to_dict() == {"skipped": 6, "used": 2}
    table = ms.compare(runs=trained, output_dir=tmp_path / "C").scores.set_index(["arm", "score"])
    ssim = scores(trained.folder)["arms"]["translated"]["ssim"]["value"]
    assert table["mean"]["translated", "ssim"] == pytest.approx(ssim)
    assert all("<table" in each._repr_html_() for each in (dataset, scored, inventory))


def test_a_runs_folder_stands_for_the_checkpoint_that_it_selected(cache, tmp_path):
    run = tiny(tmp_path, cache, test=False, selection={"checkpoint": "last"})
    assert run.checkpoint == tmp_path / "checkpoints/last.ckpt"
    images = torch.rand(1, 1, 32, 32)
    assert torch.equal(*(ms.load_translator(each)(images) for each in (run, run.checkpoint)))


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: ms.train(sede=1), "Did you mean seed"),
        (lambda: ms.train(model="cyclgan"), "model=cyclegan"),
        (lambda: ms.train(overrides={"trainer.max_steps": 0}), "trainer.max_steps=0"),
        (lambda: ms.train(overrides=["seed=1"]), "Give a dictionary"),
        (lambda: ms.train(seed=object()), "give text, a path"),
        (lambda: ms.train(sweep="cyclegan"), "command line"),
        (lambda: ms.train(source="nowhere", target="cbis"), "nowhere does not exist"),
        (lambda: ms.translate(checkpoint=Path(__file__).parent), "holds no checkpoints/best"),
        (lambda: ms.downstream(), "checkpoint is missing"),
        (lambda: ms.load_run("nowhere"), "holds no run"),
    ],
)
def test_a_mistake_raises_a_user_error(call, advice):
    with pytest.raises(ms.UserError, match=advice):
        call()


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.full((9, 9), 255.0)])
def test_an_array_that_is_no_image_is_refused(trained, array):
    with pytest.raises(ms.UserError, match=r"Give \[H, W\]"):
        ms.translate_image(trained, array)
