import pickle
import re
from pathlib import Path

import pytest
import torch
from breasts import generator, halved
from torch.utils.data import DataLoader

from mammostyle.errors import UserError
from mammostyle.inference import RandomTranslation
from mammostyle.models.network_translator import GeneratorTranslator


def test_each_image_of_a_batch_has_its_own_chance():
    torch.manual_seed(0)
    images = torch.ones(2000, 1, 2, 2)
    result = RandomTranslation(halved, p=0.3, strength=0.5)(images)
    assert result.unique().tolist() == [0.75, 1]
    assert (result < 1).float().mean() == pytest.approx(0.3, abs=0.03)
    assert images.min() == 1


@pytest.mark.parametrize(("p", "expected"), [(0, 1), (1, 0.5)])
def test_a_single_image_keeps_its_shape(p, expected):
    result = RandomTranslation(halved, p)(torch.ones(1, 3, 2))
    assert torch.equal(result, torch.full((1, 3, 2), expected).float())


def test_workers_and_epochs_draw_their_own_noise_and_repeat_with_the_seed():
    def by_seed(images, *, seeds=None, origins=None):
        return images * seeds[0] / 2**31

    transform = RandomTranslation(by_seed, p=1)
    loader = DataLoader(
        torch.ones(4, 1, 1, 1),
        batch_size=None,
        collate_fn=transform,
        num_workers=2,
        multiprocessing_context="fork",
    )
    torch.manual_seed(0)
    first, second = ([each.item() for each in loader] for _ in range(2))
    assert len({*first, *second}) == 8
    torch.manual_seed(0)
    assert [each.item() for each in loader] == first


def test_it_survives_the_pickling_that_spawned_workers_need():
    translator, image = GeneratorTranslator(generator()), torch.rand(1, 1, 16, 16)
    copy = pickle.loads(pickle.dumps(RandomTranslation(translator, p=1)))
    torch.testing.assert_close(copy(image), translator(image))


def test_mistakes_are_named_whether_or_not_an_image_is_chosen():
    with pytest.raises(UserError, match="p=50"):
        RandomTranslation(halved, p=50)
    with pytest.raises(UserError, match=r"\[0, 1\]"):
        RandomTranslation(halved, p=0)(torch.full((1, 8, 8), 255.0))


def test_the_documented_example_trains_a_classifier(run, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/translate.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    classifier = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(32 * 32, 2))
    before = classifier[1].weight.clone()
    monkeypatch.chdir(run)
    names = {
        "loader": [(torch.rand(8, 1, 32, 32), torch.arange(8) % 2)],
        "classifier": classifier,
        "optimiser": torch.optim.SGD(classifier.parameters(), 0.1),
        "device": "cpu",
    }
    exec(example, names)
    assert not torch.equal(classifier[1].weight, before)
