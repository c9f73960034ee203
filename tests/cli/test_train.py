import subprocess
import sys

import pandas as pd
import pytest
from omegaconf import OmegaConf
from PIL import Image
from runs import checkpoint, refusal, same_weights, scores, tiny_arguments, train

from mammostyle.cli.main import main
from mammostyle.config.composition import CONF

pytestmark = pytest.mark.slow


def test_a_run_leaves_its_config_scores_pictures_and_checkpoints(run):
    assert OmegaConf.load(run / "config.yaml").trainer.max_steps == 6
    card = scores(run)
    assert (card["format"], card["settings"]["phantom"]) == (1, True)
    assert card["arms"]["untranslated"]["ssim"]["value"] == 1
    assert card["arms"]["untranslated"]["psnr"] == {"value": None, "low": None, "high": None}
    per_image = pd.read_csv(run / "per_image.csv")
    assert len(per_image) == 13
    assert per_image.ssim.mean() == pytest.approx(card["arms"]["translated"]["ssim"]["value"])
    pictures = sorted((run / "samples").iterdir())
    assert [picture.name for picture in pictures] == ["step_0000004.png", "step_0000006.png"]
    assert Image.open(pictures[0]).tobytes() != Image.open(pictures[1]).tobytes()
    assert checkpoint(run)["global_step"] == 6


def test_the_best_validation_step_is_the_one_scored(run):
    log = pd.read_csv(run / "metrics.csv")
    assert list(log.dropna(subset="loss/cycle").step) == [2, 4, 6]
    validations = log.dropna(subset="validation/objective").set_index("step")
    assert list(validations.index) == [4, 6]
    assert validations["validation/untranslated/fd_texture"].nunique() == 1
    best = validations["validation/objective"].idxmin()
    assert checkpoint(run, "best")["global_step"] == scores(run)["settings"]["step"] == best


def test_the_script_repeats_a_run_bit_for_bit(run, cache, tmp_path):
    _, *arguments = tiny_arguments("again", cache, "data.num_workers=1")
    command = [sys.executable, CONF.parent / "train.py", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "PHANTOM RESULTS" in done.stdout
    assert str(tmp_path / "again") in done.stdout
    assert same_weights(run, tmp_path / "again")


def test_the_saved_config_repeats_the_run(run, tmp_path):
    main(["train", "--from", str(run / "config.yaml"), f"output_dir={tmp_path}"])
    assert same_weights(run, tmp_path)


def test_only_split_seed_moves_the_test_patches(run, cache, tmp_path):
    def places(folder):
        return pd.read_csv(folder / "per_image.csv")[["file", "row", "column"]]

    reseeded = train(tmp_path / "a", cache, "seed=1")
    assert places(reseeded).equals(places(run))
    assert not same_weights(reseeded, run)
    assert not places(train(tmp_path / "b", cache, "split_seed=1")).equals(places(run))


def test_whole_images_of_the_third_layout_train_too(cache, tmp_path):
    settings = scores(train(tmp_path, cache, "task=cmmd_to_vdm", "data=whole"))["settings"]
    assert settings["source"]["layout"] == "cmmd"
    assert not settings["source"]["preprocessing"]["equalise"]


def test_missing_data_is_not_replaced_by_phantoms(cache, tmp_path):
    message = refusal(*tiny_arguments(tmp_path / "out", cache, f"data_dir={tmp_path}"))
    for part in (str(tmp_path / "vdm"), "physionet.org", "experiment=demo"):
        assert part in message
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        (["data.patches.test=9000"], "test: 9000 wanted; source gives"),
        (["phantoms.people=2"], "too few people: 2"),
        (["metrics.kid.subset_size=100"], "data.patches.validation=9 is less than"),
        (["encoders=[inception]", "encoder.inception.weights=none.pth"], "none.pth"),
        (["encoders=[resnet19]"], "resnet18"),
        (["target.layout=vdm", "target.root=${source.root}"], "the same 18 images"),
        (["output_dir=/dev/null/run"], "not a folder that you can write to"),
        (["cache_dir=/dev/null/cache"], "cache_dir=/dev/null/cache: /dev/null is not a folder"),
        (["encoders=[]"], "texture needs no weights"),
    ],
)
def test_a_run_that_could_not_finish_does_not_start(cache, tmp_path, overrides, advice):
    assert advice in refusal(*tiny_arguments(tmp_path / "out", cache, *overrides))
    assert not (tmp_path / "out").exists()


def test_one_message_gives_every_fault(cache, tmp_path):
    slips = ["encoders=[inception]", "encoder.inception.weights=a.pth", "metrics.dists=true"]
    slips += ["metrics.dists_weights=b.pth", "metrics.kid.subset_size=10", f"data_dir={tmp_path}"]
    message = refusal(*tiny_arguments(tmp_path / "out", cache, *slips))
    assert "5 things need mending" in message
    for part in ("source.root", "target.root", "a.pth", "b.pth", "subset_size=9"):
        assert part in message


def test_the_advice_on_too_few_patches_works(cache, tmp_path):
    many = ["data.patches={train:24,validation:500,test:3500}", "metrics.kid.subset_size=100"]
    given = tiny_arguments(tmp_path, cache, *many, "data.max_patches_per_image=3")
    message = refusal(*given, "selection.encoder=glcm")
    assert "2 things need mending" in message
    main([*given, *message.partition("Ask for fewer: ")[2].splitlines()[0].split()])
    assert (tmp_path / "scores.json").exists()


def test_input_folders_are_never_written_to(cache, tmp_path):
    message = refusal(*tiny_arguments(tmp_path / "out", cache, f"source.root={tmp_path}"))
    assert "never written to" in message
    assert not any(tmp_path.iterdir())
