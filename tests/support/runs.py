"""Tiny runs of the real commands."""

import json

import pytest
import torch

from mammostyle.cli.main import main
from mammostyle.config.request import Request
from mammostyle.config.verbs import resolve

TRANSLATORS = ["cyclegan", "syndiff", "residual"]
TINY_DATA = [
    "experiment=demo",
    "phantoms.people=8",
    "phantoms.long_side=256",
    "data.patches={train:24,validation:9,test:13}",
    "metrics.kid={subsets:3,subset_size:8}",
    "workers=1",
]
TINY_SCHEDULE = [
    "trainer.accelerator=cpu",
    "trainer.max_steps=6",
    "trainer.val_check_interval=4",
    "trainer.log_every_n_steps=2",
]


TINY_SYNDIFF = [
    *("model.width=4", "model.multipliers=[1]", "model.embedding_size=8"),
    *("model.guide_width=2", "model.guide_blocks=1", "model.guide_discriminator_width=2"),
    *("model.discriminator_width=2", "model.discriminator_blocks=2"),
]
TINY_KEYS = {
    "data.patches": {"train": 24, "validation": 9, "test": 13},
    "metrics.kid": {"subsets": 3, "subset_size": 8},
    "workers": 1,
    "trainer": {"accelerator": "cpu", "max_steps": 6, "val_check_interval": 4},
}


def tiny_arguments(output_dir, cache_dir, *overrides):
    folders = [f"output_dir={output_dir}", f"cache_dir={cache_dir}"]
    return ["train", *TINY_DATA, *TINY_SCHEDULE, *folders, *overrides]


def train(output_dir, cache_dir, *overrides):
    main(tiny_arguments(output_dir, cache_dir, *overrides))
    return output_dir


def settings_of(verb, *overrides):
    """What the command line would hand to the verb's workflow."""
    return resolve(Request.parse(verb, [str(each) for each in overrides]))[1]


def refusal(*arguments):
    """The message with which a command exits."""
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert isinstance(stop.value.code, str)
    return stop.value.code


def scores(folder):
    return json.loads((folder / "scores.json").read_text(), parse_constant=pytest.fail)


def checkpoint(folder, name="last"):
    return torch.load(folder / "checkpoints" / f"{name}.ckpt", weights_only=True)


def same_weights(one, other):
    one, other = checkpoint(one)["state_dict"], checkpoint(other)["state_dict"]
    return one.keys() == other.keys() and all(torch.equal(one[k], other[k]) for k in one)
