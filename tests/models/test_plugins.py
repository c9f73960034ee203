"""A method from outside is validated, saved and reloaded as it was trained."""

from copy import deepcopy

import pytest
import torch
from fast import narrow, noise_data
from outside import Outside, OutsideSettings
from pages import examples
from stepping import random_batches, take_steps
from torch import nn

from mammostyle import UserError, load_translator
from mammostyle.checkpoints.release import ModelCard, write_release
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.inference.statistics import freeze_statistics
from mammostyle.models import (
    GeneratorTranslator,
    NetworkTranslator,
    TranslationModel,
    build_model,
    frozen,
    frozen_copy,
    model_type,
    translates,
    update_average,
)
from mammostyle.patches.datamodule import Loading
from mammostyle.registry import MODELS, register_model

IMAGES = torch.rand(2, 1, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    monkeypatch.setattr(MODELS, "_entries", dict(MODELS._entries))


def export(model, path):
    card = ModelCard({"name": "outside"}, Preprocessing(), Preprocessing(), False, 1)
    write_release(path, card, {"forward": model.translator()})
    return path


def test_the_manuals_method_learns_a_known_curve():
    exec(examples("how-to/plugins.md")[0], {"__name__": "builtins"})
    torch.manual_seed(0)
    model = build_model({"name": "tone"})
    take_steps(model, [(source, source / 2) for source, _ in random_batches(60, side=8)])
    torch.testing.assert_close(model.translator()(IMAGES), IMAGES / 2, atol=0.03, rtol=0)


def test_translating_uses_evaluation_mode_and_leaves_each_layers_mode_alone():
    model = Outside(OutsideSettings())
    model.generator[0].eval()
    before = deepcopy(model).eval()
    expected = ((before.generator(2 * IMAGES - 1) + 1) / 2).clamp(0, 1)
    torch.testing.assert_close(model.translator()(IMAGES), expected)
    torch.testing.assert_close(model.state_dict(), before.state_dict())
    assert [layer.training for layer in model.generator] == [False, True, True, True]


def test_frozen_leaves_frozen_what_was_frozen():
    layer = nn.Linear(1, 1)
    layer.bias.requires_grad_(False)
    with frozen(layer):
        assert not layer.weight.requires_grad
    assert (layer.weight.requires_grad, layer.bias.requires_grad) == (True, False)


def test_an_average_follows_the_running_statistics():
    norm = nn.BatchNorm2d(1, momentum=1.0)
    average = frozen_copy(norm)
    norm(IMAGES)
    norm.weight.data.fill_(3)
    update_average(average, norm, 0.75)
    assert float(average.weight) == 1.5
    assert float(average.running_mean) == pytest.approx(float(IMAGES.mean()))


def test_a_translator_needs_no_weights_but_must_keep_the_size():
    torch.testing.assert_close(GeneratorTranslator(nn.Identity())(IMAGES), IMAGES)
    with pytest.raises(UserError, match="side_multiple"):
        GeneratorTranslator(nn.ZeroPad2d(1))(IMAGES)


@pytest.mark.parametrize(
    "norm",
    [
        nn.InstanceNorm2d(3),
        nn.InstanceNorm2d(3, affine=True),
        nn.InstanceNorm2d(3, track_running_stats=True),
        nn.BatchNorm2d(3),
        nn.BatchNorm2d(3, track_running_stats=False),
    ],
    ids=str,
)
def test_a_tile_is_normalised_as_its_whole_image(norm):
    torch.manual_seed(0)
    for weight in norm.parameters():
        nn.init.normal_(weight)
    translator = GeneratorTranslator(nn.Sequential(nn.Conv2d(1, 3, 1), norm, nn.Tanh()))
    image = torch.linspace(0, 1, 512).view(1, 1, 32, 16)
    shared = freeze_statistics(translator, image, [(0, 0)], 0)
    torch.testing.assert_close(shared(image[:, :, :8]), translator(image)[:, :, :8])


def test_a_plug_in_reloads_with_the_tensors_that_no_file_holds(tmp_path):
    register_model("outside", Outside)
    model = Outside(OutsideSettings())
    take_steps(model, random_batches(2))
    path, state = export(model, tmp_path / "t.pt"), torch.get_rng_state()
    assert torch.equal(load_translator(path)(IMAGES), model.translator()(IMAGES))
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(UserError, match="model=outside translates one way only"):
        load_translator(path, direction="backward")


def test_a_translator_that_copies_its_tensors_reloads(tmp_path):
    class Gain(NetworkTranslator):
        def __init__(self, gain):
            super().__init__()
            self.register_buffer("gain", gain.detach().clone())

        def translate(self, images, seeds, origins):
            return self.gain * images

    class Copying(Outside):
        def translator(self, direction="forward"):
            return Gain(self.generator[1].weight[0])

    register_model("outside", Copying)
    model = Copying(OutsideSettings())
    model.generator[1].weight.data.fill_(0.5)
    reloaded = load_translator(export(model, tmp_path / "t.pt"))
    torch.testing.assert_close(reloaded(IMAGES), IMAGES / 2 + 0.25)


def test_a_missing_plug_in_is_named_with_its_checkpoint(tmp_path):
    path = export(Outside(OutsideSettings()), tmp_path / "t.pt")
    with pytest.raises(UserError, match=r"t\.pt was trained with model=outside\..*install"):
        load_translator(path)


@pytest.mark.parametrize("kind", [nn.Identity, TranslationModel, print])
def test_what_is_no_method_is_refused(kind):
    register_model("odd", kind)
    with pytest.raises(UserError, match=r"model=odd .* subclass"):
        model_type("odd")


def test_only_the_progressive_gan_translates_nothing():
    ours = ["cyclegan", "syndiff", "residual", "progan"]
    assert [translates(name) for name in ours] == [True, True, True, False]


def test_layers_that_are_built_late_are_refused(tmp_path):
    class Late(Outside):
        def learn(self, source, target):
            self.head = nn.Linear(1, 1)
            return super().learn(source, target)

    with pytest.raises(UserError, match=r"head\.bias its shape only after"):
        take_steps(Late(OutsideSettings()), random_batches(1))
    lazy, patches = Outside(OutsideSettings()), noise_data(tmp_path, 8, Loading()).stream.source
    lazy.head = nn.LazyLinear(1)
    with pytest.raises(UserError, match=r"head\.bias its shape only after"):
        lazy.prepare(patches, patches)


def test_two_counted_steps_on_one_batch_are_refused():
    class Twice(Outside):
        def learn(self, source, target):
            return super().learn(source, target) | super().learn(source, target)

    with pytest.raises(UserError, match="took 2 counted steps"):
        take_steps(Twice(OutsideSettings()), random_batches(2))


def test_one_optimisers_loss_does_not_step_another():
    class Pair(Outside):
        def configure_optimizers(self):
            self.a, self.b = self.generator[3].bias, self.generator[1].bias
            return [torch.optim.SGD([self.a], 1), torch.optim.SGD([self.b], 1)]

        def learn(self, source, target):
            self.descend(0, 100 * self.b.sum() + self.a.sum())
            self.descend(1, self.b.sum())
            return {}

    model = Pair(OutsideSettings())
    take_steps(model, random_batches(2))
    assert model.b.tolist() == [-2, -2, -2]


@pytest.mark.parametrize("name", ["cyclegan", "syndiff"])
def test_a_checkpoint_keeps_the_faults_that_validation_found(name):
    model, stored = narrow(name), {"global_step": 1}
    model.faults = {"forward": ["inverts"]}
    model.on_save_checkpoint(stored)
    fresh = narrow(name)
    fresh.on_load_checkpoint(stored)
    assert fresh.faults == {"forward": ["inverts"]}
