import contextlib
import io
import shlex
from pathlib import Path

import pandas as pd
import pytest
import torch
from omegaconf import OmegaConf
from runs import TINY_DATA, refusal, scores, settings_of

import mammostyle
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.cli.main import main
from mammostyle.imaging.write import write_png

pytestmark = pytest.mark.slow


def export(run, what, folder):
    best = run / "checkpoints/best.ckpt"
    return ["export", f"checkpoint={best}", f"what={what}", f"output_dir={folder}"]


@pytest.fixture(scope="module")
def patches(run, tmp_path_factory):
    """The folder, and the command that was printed."""
    folder = tmp_path_factory.mktemp("export") / "Bern's patches"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(export(run, "patches", folder))
    return folder, shlex.split(printed.getvalue().splitlines()[-1])[1:]


@pytest.fixture(scope="module")
def release(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    main(export(run, "translator", folder))
    return folder / "translator.pt"


def test_the_folders_keep_the_split_and_the_order(run, patches):
    folder, _ = patches
    labels = {
        str(table.parent.relative_to(folder)): pd.read_csv(table)
        for table in folder.rglob("labels.csv")
    }
    sizes = {"train": 24, "validation": 9, "test": 13}
    expected = {f"{side}/{k}": n for side in ("source", "target") for k, n in sizes.items()}
    assert {name: len(table) for name, table in labels.items()} == expected | {"real": 13}
    test, scored = labels["source/test"], pd.read_csv(run / "per_image.csv")
    columns = ["person", "view", "density", "scanner", "row", "column"]
    pd.testing.assert_frame_equal(test[columns], scored[columns])
    assert set(test.person).isdisjoint(labels["source/train"].person)
    assert (set(test.domain), set(labels["real"].domain)) == ({"vdm"}, {"cbis"})
    assert test.phantom.all()


def test_the_printed_command_scores_files_as_the_checkpoint_was(
    run, patches, tmp_path, monkeypatch
):
    folder, command = patches
    monkeypatch.chdir(tmp_path)
    translator = mammostyle.load_translator(run / "checkpoints/best.ckpt")
    for file in (folder / "source/test").glob("*.png"):
        image = torch.from_numpy(mammostyle.read_mammogram(file).pixels)[None, None]
        write_png(Path("OUTPUT", file.name), translator(image)[0, 0].numpy())
    main([*command, "output_dir=out"])

    ours, theirs = scores(run), scores(tmp_path / "out")
    for key in ("metrics", "encoders", "phantom"):
        assert theirs["settings"][key] == ours["settings"][key]
    for side in ("source", "target", "real"):
        assert theirs["settings"][side]["sample"] == ours["settings"][side]["sample"]
    assert len({ours["settings"][side]["sample"] for side in ("source", "target", "real")}) == 3
    for arm in ("untranslated", "histogram_matched", "real"):
        assert theirs["arms"][arm] == ours["arms"][arm]
    # The translations alone differ, by their rounding to 16 bits.
    for name in ("mse", "psnr", "ssim", "fsim", "cw_ssim_fine", "ssim_registered", "fd_texture"):
        found, expected = (card["arms"]["translated"][name]["value"] for card in (theirs, ours))
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_an_exported_translator_is_its_checkpoints(run, release, direction):
    ours, theirs = (read_checkpoint(f, direction) for f in (run / "checkpoints/best.ckpt", release))
    images = torch.rand(2, 1, 32, 32)
    assert torch.equal(ours.translator(images), theirs.translator(images))
    assert theirs.card == ours.card
    assert theirs.phantom


def test_it_holds_nothing_of_the_run(run, release):
    content = torch.load(release, weights_only=True)
    assert set(content) == {"mammostyle_translator", "forward", "backward"}
    card = content["mammostyle_translator"]
    described = {"format", "model", "source", "target", "phantom", "step", "layouts"}
    assert set(card) == described | {"output_ranges", "faults"}
    assert "/" not in str(card)
    assert all(name.startswith("generator.") for name in content["forward"])


def test_it_brings_its_preprocessing_unless_the_user_names_other(release):
    prepared = settings_of("evaluate", f"checkpoint={release}", "data.stride=7").data
    assert (prepared.patch_size, prepared.equalise, prepared.stride) == (32, True, 7)


def test_it_scores_as_its_checkpoint_does(run, release, cache, tmp_path):
    folders = [f"output_dir={tmp_path}", f"cache_dir={cache}"]
    main(["evaluate", f"checkpoint={release}", *TINY_DATA, *folders])
    assert scores(tmp_path)["arms"] == scores(run)["arms"]


def test_exports_never_overwrite_or_write_into_an_input(run, patches, release):
    assert "never overwritten" in refusal(*export(run, "patches", patches[0]))
    assert "never overwritten" in refusal(*export(run, "translator", release.parent))
    inside = Path(OmegaConf.load(run / "config.yaml").target.root, "export")
    for what in ("patches", "translator"):
        assert "never written to" in refusal(*export(run, what, inside))
    assert not inside.exists()
    assert "what=patches" in refusal(*export(run, "weights", inside))
