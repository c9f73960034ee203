"""Inception's features and download are tested with FID and KID, in tests/metrics."""

import math
import pickle
from fractions import Fraction
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from scipy.signal import fftconvolve
from skimage import data
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor, gabor_kernel
from torch import nn
from torchvision import transforms

from mammostyle.errors import UserError
from mammostyle.networks.encoders import load_encoder

IMAGES = torch.from_numpy(np.stack([data.gravel(), data.moon(), data.brick()]) / 255).float()
IMAGES = IMAGES[:, None, 100:140, 100:148]
ANGLES = np.radians([0, 45, 90, 135])


@pytest.fixture(scope="module")
def resnet():
    return load_encoder("resnet18", size=64)


@pytest.fixture(params=["resnet18", "texture"])
def encoder(request):
    if request.param == "texture":
        return load_encoder("texture")
    return request.getfixturevalue("resnet")


def test_features_ignore_the_rest_of_the_batch(encoder):
    alone = torch.cat([encoder(image[None]) for image in IMAGES])
    together = encoder(IMAGES.repeat(13, 1, 1, 1))
    # torch picks its convolution routine by batch size, which changes the rounding.
    torch.testing.assert_close(together, alone.repeat(13, 1), rtol=1e-4, atol=1e-5)


def test_a_training_half_precision_parent_changes_nothing(encoder):
    expected = encoder(IMAGES)
    parent = nn.Sequential(encoder).bfloat16().train()
    with torch.autocast("cpu", torch.bfloat16):
        features = parent(IMAGES)
    assert features.dtype == torch.float32
    assert torch.equal(features, expected)
    assert not features.requires_grad
    assert not any(module.training for module in encoder.modules())


def test_an_encoder_follows_its_parent_to_another_device():
    parent = nn.Sequential(load_encoder("resnet18")).to("meta", torch.float16)
    assert {(p.device.type, p.dtype) for p in parent.parameters()} == {("meta", torch.float32)}


def test_tf32_is_off_only_while_encoding(resnet):
    convolution, seen = torch.backends.cudnn.conv, []
    with resnet.network.register_forward_hook(lambda *_: seen.append(convolution.fp32_precision)):
        resnet(IMAGES)
    assert (seen, convolution.fp32_precision) == (["ieee"], "tf32")


@pytest.mark.parametrize("images", [IMAGES - 1, IMAGES * math.nan, IMAGES[0], IMAGES.byte()])
def test_other_input_is_refused(encoder, images):
    with pytest.raises(UserError, match=f"images for {encoder.name}"):
        encoder(images)


@pytest.mark.parametrize(("name", "width"), [("resnet18", 512), ("resnet50", 2048)])
def test_resnets_agree_with_timm(name, width):
    before = torch.get_rng_state()
    encoder = load_encoder(name)
    assert torch.equal(torch.get_rng_state(), before)
    peer = timm.create_model(f"{name}.a1_in1k", pretrained=True, num_classes=0).eval()
    resize = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
    normalise = transforms.Normalize(peer.pretrained_cfg["mean"], peer.pretrained_cfg["std"])
    features = encoder(IMAGES[:1])
    assert (features.shape, encoder.size, encoder.standardise) == ((1, width), 224, False)
    expected = peer(normalise(resize(IMAGES[:1].repeat(1, 3, 1, 1))))
    torch.testing.assert_close(features, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("suffix", "save"), [(".pth", torch.save), (".safetensors", save_file)])
def test_the_checksum_follows_the_weights_and_not_their_file(resnet, tmp_path, suffix, save):
    state = {key: value.clone() for key, value in resnet.network.state_dict().items()}
    save(state, tmp_path / f"same{suffix}")
    state["bn1.running_mean"][0] += 1
    save(state, tmp_path / f"other{suffix}")
    same = load_encoder("resnet18", weights=tmp_path / f"same{suffix}", size=64)
    other = load_encoder("resnet18", weights=tmp_path / f"other{suffix}", size=64)
    assert torch.equal(same(IMAGES), resnet(IMAGES))
    assert same.checksum == resnet.checksum != other.checksum


