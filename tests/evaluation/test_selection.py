import pytest

from mammostyle.evaluation.scorecard import Score
from mammostyle.evaluation.selection import Selection


@pytest.mark.parametrize(
    ("fid", "ssim", "objective"),
    [(0, 0.9, 0), (10, 0.9, 0.25), (30, 1, 0.5), (90, 0.5, 0.75), (0, 0.4, 1.1), (0, -0.8, 2.3)],
)
def test_style_counts_only_above_the_floor_on_content(fid, ssim, objective):
    arms = {
        "translated": {"fid": Score(fid), "ssim": Score(ssim)},
        "untranslated": {"fid": Score(30)},
    }
    assert Selection("inception").objective(arms) == pytest.approx(objective)
