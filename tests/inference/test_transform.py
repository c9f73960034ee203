import pickle

import numpy as np
import pytest
import torch
from breasts import generator, halved
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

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


HALVE = RandomTranslation(halved, p=1)
GREY = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)


@pytest.mark.parametrize(
    "kind",
    [
        np.array,
        lambda x: x.astype(np.uint16) * 256,
        lambda x: x / 255,
        lambda x: np.dstack([x] * 3),
        lambda x: x[None, :, ::-1],
        torch.from_numpy,
        lambda x: torch.from_numpy(x / 255).float().expand(2, 3, 4, 6),
        tv_tensors.Image,
        Image.fromarray,
        lambda x: Image.fromarray(x).convert("RGB"),
        lambda x: Image.fromarray(x.astype(np.uint16) * 256),
    ],
)
def test_every_kind_of_image_comes_back_as_that_kind(kind):
    result, expected = HALVE(kind(GREY)), kind(GREY // 2)
    assert type(result) is type(expected)
    np.testing.assert_allclose(np.asarray(result), np.asarray(expected), rtol=1e-6, strict=True)


def test_masks_boxes_and_labels_are_left_alone():
    mask, boxes = GREY > 100, [[1, 2, 3, 4]]
    for image, same in (HALVE(GREY, mask), HALVE((GREY, mask)), HALVE([GREY, mask])):
        assert (image.max(), same is mask) == (115, True)
    sample = {"mask": GREY, "image": GREY, "boxes": boxes}
    result = HALVE(sample)
    assert (result["image"].max(), result["mask"].max(), result["boxes"]) == (115, 230, boxes)
    assert sample["image"] is GREY
    with pytest.raises(UserError, match="under 'image'"):
        HALVE({"scan": GREY})
    with pytest.raises(UserError, match="before any step"):
        HALVE(torch.rand(3, 8, 8))


def test_a_list_of_images_is_translated_whole_or_refused():
    images = [torch.rand(1, 16, 16) for _ in range(2)]
    torch.testing.assert_close(HALVE({"image": images})["image"], [each / 2 for each in images])
    with pytest.raises(UserError, match="several images"):
        HALVE(images)


def test_each_image_draws_its_strength_from_a_range():
    torch.manual_seed(0)
    result = RandomTranslation(halved, p=1, strength=(0.2, 0.6))(torch.ones(2000, 1, 2, 2))
    quantiles = result.quantile(torch.tensor([0, 0.25, 1])).tolist()
    assert quantiles == pytest.approx([0.7, 0.75, 0.9], abs=0.01)


def test_it_runs_in_torchvisions_pipeline_in_loader_workers():
    pipeline = v2.Compose(
        [v2.ToImage(), HALVE, v2.RandomHorizontalFlip(1), v2.ToDtype(torch.uint8)]
    )
    boxes = tv_tensors.BoundingBoxes([[0, 0, 2, 2]], format="XYXY", canvas_size=GREY.shape)
    samples = [(Image.fromarray(GREY), {"masks": tv_tensors.Mask(GREY), "boxes": boxes})] * 2
    loader = DataLoader(
        samples,
        batch_size=None,
        collate_fn=lambda sample: pipeline(*sample),
        num_workers=2,
        multiprocessing_context="fork",
    )
    for image, target in loader:
        assert image[0].tolist() == (GREY[:, ::-1] // 2).tolist()
        assert target["masks"].tolist() == GREY[:, ::-1].tolist()
        assert target["boxes"].tolist() == [[4, 0, 6, 2]]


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