@pytest.mark.parametrize("name", ["inception", "resnet18"])
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "is not a file"),
        (lambda path: path.touch(), "damaged"),
        (lambda path: path.write_text("<html>"), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps(Fraction(1, 2), 2)), "other than tensors"),
        (lambda path: torch.save({"epoch": 3}, path), "not a plain state dict"),
        (lambda path: torch.save({"w": torch.tensor(math.nan)}, path), "NaN"),
        (lambda path: torch.save({"w": torch.zeros(1)}, path), "does not fit"),
    ],
)
def test_an_unusable_file_is_named_with_its_key(tmp_path, name, write, message):
    write(tmp_path / "mine.pth")
    with pytest.raises(UserError, match=rf"mine.pth.*{message}.*encoder.{name}.weights=FILE"):
        load_encoder(name, weights=tmp_path / "mine.pth")


def test_offline_uses_the_cache_or_fails_after_one_attempt(resnet, monkeypatch, tmp_path):
    attempt = mock.Mock(side_effect=ConnectionError("no network"))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", attempt)
    assert load_encoder("resnet18").checksum == resnet.checksum
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError) as raised:
        load_encoder("resnet18")
    for part in ("timm/resnet18.a1_in1k", "encoder.resnet18.weights=FILE", "metrics=basic"):
        assert part in str(raised.value)
    assert attempt.call_count == 1


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("resnet", {}, "inception, resnet18, resnet50, dinov2_small"),
        ("resnet18", {"size": 0}, "encoder.resnet18.size=0"),
        ("inception", {"size": 64}, "encoder.inception.size=64"),
        ("texture", {"size": 64}, "encoder.texture.size=64"),
        ("texture", {"weights": "a.pth"}, "encoder.texture.weights=a.pth"),
    ],
)
def test_impossible_settings_are_named(name, settings, message):
    with pytest.raises(UserError, match=message):
        load_encoder(name, **settings)


def scikit_image_texture(image):
    levels = np.minimum(image * 32, 31).astype(np.uint8)
    matrices = graycomatrix(levels, [1, 2, 4], ANGLES, levels=32, symmetric=True, normed=True)
    statistics = ["contrast", "dissimilarity", "homogeneity", "energy", "correlation"]
    features = [value for name in statistics for value in graycoprops(matrices, name).flat]
    for frequency in (0.05, 0.1, 0.2, 0.4):
        for angle in ANGLES:
            # skimage.filters.gabor, without its slow direct convolution.
            kernel = gabor_kernel(frequency, angle)
            padded = np.pad(image.astype(float), len(kernel) // 2, mode="symmetric")
            magnitude = np.abs(fftconvolve(padded, kernel, mode="valid"))
            features += [magnitude.mean(), magnitude.std()]
    return features


@pytest.mark.parametrize(
    "images",
    [IMAGES, IMAGES[..., :5, :9], torch.ones(1, 1, 16, 16), torch.zeros(1, 1, 16, 16)],
    ids=["photographs", "smaller than the kernels", "white", "black"],
)
def test_texture_agrees_with_scikit_image(images):
    expected = [scikit_image_texture(image[0].numpy()) for image in images]
    np.testing.assert_allclose(load_encoder("texture")(images), expected, rtol=1e-5, atol=1e-6)


def test_gabor_features_agree_with_scikit_images_own_filter():
    magnitude = np.hypot(*gabor(IMAGES[0, 0].double().numpy(), 0.05, ANGLES[1]))
    features = load_encoder("texture")(IMAGES[:1])[0]
    np.testing.assert_allclose(features[62:64], [magnitude.mean(), magnitude.std()], rtol=1e-4)


def test_texture_states_its_smallest_image():
    with pytest.raises(UserError, match=r"4 × 9 px.*at least 5"):
        load_encoder("texture")(IMAGES[..., :4, :9])


def test_glcm_and_gabor_are_the_halves_of_texture():
    glcm, gabor, texture = map(load_encoder, ["glcm", "gabor", "texture"])
    assert torch.equal(glcm(IMAGES), texture(IMAGES)[:, :60])
    assert torch.equal(gabor(IMAGES), texture(IMAGES)[:, 60:])
    assert (glcm.name, glcm.standardise, gabor.standardise) == ("glcm", True, True)
