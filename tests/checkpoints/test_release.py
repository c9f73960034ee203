import pytest
import torch

import mammostyle
from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.checkpoints.release import FORMAT, KEY, ModelCard, write_release
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.models import build_model

SYNDIFF = {"name": "syndiff", "multipliers": [1], "attention_levels": [], "embedding_size": 8}
SYNDIFF |= dict.fromkeys(("width", "discriminator_width", "guide_width"), 4)
SYNDIFF |= dict.fromkeys(("blocks", "discriminator_blocks", "guide_blocks"), 1)


@pytest.fixture
def released(tmp_path):
    model = build_model(SYNDIFF)
    translators = {direction: model.translator(direction) for direction in ("forward", "backward")}
    card = ModelCard(SYNDIFF, Preprocessing(), Preprocessing(mask="otsu"), phantom=False, step=3)
    write_release(tmp_path / "translator.pt", card, translators)
    return tmp_path / "translator.pt", translators


@pytest.mark.parametrize(("direction", "mask"), [("forward", "breast"), ("backward", "otsu")])
def test_each_direction_has_its_own_denoiser_and_preprocessing(released, direction, mask):
    path, translators = released
    checkpoint, images = read_checkpoint(path, direction), torch.rand(1, 1, 16, 16)
    assert torch.equal(checkpoint.translator(images), translators[direction](images))
    assert (checkpoint.preprocessing.mask, checkpoint.phantom) == (mask, False)


def test_a_newer_format_is_refused(released):
    path, _ = released
    torch.save({KEY: {"format": FORMAT + 1}}, path)
    with pytest.raises(mammostyle.UserError, match="Upgrade"):
        mammostyle.load_translator(path)
