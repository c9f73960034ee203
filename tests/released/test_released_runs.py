"""The release's runs carry on as they were started, and their checkpoints serve every verb."""

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf
from PIL import Image
from pinned import RUNS, STEPS, STOPPED_AT, last_losses, places, probe, train_command
from runs import checkpoint, scores

from mammostyle.cli.main import main

pytestmark = pytest.mark.slow

# The release's defaults, which no command names.
UNNAMED = {
    "cyclegan": {
        "data.mask": "breast",
        "data.orient": "pixels",
        "metrics.registration.resampling": "fourier",
    },
    "syndiff": {"model.remedy": False},
    "residual": {"data.normalise": "percentile"},
    "progan": {"data.mask": "breast"},
}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


@pytest.mark.parametrize("name", RUNS)
def test_a_stopped_run_ends_where_the_release_took_it(name, root, expected, capsys):
    main(train_command(root, name))
    assert f"from step {STOPPED_AT}" in capsys.readouterr().err
    last = checkpoint(root / name)
    assert last["global_step"] == STEPS
    for config in (last["mammostyle"]["config"], OmegaConf.load(root / name / "config.yaml")):
        settings = {key: OmegaConf.select(OmegaConf.create(config), key) for key in UNNAMED[name]}
        assert settings == UNNAMED[name]
    assert last_losses(root / name) == pytest.approx(expected["losses"][name], rel=2e-3, abs=1e-4)


def test_a_run_keeps_its_special_images_and_takes_none_that_it_could_not_read(root, capsys):
    table = pd.read_csv(root / "source/labels.csv", dtype=str)
    Image.open(root / "source/10_CC.png").rotate(1).save(root / "source/new.pgm")
    table.loc[len(table)] = table.iloc[0].replace("10_CC.png", "new.pgm")
    table["acquisition"] = np.where(table.view == "MLO", "spot", "standard")
    table.to_csv(root / "source/labels.csv", index=False)
    for said in (f"from step {STOPPED_AT}", "is finished"):
        main(train_command(root, "residual"))
        log = capsys.readouterr().err
        assert said in log
        assert "1 left out: not among" in log
        assert "Special images in use (spot)" in log


@pytest.mark.parametrize("name", ["finished", "sweep/0"])
def test_a_finished_run_is_left_as_it_is_by_its_saved_config(name, root, capsys):
    (root / name / "report.html").write_text("The stored runs leave their pages out.")
    before = contents(root / name)
    saved = root / name / ("config.yaml" if name == "finished" else "job.yaml")
    moved = [f"output_dir={root / name}", *places(root, "source", "target")]
    main(["train", "--from", str(saved), *moved])
    assert "is finished" in capsys.readouterr().err
    assert contents(root / name) == before


def test_every_translator_gives_the_releases_output(root, expected):
    assert len(expected["outputs"]) == 5
    for file, pixels in expected["outputs"].items():
        assert probe(root / file) == pytest.approx(pixels, abs=1e-4), file


def test_evaluate_scores_the_runs_own_test_patients(root):
    best, folder = root / "finished/checkpoints/best.ckpt", root / "again"
    moved = [f"output_dir={folder}", *places(root, "source", "target")]
    main(["evaluate", f"checkpoint={best}", *moved])
    then, now = (pd.read_csv(each / "per_image.csv") for each in (root / "finished", folder))
    # The release scored each patch on its own, clipped to the percentiles. They are now cut from
    # whole translations, which keep what lies beyond.
    columns = ["file", "person", "row", "column", "ssim"]
    pd.testing.assert_frame_equal(now[columns], then[columns], atol=0.02)
    assert scores(folder)["settings"]["scoring"] > 1


@pytest.mark.parametrize("file", ["cyclegan/checkpoints/last.ckpt", "exported/translator.pt"])
def test_translate_writes_a_dataset(file, root):
    folder = root / "dataset"
    chosen = [
        "force=true",
        "source.where.person=P10",
        f"output_dir={folder}",
        *places(root, "source"),
    ]
    main(["translate", f"checkpoint={root / file}", *chosen])
    table = pd.read_csv(folder / "labels.csv")
    assert set(zip(table.person, table.view, strict=True)) == {("P10", "CC"), ("P10", "MLO")}
    assert all(np.ptp(Image.open(folder / name)) for name in table.file)


def test_sample_draws_the_releases_images(root, expected):
    last, folder = root / "progan/checkpoints/last.ckpt", root / "drawn"
    main(
        ["sample", f"checkpoint={last}", "count=3", f"output_dir={folder}", *places(root, "target")]
    )
    means = {file.name: np.mean(Image.open(file)) / 65535 for file in folder.rglob("*.png")}
    assert means == pytest.approx(expected["samples"], abs=1e-4)
