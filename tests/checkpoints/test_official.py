import argparse
import re

import pytest
import torch
from official import SHAPES, assert_official, named_input, named_weights, shapes_of
from runs import TINY_DATA, scores

from mammostyle import UserError, load_translator
from mammostyle.cli.main import main
from mammostyle.models.cyclegan.networks import PatchGAN, ResnetGenerator
from mammostyle.models.syndiff.discriminator import DiffusiveDiscriminator

pytestmark = pytest.mark.slow


def saved(tmp_path, weights, prefix="", **options):
    path = tmp_path / "official.pth"
    torch.save({prefix + name: tensor for name, tensor in weights.items()}, path, **options)
    return path


def test_an_old_one_channel_cyclegan_file(tmp_path):
    weights = named_weights(shapes_of(ResnetGenerator())) | {"model.2.running_mean": torch.ones(64)}
    translator = load_translator(saved(tmp_path, weights, _use_new_zipfile_serialization=False))
    assert_official(2 * translator((named_input("x") + 1) / 2) - 1, "cyclegan/generator_1ch")


def test_a_three_channel_cyclegan_file_gives_the_mean_of_its_channels(tmp_path):
    translator = load_translator(saved(tmp_path, named_weights(shapes_of(ResnetGenerator(3)))))
    colour = translator.network.generator(named_input("x").repeat(1, 3, 1, 1))
    assert_official(colour, "cyclegan/generator_3ch")
    grey = 2 * translator((named_input("x") + 1) / 2) - 1
    torch.testing.assert_close(grey, colour.mean(1, keepdim=True), atol=1e-4, rtol=0)


def test_syndiffs_non_diffusive_file(tmp_path):
    path = saved(tmp_path, named_weights(SHAPES["gen_non_diffusive"]), "module.module.")
    translated = load_translator(path)((named_input("x") + 1) / 2)
    assert_official(2 * translated - 1, "syndiff/gen_non_diffusive")


def test_syndiffs_diffusive_file(tmp_path):
    translator = load_translator(saved(tmp_path, named_weights(SHAPES["gen_diffusive"]), "module."))
    inputs = named_input("x"), named_input("guide"), torch.tensor([2]), named_input("z", (1, 100))
    assert_official(translator.network.denoiser(*inputs), "syndiff/gen_diffusive")
    assert translator(torch.rand(1, 1, 32, 64)).shape == (1, 1, 32, 64)


def test_the_diffusive_discriminator_equals_the_official_one():
    layers = {"conv1.0": "first", "conv2.0": "second", "dense_t1": "time", "skip.0": "shortcut"}
    others = {
        "t_embed.main": "time",
        "start_conv": "stem",
        "final_conv": "last",
        "end_linear": "score",
    }

    def ours(name):
        if block := re.fullmatch(r"conv(\d)\.(.+)\.(\w+)", name):
            return f"blocks.{int(block[1]) - 1}.{layers[block[2]]}.{block[3]}"
        return re.sub("|".join(others), lambda match: others[match[0]], name)

    network = DiffusiveDiscriminator().requires_grad_(False)
    network.load_state_dict(
        {ours(k): v for k, v in named_weights(SHAPES["disc_diffusive"]).items()}
    )
    logit = network(named_input("x"), torch.tensor([2]), named_input("guide"))
    assert_official(logit, "syndiff/disc_diffusive")


def narrow():
    return ResnetGenerator(1, 4, 2).state_dict()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (PatchGAN(1, 4).state_dict(), "holds a discriminator"),
        ({"fc.weight": torch.ones(2)}, "holds no generator"),
        (narrow() | {"model.2.weight": torch.ones(4)}, r"model.2.weight, expected none and found"),
        (narrow() | {"model.4.bias": torch.ones(5)}, r"expected \[8\] and found \[5\]"),
        ({"all_modules.2.weight": torch.ones(64, 2, 3, 3)}, "547 tensors differ"),
        ({"args": argparse.Namespace(lr=1)}, "content.pth"),
    ],
)
def test_a_file_that_does_not_fit_is_told_what_was_expected(tmp_path, weights, message):
    with pytest.raises(UserError, match=message + r".*net_G_A\.pth"):
        load_translator(saved(tmp_path, weights))


def test_an_official_file_has_one_direction(tmp_path):
    with pytest.raises(UserError, match="one way only"):
        load_translator(saved(tmp_path, narrow()), direction="backward")


def test_an_official_file_is_scored_with_a_warning(tmp_path, cache, capsys):
    folders = [f"output_dir={tmp_path / 'out'}", f"cache_dir={cache}"]
    main(["evaluate", f"checkpoint={saved(tmp_path, narrow())}", *TINY_DATA, *folders])
    assert scores(tmp_path / "out")["settings"]["model"]["name"] == "official"
    assert "people it has not seen" in capsys.readouterr().err
