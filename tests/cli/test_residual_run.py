"""`model=residual` through the commands."""

import numpy as np
import pytest
import torch
from runs import checkpoint, refusal, scores, tiny_arguments, train
from truth import errors

from mammostyle import load_translator, read_mammogram
from mammostyle.cli.main import main
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.imaging.write import write_png

pytestmark = pytest.mark.slow

BRIEF = ["model=residual", "trainer.max_steps=120", "trainer.val_check_interval=120"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, cache):
    patches = "data.patches={train:200,validation:9,test:40}"
    return train(tmp_path_factory.mktemp("residual"), cache, *BRIEF, "data=whole", patches)


@pytest.fixture
def best(trained):
    return trained / "checkpoints/best.ckpt"


def test_it_comes_closer_to_the_true_rendering_than_its_source_or_tone_alone(best, tmp_path):
    found = errors(best, tmp_path, long_side=256, breasts=4)
    assert found["translated"] < found["tone curve"] < found["source"]


def test_it_gains_style_without_moving_or_inverting_tissue(trained):
    arms = scores(trained)["arms"]
    assert arms["translated"]["fd_texture"]["value"] < arms["untranslated"]["fd_texture"]["value"]
    assert arms["translated"]["shift_px"]["value"] < 0.1
    assert arms["translated"]["inverted_share"]["value"] == 0


def test_each_floor_holds_back_what_it_names(cache, tmp_path):
    # Enough for a 5th percentile. The network works alone, and no other bound holds it.
    drawn = ["data.patches.test=60", "model.physical=false"]
    drawn += ["model.max_retention=null", "model.max_unexplained=null"]

    def measured(name, *floors):
        run = train(tmp_path / name, cache, *BRIEF, "trainer.max_steps=60", *drawn, *floors)
        return {key: each["value"] for key, each in scores(run)["arms"]["translated"].items()}

    free = measured("free", "model.min_ssim=0", "model.min_retention=0")
    similar = measured("similar", "model.min_ssim=0.95", "model.min_retention=0")
    careful = measured("careful", "model.min_ssim=0", "model.min_retention=1")
    assert free["ssim"] < 0.9 < 0.93 < similar["ssim"]
    assert free["lesion_retention_median"] + 0.15 < careful["lesion_retention_median"]
    assert free["lesion_retention_p5"] + 0.1 < careful["lesion_retention_p5"]


def test_tiles_join_exactly_and_variants_differ(best, tmp_path):
    image = render(grow_anatomy(0, long_side=448), SCANNERS["vdm"], 0)
    write_png(tmp_path / "in/a.png", image)
    outputs, cluster = {}, ["trainer=a100", "trainer.accelerator=cpu"]
    for size in (256, 512):
        places = [f"source.root={tmp_path / 'in'}", f"output_dir={tmp_path / str(size)}"]
        main(
            [
                "translate",
                f"checkpoint={best}",
                *places,
                f"tiles.size={size}",
                "variants=2",
                *cluster,
            ]
        )
        files = sorted((tmp_path / str(size)).glob("*.png"))
        outputs[size] = np.stack([read_mammogram(file).pixels for file in files])
    assert abs(outputs[256] - outputs[512]).max() < 1e-4
    assert abs(outputs[256][0] - outputs[256][1]).max() > 1e-3


def test_it_goes_one_way_also_when_exported(best, tmp_path):
    main(["export", f"checkpoint={best}", "what=translator", f"output_dir={tmp_path}"])
    images = torch.rand(2, 1, 32, 32)
    exported = tmp_path / "translator.pt"
    assert torch.equal(load_translator(exported)(images), load_translator(best)(images))
    for file in (best, exported):
        assert "one way only" in refusal("evaluate", f"checkpoint={file}", "direction=backward")


def test_the_report_warns_of_the_encoder_that_it_trained_against(trained, cache, tmp_path):
    settings = ["model=residual", "model.encoder=resnet18", "encoder.resnet18.size=32"]
    run = train(tmp_path, cache, *settings, "encoders=[texture,resnet18]")
    assert "scores flatter" in (run / "report.html").read_text()
    assert "scores flatter" not in (trained / "report.html").read_text()
    assert checkpoint(run)["state_dict"].keys() == checkpoint(trained)["state_dict"].keys()


def test_the_judge_cannot_be_trained_against(cache, tmp_path):
    arguments = tiny_arguments(tmp_path, cache, "model=residual", "model.encoder=dinov2_small")
    assert "'resnet18' or 'resnet50'" in refusal(*arguments)
