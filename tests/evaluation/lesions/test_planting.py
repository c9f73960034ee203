import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from tissue import tissue_patches

from mammostyle.errors import UserError
from mammostyle.evaluation.lesions import plant


def test_lesions_have_their_stated_contrast_and_width():
    images = torch.full((60, 1, 128, 128), 0.4)
    planting = plant(images, range(60))
    for lesion, added in zip(planting.lesions, (planting.images - images)[:, 0], strict=True):
        assert added.max().item() == pytest.approx(lesion.contrast, abs=1e-6)
        above_half = (added > 0.49 * lesion.contrast).numpy()
        if lesion.kind == "mass":
            width = 2 * (above_half.sum() / torch.pi) ** 0.5
            assert width == pytest.approx(lesion.size_px, rel=0.08)
            centre = ndimage.center_of_mass(above_half)
            assert centre == pytest.approx((lesion.row, lesion.column), abs=0.5)
        elif lesion.kind == "line":
            assert added.sum().item() / lesion.contrast == pytest.approx(2 * 16, rel=0.05)
        else:  # A speck of 2 px covers a cross of five pixels, and one of 3 px a square of nine.
            assert above_half.sum() == 5 * {2: 5, 3: 9}[lesion.size_px]
    assert {lesion.size_px for lesion in planting.lesions} == {2, 3, 6, 12, 24, 48}


def test_equalised_patches_do_not_clip_a_lesion():
    images = tissue_patches(32, equalise=True)
    planting = plant(images, range(20))
    peaks = (planting.images - images).amax(dim=(1, 2, 3)).tolist()
    assert peaks == pytest.approx([lesion.contrast for lesion in planting.lesions], abs=1e-6)
    assert (planting.images == 1).sum() < 1.5 * (images == 1).sum() + len(images)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(32, 90), st.integers(32, 90), st.integers(14, 32), st.integers(0, 2**60))
def test_a_lesion_lies_in_tissue_and_within_its_reach(height, width, skin, seed):
    images = torch.zeros(1, 1, height, width)
    images[..., :skin] = 0.5
    planting = plant(images, [seed])
    (lesion,) = planting.lesions
    changed = (planting.images != images)[0, 0].nonzero()
    assert changed[:, 1].max() < skin
    assert (changed - torch.tensor([lesion.row, lesion.column])).abs().max() <= lesion.reach_px


@pytest.mark.parametrize("level", [0.0, 0.97])
def test_air_and_white_have_no_room(level):
    images = torch.full((1, 1, 32, 32), level)
    planting = plant(images, [0])
    assert planting.lesions == (None,)
    assert torch.equal(planting.images, images)


def test_only_the_image_and_its_seed_count():
    images = tissue_patches(32)
    together, alone = plant(images, range(20)), plant(images[7:8], [7])
    assert alone.lesions == together.lesions[7:8] != plant(images[7:8], [8]).lesions
    assert torch.equal(alone.images, together.images[7:8])


def test_bad_input_is_named():
    with pytest.raises(UserError, match="1 seeds for 2 images"):
        plant(torch.zeros(2, 1, 32, 32), [0])
    with pytest.raises(UserError, match="The images"):
        plant(torch.full((1, 1, 32, 32), 255.0), [0])
