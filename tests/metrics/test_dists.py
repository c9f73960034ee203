"""DISTS against torchmetrics', both with the same random VGG16."""

from urllib.error import URLError

import pytest
import torch
from torch import nn
from torchmetrics.functional.image import dists as peer
from torchvision.models import vgg

from mammostyle.errors import UserError
from mammostyle.metrics import DISTS, TooSmall, load_dists

SOURCE, NOISE = torch.rand(2, 3, 1, 33, 40, generator=torch.Generator().manual_seed(0))
TRANSLATED = torch.stack([SOURCE[0] ** 2, 1 - SOURCE[1], NOISE[2] / 4])


@pytest.fixture(scope="module")
def random_vgg():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = nn.ModuleDict({"features": vgg.make_layers(vgg.cfgs["D"])})
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)  # Keeps the deep stages alive.
    return network


@pytest.fixture(scope="module")
def weights(random_vgg, tmp_path_factory):
    path = tmp_path_factory.mktemp("vgg") / "vgg16.pth"
    torch.save(random_vgg.state_dict() | {"classifier.0.bias": torch.zeros(4096)}, path)
    return path


@pytest.fixture(scope="module")
def dists(weights):
    return load_dists(weights)


def test_equals_torchmetrics(dists, random_vgg, monkeypatch):
    monkeypatch.setattr(peer, "vgg16", lambda weights: random_vgg)
    expected = peer.DISTSNetwork()(SOURCE, TRANSLATED).detach().double()
    torch.testing.assert_close(dists(SOURCE, TRANSLATED), expected, rtol=0, atol=1e-6)


def test_identical_images_score_zero_even_if_constant(dists):
    images = torch.stack([SOURCE[0], torch.zeros_like(SOURCE[0])])
    assert dists(images, images).tolist() == [0, 0]


def test_batch_size_and_precision_change_nothing_and_no_weights_are_exposed(dists, weights):
    metric = DISTS(weights=weights)
    metric.network.half().train()
    with torch.autocast("cpu", torch.bfloat16):
        for pair in zip(SOURCE.split(1), TRANSLATED.split(1), strict=True):
            metric.update(*pair)
    torch.testing.assert_close(metric.per_image(), dists(SOURCE, TRANSLATED), rtol=0, atol=1e-6)
    assert not list(metric.parameters())
    assert not any(parameter.requires_grad for parameter in dists.parameters())


def test_the_checksum_follows_the_weights(dists, random_vgg, tmp_path):
    torch.save(random_vgg.state_dict(), tmp_path / "same.pth")
    torch.save(random_vgg.state_dict() | {"features.0.bias": torch.ones(64)}, tmp_path / "new.pth")
    assert load_dists(tmp_path / "same.pth").checksum == dists.checksum
    assert load_dists(tmp_path / "new.pth").checksum != dists.checksum


def test_the_least_side(dists):
    assert dists(SOURCE[..., :17], TRANSLATED[..., :17]).isfinite().all()
    with pytest.raises(TooSmall, match="at least 17 px"):
        dists(SOURCE[..., :16], TRANSLATED[..., :16])


def test_missing_or_unfit_weights_name_the_key(tmp_path, monkeypatch):
    def offline(url, timeout):
        raise URLError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("mammostyle.networks.encoders.weights.urlopen", offline)
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pth")
    torch.save(nn.Identity(), tmp_path / "module.pth")
    for path, cause in [
        (None, "vgg16-397923af.pth"),
        (tmp_path / "absent.pth", "not a file"),
        (tmp_path / "other.pth", "does not fit"),
        (tmp_path / "module.pth", "other than tensors"),
    ]:
        with pytest.raises(UserError, match=r"metrics\.dists_weights=FILE.*metrics=basic") as error:
            load_dists(path)
        assert cause in str(error.value)
