import pytest
import torch
from tissue import distance, grainy

from mammostyle.errors import UserError
from mammostyle.evaluation.lesions import annotated_retention

DISC = distance(48, 24, 20) < 7
TISSUE = grainy(torch.full((1, 1, 48, 48), 0.4), 0.01)
SOURCE = TISSUE + 0.2 * DISC


@pytest.mark.parametrize(
    ("translated", "expected"),
    [
        (SOURCE, 1),
        (SOURCE + 0.2, 1),
        (SOURCE.roll((2, -3), dims=(2, 3)), 1),
        (TISSUE + 0.05 * DISC, 0.25),
        (TISSUE, 0),
        (1 - SOURCE, -1),
    ],
)
def test_contrast_after_over_before(translated, expected):
    share = annotated_retention(SOURCE, translated, DISC).item()
    assert share == pytest.approx(expected, abs=0.01)
    assert annotated_retention(SOURCE, translated, DISC[:, 0]).item() == share


def test_air_is_no_part_of_the_ring():
    breast = torch.arange(48) < 27
    share = annotated_retention(SOURCE * breast, TISSUE * breast, DISC).item()
    assert share == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("source", "mask"),
    [
        (TISSUE, DISC),
        (grainy(TISSUE + 0.04 * DISC, 0.15), DISC),
        (SOURCE, torch.zeros_like(DISC)),
        (SOURCE, torch.ones_like(DISC)),
    ],
    ids=["invisible", "lost in clutter", "no lesion", "no ring"],
)
def test_what_cannot_be_measured_is_nan(source, mask):
    assert annotated_retention(source, source, mask).isnan().all()


def test_masks_must_match_the_images():
    with pytest.raises(UserError, match=r"masks have shape \[1, 1, 48, 40\]"):
        annotated_retention(SOURCE, SOURCE, DISC[..., :40])
