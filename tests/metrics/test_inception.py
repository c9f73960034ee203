"""Inception and its scores, with a random weights file in place of the published one."""

import hashlib
import io
from unittest import mock
from urllib.error import URLError

import pytest
import torch
from torch import nn
from torch_fidelity import feature_extractor_inceptionv3 as fidelity
from torch_fidelity.metric_isc import isc_features_to_metric
from torchmetrics.image.fid import FrechetInceptionDistance, NoTrainInceptionV3
from torchmetrics.image.kid import KernelInceptionDistance

from mammostyle.errors import UserError
from mammostyle.evaluation.sets.scores import own_scores
from mammostyle.metrics import FID, KID, InceptionScore
from mammostyle.networks.encoders import inception, load_encoder, weights

pytestmark = pytest.mark.slow

LEVELS = torch.randint(256, (2, 4, 1, 40, 48), generator=torch.Generator().manual_seed(0))
CONTRAST = torch.tensor([1, 2, 3, 5]).view(4, 1, 1, 1)
SETS = [(LEVELS[0] // CONTRAST, True), (255 - LEVELS[1] // CONTRAST, False)]


@pytest.fixture(scope="module")
def weights_file(tmp_path_factory):
    with (
        torch.random.fork_rng(devices=[]),
        mock.patch.object(fidelity, "load_state_dict_from_url"),
        mock.patch.object(nn.Module, "load_state_dict"),
    ):
        torch.manual_seed(0)
        network = fidelity.FeatureExtractorInceptionV3("random", ["2048"])
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                # The default initialisation shrinks the signal to nothing over this many layers.
                nn.init.kaiming_normal_(layer.weight)
    path = tmp_path_factory.mktemp("inception") / "random.pth"
    torch.save(network.state_dict(), path)
    return path


@pytest.fixture
def urlopen(tmp_path, monkeypatch):
    """An empty cache, and a stand-in for the network."""
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path))
    with mock.patch.object(weights, "urlopen") as stand_in:
        yield stand_in


def feed(ours, theirs):
    for levels, real in SETS:
        # Just below each level, where truncating would give the level beneath.
        for batch in ((levels - 0.3).clamp(min=0) / 255).split(3):
            ours.update(batch, real=real)
        theirs.update(levels.to(torch.uint8).repeat(1, 3, 1, 1), real=real)


def test_fid_agrees_with_torchmetrics(weights_file):
    ours = FID(weights=weights_file)
    theirs = FrechetInceptionDistance(
        feature_extractor_weights_path=str(weights_file), antialias=False
    )
    feed(ours, theirs)
    expected = theirs.compute().item()
    assert expected > 10
    assert ours.compute().item() == pytest.approx(expected, abs=1e-3)
    assert not ours.state_dict()


def test_kid_agrees_with_torchmetrics(weights_file):
    ours = KID(weights=weights_file, subsets=5, subset_size=3, seed=7)
    extractor = NoTrainInceptionV3("random", ["2048"], str(weights_file), antialias=False)
    theirs = KernelInceptionDistance(extractor, subsets=5, subset_size=3)
    feed(ours, theirs)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(7)
        expected = [value.item() for value in theirs.compute()]
    assert min(map(abs, expected)) > 0.01
    # Their algebra is float32.
    assert ours.compute()[:2] == pytest.approx(expected, rel=1e-4)


def test_the_inception_score_agrees_with_torch_fidelity(weights_file):
    ours = InceptionScore(weights=weights_file, splits=1)
    levels = torch.cat([SETS[0][0][::3], SETS[1][0][::3]])
    ours.update(levels / 255)
    extractor = NoTrainInceptionV3(
        "random", ["logits_unbiased"], str(weights_file), antialias=False
    )
    logits = extractor(levels.to(torch.uint8).repeat(1, 3, 1, 1))
    expected = isc_features_to_metric(logits, splits=1)["inception_score_mean"]
    # Random weights barely tell images apart, so what counts is the excess over 1.
    assert expected - 1 > 1e-3
    assert ours.compute().mean - 1 == pytest.approx(expected - 1, rel=1e-3)
    assert not ours.state_dict()

    # An evaluation gets it from FID's features. One image in two lights up either of two classes.
    ours.encoder.network.fc.weight.copy_(1000 * torch.eye(1008, 2048))
    surveyed = mock.Mock(people=range(2000), paired_people=[])
    features = {"inception": torch.eye(2, 2048).repeat(1000, 1)}
    found = own_scores(surveyed, features, [ours.encoder])["inception_score"]
    assert found.value == pytest.approx(2, abs=0.02)


def test_weights_are_downloaded_once(weights_file, urlopen, monkeypatch, tmp_path):
    content = weights_file.read_bytes()
    name = f"weights-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    monkeypatch.setattr(inception, "URL_INCEPTION_V3", f"https://example.invalid/{name}")
    urlopen.return_value = io.BytesIO(content)
    before = torch.get_rng_state()
    first, second = load_encoder("inception"), load_encoder("inception")
    assert torch.equal(torch.get_rng_state(), before)
    assert urlopen.call_count == 1
    assert (tmp_path / "checkpoints" / name).read_bytes() == content
    assert (first.name, first.size, first.checksum) == ("inception", 299, second.checksum)


def test_a_wrong_download_is_not_kept(urlopen, tmp_path):
    urlopen.return_value = io.BytesIO(b"<html>Sign in to the proxy</html>")
    with pytest.raises(UserError, match="wrong checksum"):
        load_encoder("inception")
    assert not list(tmp_path.rglob("*.pth"))


def test_offline_says_what_to_fetch_and_where_to_name_it(urlopen):
    urlopen.side_effect = URLError("no network")
    with pytest.raises(UserError) as raised:
        FID()
    for part in (fidelity.URL_INCEPTION_V3, "encoder.inception.weights=FILE", "metrics=basic"):
        assert part in str(raised.value)
    assert urlopen.call_count == 1
