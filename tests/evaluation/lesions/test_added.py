import pytest
import torch
from tissue import blurred, distance, grainy, shifted, spot, tissue_patches

from mammostyle.errors import UserError
from mammostyle.evaluation.lesions import ADDED_CONTRAST, added_structures

HARMLESS = {
    "identity": lambda x: x,
    "brighter": lambda x: x**0.5,
    "darker": lambda x: x**2,
    "sharper": lambda x: (2 * x - blurred(x, 1)).clamp(0, 1),
    "softer": lambda x: blurred(x, 1.5),
    "grain": grainy,
    "shift": lambda x: x.roll((2, -1), dims=(2, 3)),
    "subpixel": lambda x: shifted(x, 1.5, 0.5),
    "inversion": lambda x: 1 - x,
}


def alarms(source, translated):
    return (added_structures(source, translated).contrast > ADDED_CONTRAST).sum().item()


@pytest.mark.parametrize("equalise", [False, True])
@pytest.mark.parametrize("change", HARMLESS)
def test_a_change_of_the_whole_image_adds_nothing(change, equalise):
    images = tissue_patches(64, equalise=equalise)
    assert alarms(images, HARMLESS[change](images)) == 0


@pytest.mark.parametrize("equalise", [False, True])
@pytest.mark.parametrize("scanners", [("vdm", "cbis"), ("cbis", "vdm"), ("vdm", "cmmd")])
def test_another_scanner_alarms_in_at_most_one_patch_of_twenty(scanners, equalise):
    assert alarms(*(tissue_patches(32, name, equalise) for name in scanners)) <= 1


@pytest.mark.parametrize("equalise", [False, True])
@pytest.mark.parametrize("sigma", [1, 2, 4])
def test_a_spot_is_found_in_spite_of_tone_grain_and_shift(sigma, equalise):
    images = tissue_patches(64, equalise=equalise)
    translated = grainy(0.7 * shifted(images, 2, 0) ** 0.8 + 0.2 * spot(64, 20, 41, sigma), 0.01)
    spots = added_structures(images, translated)
    assert ((spots.contrast > ADDED_CONTRAST) & (spots.contrast < 0.2)).all()
    assert (torch.hypot(spots.row - 20.0, spots.column - 41.0) <= sigma).all()
    assert spots.size_px.median() == {1: 3, 2: 5, 4: 10}[sigma]  # Its width is 2.4 sigma.


def test_an_amplified_spot_counts_but_a_kept_one_does_not():
    images, lesion = 0.7 * tissue_patches(64), spot(64, 30, 30, 2)
    assert alarms(images + 0.05 * lesion, images + 0.25 * lesion) == 20
    assert alarms(images + 0.25 * lesion, images + 0.25 * lesion) == 0


def test_an_erased_spot_alarms_in_at_most_one_patch_of_twenty():
    images = 0.7 * tissue_patches(64)
    assert alarms(images + 0.25 * spot(64, 30, 30, 2), images) <= 1


def test_a_line_or_a_filled_hole_is_no_spot():
    flat = torch.full((1, 1, 64, 64), 0.5)
    line = flat.clone()
    line[..., 30:32, :] = 0.8
    assert alarms(flat, line) == 0
    assert alarms(grainy(flat, 0.005) - 0.3 * spot(64, 30, 30, 2), flat) == 0


def test_the_skin_line_is_quiet_but_a_spot_in_air_is_not():
    images = 0.7 * tissue_patches(64) * (distance(64, 0, 0) < 55)
    assert alarms(images, 0.05 + blurred(images, 1)) == 0
    assert alarms(images, images + 0.2 * spot(64, 54, 54, 2)) == 20
    assert alarms(torch.zeros(1, 1, 32, 32), 0.2 * spot(32, 9, 9, 2)) == 1


def test_the_batch_does_not_matter():
    source, translated = tissue_patches(32), 0.8 * tissue_patches(32, "cbis")
    translated = translated + 0.2 * spot(32, 9, 20, 2)
    alone = added_structures(source[5:6], translated[5:6])
    assert alone.contrast.item() == added_structures(source, translated).contrast[5].item() > 0


def test_tiny_images_are_refused():
    with pytest.raises(UserError, match="8 × 8 px"):
        added_structures(torch.zeros(1, 1, 8, 8), torch.zeros(1, 1, 8, 8))
