"""A progressive GAN, from `train` to `sample`, `evaluate` and `export`."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from forks import run_ranks
from omegaconf import OmegaConf
from PIL import Image
from processes import spied
from runs import checkpoint, refusal, same_weights, scores

from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.cli.main import main
from mammostyle.config.request import Request
from mammostyle.datasets.domains import read_domain
from mammostyle.inference.samples import Samples
from mammostyle.models.progan import ProGAN, ProGANSettings
from mammostyle.settings import parse
from mammostyle.workflows.ranking import Job, summarise

pytestmark = pytest.mark.slow

# On one rank the phases take 4, 4, 4, 4, 4 and 2 steps: the last fade is steps 21 and 22.
TINY = [
    *("model=progan", "experiment=demo", "phantoms.people=8", "phantoms.long_side=256"),
    *("model.widths=[4,4,4,4]", "model.latent_size=4", "model.max_batch_size=2"),
    *("model.phase_images=8", "model.final_images=16", "data.batch_size=2"),
    *("selection.images=8", "metrics.kid={subsets:3,subset_size:2}", "workers=1"),
    *("trainer.accelerator=cpu", "trainer.val_check_interval=7"),
]


def arguments(folder, cache, *overrides):
    return ["train", *TINY, f"output_dir={folder}", f"cache_dir={cache}", *overrides]


@pytest.fixture(scope="module")
def gan(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("progan") / "run"
    main(arguments(folder, cache))
    return folder


@pytest.fixture(scope="module")
def patient(best, tmp_path_factory):
    """A training image `[H, W]` as the model saw it, and the name of its file."""
    folder = tmp_path_factory.mktemp("real")
    main(["export", best, "what=images", f"output_dir={folder}", "workers=1"])
    row = pd.read_csv(folder / "train/labels.csv").iloc[-1]
    return np.asarray(Image.open(folder / "train" / row.file), np.float32) / 65535, row.image


@pytest.fixture(scope="module")
def best(gan):
    return f"checkpoint={gan / 'checkpoints/best.ckpt'}"


def sample(best, folder, *overrides):
    main(["sample", best, f"output_dir={folder}", "trainer.accelerator=cpu", *overrides])
    return np.stack([Image.open(file) for file in sorted(folder.glob("images/*.png"))]).astype(int)


def memorise(monkeypatch, pixels, is_copy):
    """Make the model give `pixels` at the places for which `is_copy`."""
    read = Samples.read

    def copying(self, places):
        drawn = read(self, places)
        drawn[[is_copy(place) for place in places]] = pixels
        return drawn

    monkeypatch.setattr(Samples, "read", copying)


def test_the_config_holds_the_defaults_and_presets_add_no_key():
    default, demo, small = (
        Request.parse("train", ["model=progan", *experiment]).config["model"]
        for experiment in ([], ["experiment=demo"], ["experiment=small"])
    )
    assert parse(ProGANSettings, default) == ProGANSettings()
    assert default.keys() == demo.keys() == small.keys() == {"name", *asdict(ProGANSettings())}
    assert parse(ProGANSettings, small).frame.shape() == (80, 64)


def test_the_best_checkpoint_is_the_nearest_of_full_size(gan):
    rows = pd.read_csv(gan / "metrics.csv").dropna(subset="validation/objective").set_index("step")
    assert rows["growth/depth"].to_dict() == {7: 0.75, 14: 1.5, 21: 2.5, 26: 3}
    levels = rows.filter(like="swd_level").mean(axis=1)
    assert list(rows["validation/objective"]) == pytest.approx(list(levels))
    assert json.loads((gan / "validation.json").read_text())["step"] == 26
    assert checkpoint(gan, "best")["global_step"] == 26
    assert len(list(gan.glob("samples/*.png"))) == 4


def test_the_run_is_scored_as_a_set_and_searched_for_copies(gan, best, tmp_path):
    settings, table = scores(gan)["settings"], pd.read_csv(gan / "per_image.csv")
    assert settings["phantom"]
    assert settings["translated"]["patches"] == settings["real"]["patches"] == len(table) == 8
    trained = checkpoint(gan)["state_dict"]["synthesiser.conditions.counts"].sum()
    assert settings["trained_on"]["patches"] == trained
    assert table.nearest_file.notna().all()
    assert "training image" in (gan / "report.html").read_text()

    main(["evaluate", best, f"output_dir={tmp_path}", "trainer.accelerator=cpu", "workers=1"])
    assert scores(tmp_path) == scores(gan)


def test_a_generator_that_repeats_its_training_images_fails(best, patient, tmp_path, monkeypatch):
    pixels, original = patient
    memorise(monkeypatch, pixels, lambda _: True)
    main(["evaluate", best, f"output_dir={tmp_path}", "trainer.accelerator=cpu", "workers=1"])
    verdict = json.loads((tmp_path / "analysis.json").read_text())["verdict"]
    assert verdict["privacy"]["outcome"] == "fail"
    assert scores(tmp_path)["arms"]["translated"]["copy_share"]["value"] == 1
    assert set(pd.read_csv(tmp_path / "per_image.csv").nearest_file) == {original}


def test_copies_are_not_searched_among_fewer_or_altered_images(gan, best, tmp_path):
    root = shutil.copytree(OmegaConf.load(gan / "config.yaml").target.root, tmp_path / "moved")
    command = ["evaluate", best, f"target.root={root}", f"output_dir={tmp_path / 'out'}"]
    assert "of its run" in refusal(*command, "data.normalise=percentile")
    assert "would be missed" in refusal(*command, "target.where.view=CC", "workers=1")


def test_a_run_that_dies_in_mid_fade_ends_as_an_undisturbed_one(gan, cache, tmp_path, monkeypatch):
    step = ProGAN.training_step

    def crash(self, *batch):
        if self.global_step == 17:
            raise MemoryError
        return step(self, *batch)

    monkeypatch.setattr(ProGAN, "training_step", crash)
    assert "Out of memory" in refusal(*arguments(tmp_path, cache))
    assert checkpoint(tmp_path)["state_dict"]["synthesiser.depth"] == 1.5
    monkeypatch.undo()
    main(arguments(tmp_path, cache))
    assert same_weights(tmp_path, gan)
    assert (tmp_path / "validation.json").read_text() == (gan / "validation.json").read_text()

    assert "was 8, now 9" in refusal(*arguments(tmp_path, cache, "model.phase_images=9"))
    main(arguments(tmp_path, cache, "test=false", "model.final_images=20"))
    assert checkpoint(tmp_path)["global_step"] == 27


def test_two_ranks_end_alike_and_in_half_the_steps(gan, cache, tmp_path):
    run_ranks(arguments(tmp_path / "run", cache), tmp_path / "spy", 2)
    one, other = spied(tmp_path / "spy")
    torch.testing.assert_close(one["weights"], other["weights"], rtol=0, atol=0)
    assert scores(tmp_path / "run")["settings"]["step"] == 13
    assert scores(tmp_path / "run")["arms"]["real"].keys() == scores(gan)["arms"]["real"].keys()


def test_samples_are_a_folder_domain_of_the_chosen_view_and_size(best, tmp_path):
    images = sample(best, tmp_path, "count=3", "view=mlo")
    domain = read_domain("folder", tmp_path)
    assert images.shape == (3, 40, 32)
    assert [(record.view, record.phantom) for record in domain.records] == [("MLO", True)] * 3
    # The table rounds it, and this random generator would magnify that.
    synthesiser = read_synthesiser(Path(best.partition("=")[2])).synthesiser
    size = synthesiser.conditions.draw(1, 0, "MLO")[0].mask_size
    assert float(domain.records[0].extra["mask_size"]) == round(size, 4)
    resized = sample(best, tmp_path / "sized", "count=3", "view=MLO", f"size={size}")
    assert set(pd.read_csv(tmp_path / "sized/labels.csv").mask_size) == {round(size, 4)}
    changes = np.abs(resized - images).max(axis=(1, 2))
    assert changes[0] < 200 < changes[1:].max()


def test_a_sample_follows_from_its_seed_place_and_view(best, tmp_path):
    cases = {"first": [], "more": ["count=5"], "seed": ["seed=1"], "view": ["view=MLO"]}
    first, more, seed, view = (
        sample(best, tmp_path / name, "count=2", "view=CC", *others)
        for name, others in cases.items()
    )
    # Of 65,535 grey levels. Another batch size rounds differently.
    assert np.abs(more[:2] - first).max() < 10
    for other in (more[2:4], seed, view):
        assert np.abs(other - first).max(axis=(1, 2)).min() > 200


def test_copies_are_withheld_and_later_samples_take_their_place(
    best, patient, tmp_path, monkeypatch, capsys
):
    sound = sample(best, tmp_path / "sound", "count=21")
    assert "0 of the 21 drawn were withheld" in capsys.readouterr().out
    disguised = np.roll(patient[0], 1, axis=0)[:, ::-1] ** 0.9
    memorise(monkeypatch, disguised, lambda place: place in (0, 15, 18))
    images = sample(best, tmp_path / "out", "count=18")
    assert "3 of the 21 drawn were withheld" in capsys.readouterr().out

    kept = [*range(1, 15), 16, 17, 19, 20]
    assert np.abs(images - sound[kept]).max() < 10
    before, after = (pd.read_csv(tmp_path / name / "labels.csv") for name in ("sound", "out"))
    pd.testing.assert_frame_equal(after, before.iloc[kept].reset_index(drop=True))


@pytest.mark.parametrize(
    ("is_copy", "share"),
    [(lambda _: True, "50 of the first 50"), (lambda n: n % 4 > 0, "75 of the first 100")],
)
def test_a_model_that_mostly_copies_is_refused_and_leaves_no_image(
    is_copy, share, best, patient, tmp_path, monkeypatch
):
    memorise(monkeypatch, patient[0], is_copy)
    assert share in refusal("sample", best, f"output_dir={tmp_path}", "trainer.accelerator=cpu")
    assert not list(tmp_path.iterdir())


def test_nothing_is_drawn_without_the_training_images_unless_that_is_asked_for(
    gan, patient, tmp_path, monkeypatch, capsys
):
    content = checkpoint(gan)
    target = content["mammostyle"]["config"]["target"]
    moved, target["root"] = target["root"], str(tmp_path / "gone")
    torch.save(content, tmp_path / "lone.ckpt")
    lone, out = f"checkpoint={tmp_path / 'lone.ckpt'}", f"output_dir={tmp_path / 'out'}"
    message = refusal("sample", lone, out)
    assert "target.root=DIR" in message
    assert "withhold_copies=false" in message
    fewer = [f"target.root={moved}", "target.where.view=CC", "workers=1"]
    assert "would be missed" in refusal("sample", lone, out, *fewer)
    assert not (tmp_path / "out").exists()

    memorise(monkeypatch, patient[0], lambda place: place == 0)
    found = sample(lone, tmp_path / "found", "count=1", f"target.root={moved}")
    unsearched = sample(lone, tmp_path / "unsearched", "count=2", "withhold_copies=false")
    assert "not searched" in capsys.readouterr().err
    assert np.abs(unsearched[0] - patient[0] * 65535).max() < 1
    assert np.abs(unsearched[1] - found[0]).max() < 10


def test_images_too_small_to_search_are_refused(cache, tmp_path):
    small = ["model.widths=[2,2]", "trainer.max_steps=1", "test=false"]
    main(arguments(tmp_path / "run", cache, *small))
    last = f"checkpoint={tmp_path / 'run/checkpoints/last.ckpt'}"
    assert "below 32 px" in refusal("sample", last, f"output_dir={tmp_path / 'out'}")


def test_mistakes_are_refused_before_anything_is_written(gan, best, cache, tmp_path):
    out = f"output_dir={tmp_path / 'out'}"
    root = OmegaConf.load(gan / "config.yaml").target.root
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pt")
    for command, advice in [
        (["sample", out], "Give checkpoint=RUN"),
        (["sample", out, f"checkpoint={tmp_path / 'other.pt'}"], "model=progan"),
        (["sample", out, best, "view=ML"], "Choose from: CC, MLO"),
        (["sample", f"output_dir={gan}", best], "never overwritten"),
        (["sample", f"output_dir={root}/new", best], "never written to"),
        (["export", out, best, "what=translator"], "mammostyle sample"),
        (arguments(tmp_path / "out", cache, "model.views=[cc]"), "in capitals"),
        (arguments(tmp_path / "out", cache, "metrics.kid.subset_size=99"), "subset_size=99"),
    ]:
        assert advice in refusal(*command)
    assert not (tmp_path / "out").exists()


def test_a_sweeps_ranking_needs_no_ssim(gan, tmp_path, capsys):
    outcome = json.loads((gan / "validation.json").read_text())
    print(summarise([Job("0", ["seed=0"], outcome["objective"], outcome["scores"])], tmp_path))
    assert f"{outcome['objective']:.4f}" in capsys.readouterr().out
