import sys

import pytest
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file
from skimage import data
from torchvision import transforms
from transformers.utils import constants

from mammostyle.errors import UserError
from mammostyle.metrics.clip_mmd import CLIPMMD, clip_mmd
from mammostyle.networks.encoders import load_encoder, vision_transformers

IMAGES = torch.from_numpy(data.camera() / 255).float().view(4, 1, 128, 512)[..., 200:300]
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


def photographs(size, mean, std):
    resize = transforms.Resize((size, size), transforms.InterpolationMode.BICUBIC)
    return transforms.Normalize(mean, std)(resize(IMAGES.repeat(1, 3, 1, 1)))


@pytest.fixture
def tiny_clip(monkeypatch, tmp_path):
    """A whole CLIP with random weights, text layers included, and its file."""
    monkeypatch.setattr(vision_transformers, "CLIP_ARCHITECTURE", TINY | {"projection_dim": 6})
    vision = TINY | {"image_size": 336, "patch_size": 14}
    config = transformers.CLIPConfig(text_config=TINY, vision_config=vision, projection_dim=6)
    torch.manual_seed(0)
    model = transformers.CLIPModel(config).eval().requires_grad_(False)
    model.save_pretrained(tmp_path)
    torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
    return model, tmp_path / "pytorch_model.bin"


def test_dinov2_agrees_with_the_published_model():
    before = torch.get_rng_state()
    encoder = load_encoder("dinov2_small", size=70)
    assert torch.equal(torch.get_rng_state(), before)
    peer = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    pixels = photographs(70, constants.IMAGENET_DEFAULT_MEAN, constants.IMAGENET_DEFAULT_STD)
    features = encoder(IMAGES)
    torch.testing.assert_close(features, peer(pixels).last_hidden_state[:, 0], rtol=0, atol=1e-4)
    torch.testing.assert_close(features[:1], encoder(IMAGES[:1]), rtol=0, atol=1e-4)


def test_clip_agrees_with_the_whole_model_and_loads_quietly(tiny_clip, capfd, caplog):
    peer, file = tiny_clip
    capfd.readouterr()
    caplog.clear()
    verbosity = transformers.logging.get_verbosity()
    encoder = load_encoder("clip", weights=file)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert transformers.logging.get_verbosity() == verbosity
    pixels = photographs(336, constants.OPENAI_CLIP_MEAN, constants.OPENAI_CLIP_STD)
    expected = peer(input_ids=torch.zeros(1, 2).long(), pixel_values=pixels).image_embeds
    torch.testing.assert_close(encoder(IMAGES), expected)


def test_the_clip_mmd_class_scores_clip_embeddings(tiny_clip):
    metric = CLIPMMD(weights=tiny_clip[1])
    metric.update(IMAGES[:2], real=False)
    metric.update(IMAGES[2:], real=True)
    expected = clip_mmd(metric.encoder(IMAGES[:2]), metric.encoder(IMAGES[2:]))
    assert 0 < metric.compute().item() == pytest.approx(expected)


@pytest.mark.parametrize("replacement", [{}, {"visual_projection.weight": torch.ones(3, 8)}])
def test_no_layer_is_left_random(tiny_clip, tmp_path, replacement):
    state = load_file(tmp_path / "model.safetensors")
    del state["visual_projection.weight"]
    save_file(state | replacement, tmp_path / "part.safetensors")
    with pytest.raises(UserError, match=r"part.safetensors does not fit clip: visual_projection"):
        load_encoder("clip", weights=tmp_path / "part.safetensors")


@pytest.mark.parametrize(
    ("name", "peer", "extra"),
    [
        ("dinov2_large", "vit_large_patch14_dinov2", 1024),  # timm drops the mask token.
        ("clip", "vit_large_patch14_clip_336", 1024 * 768),  # And here the projection.
    ],
)
def test_the_large_architectures_are_timms(monkeypatch, name, peer, extra):
    monkeypatch.setattr(vision_transformers, "_load", lambda _, __, model, c: (model(c), ""))
    with torch.device("meta"):
        ours = load_encoder(name, weights="unread").network
        theirs = timm.create_model(peer, num_classes=0)
    assert ours.num_parameters() == sum(p.numel() for p in theirs.parameters()) + extra
    assert ours.config.num_attention_heads == theirs.blocks[0].attn.num_heads


@pytest.mark.parametrize(
    ("name", "size"), [("dinov2_small", 64), ("dinov2_large", 0), ("clip", 224)]
)
def test_an_impossible_size_is_named(name, size):
    with pytest.raises(UserError, match=f"encoder.{name}.size={size}"):
        load_encoder(name, size=size)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"dinov2_small needs.*mammostyle\[transformers\]"):
        load_encoder("dinov2_small")
