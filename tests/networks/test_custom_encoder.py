from fractions import Fraction

import pytest
import torch

from mammostyle.errors import UserError
from mammostyle.networks.encoders import load_custom_encoder

IMAGES = torch.tensor([0.0, 0.25, 0.5, 1]).view(1, 1, 2, 2).repeat(3, 1, 1, 1)
LINEAR = "nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(4, 1, bias=False))"
SOURCE = """
from torch import nn

class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function

def build():
    return {}
"""


@pytest.fixture
def load(tmp_path):
    def load(network, **settings):
        file = tmp_path / "my encoder.py"
        file.write_text(SOURCE.format(network))
        return load_custom_encoder("custom", f"{file}:build", **settings)

    return load


def test_a_file_and_its_weights_give_the_features(load, tmp_path):
    torch.save({"2.weight": torch.tensor([[1.0, 4, 4, 4]])}, tmp_path / "w.pth")
    assert load(LINEAR, weights=tmp_path / "w.pth")(IMAGES).tolist() == [[7], [7], [7]]
    assert {path.name for path in tmp_path.iterdir()} == {"my encoder.py", "w.pth"}


def test_a_module_path_and_a_size():
    features = load_custom_encoder("custom", "torch.nn:Flatten", size=8)(IMAGES)
    assert (features.shape, features.min(), features.max()) == ((3, 64), 0, 1)


def test_the_checksum_follows_the_weights_and_the_source(load, tmp_path):
    def checksum(network, weight):
        torch.save({"2.weight": torch.full((1, 4), weight)}, tmp_path / "w.pth")
        return load(network, weights=tmp_path / "w.pth").checksum

    assert checksum(LINEAR, 1.0) == checksum(LINEAR, 1.0) != checksum(LINEAR, 2.0)
    assert checksum(LINEAR, 1.0) != checksum(LINEAR.replace("Dropout", "Sigmoid"), 1.0)


def test_a_factory_repeats_itself_and_leaves_the_generator_alone(load):
    first = load(LINEAR)
    before = torch.manual_seed(5).get_state()
    assert torch.equal(load(LINEAR)(IMAGES), first(IMAGES))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_network_cannot_alter_the_images(load):
    images = IMAGES.clone()
    load("Apply(lambda x: x.sub_(0.5).flatten(1))")(images)
    assert torch.equal(images, IMAGES)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (None, "give package.module:function"),
        ("mine.py", "give package.module:function"),
        ("absent.py:build", "is not a file"),
        ("absent.module:build", "No module named 'absent'"),
        ("torch.nn:absent", "has no function absent"),
        ("torch.nn:Linear", "missing 2 required"),
        ("builtins:dict", "returned a dict"),
    ],
)
def test_a_bad_factory_is_named(factory, message):
    with pytest.raises(UserError, match=f"encoder.custom.factory={factory}.*{message}"):
        load_custom_encoder("custom", factory)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("(", "SyntaxError"),
        ("nn.LazyLinear(2)", "lazy layers"),
        ("nn.Conv2d(3, 1, 1)", r"failed on images \[3, 1, 2, 2\].*3 channels"),
        ("nn.Identity()", r"shape \[3, 1, 2, 2\] for 3 images"),
        ("nn.Flatten(0, 2)", r"shape \[6, 2\] for 3 images"),
        ("Apply(lambda x: (x, x))", "returned a tuple"),
        ("Apply(lambda x: x.flatten(1).log())", "infinity"),
    ],
)
def test_a_bad_network_is_named(load, network, message):
    with pytest.raises(UserError, match=f"encoder.custom.factory.*{message}"):
        load(network)(IMAGES)


@pytest.mark.parametrize(
    ("content", "message"),
    [({"w": Fraction(1, 2)}, "other than tensors"), ({"w": torch.ones(1)}, "does not fit")],
)
def test_bad_weights_are_named(load, tmp_path, content, message):
    torch.save(content, tmp_path / "w.pth")
    with pytest.raises(UserError, match=f"{message}.*encoder.custom.weights=FILE"):
        load(LINEAR, weights=tmp_path / "w.pth")
