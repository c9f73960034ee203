import pytest

from mammostyle.evaluation.scorecard import Score
from mammostyle.evaluation.selection import Selection
from mammostyle.evaluation.verdict import Thresholds


@pytest.mark.parametrize(
    ("fid", "ssim", "objective"),
    [(0, 0.9, 0), (10, 0.9, 0.25), (30, 1, 0.5), (90, 0.5, 0.75), (0, 0.4, 1.1), (0, -0.8, 2.3)],
)
def test_the_papers_style_counts_only_above_the_floor_on_content(fid, ssim, objective):
    arms = {
        "translated": {"fid": Score(fid), "ssim": Score(ssim)},
        "untranslated": {"fid": Score(30)},
    }
    assert Selection("inception", by_verdict=False).objective(arms, Thresholds()) == pytest.approx(
        objective
    )


def test_what_holds_on_the_validation_patients_ranks_before_any_style():
    def objective(fid, faulty=False, **scores):
        ours = {"fid": fid, "ssim": 0.9, "unexplained_structure": 3, **scores}
        arms = {"translated": {k: Score(v) for k, v in ours.items()}}
        arms["untranslated"] = {"fid": Score(60)}
        return Selection("inception").objective(arms, Thresholds(), faulty=faulty)

    ranked = [
        objective(31, ssim=0.95),
        objective(500),
        objective(30, ssim=0.51, unexplained_structure=5.5),
        objective(1, planted_gain_high=3),
        objective(0, local_shift_px=20),
        objective(0, faulty=True, local_shift_px=0.6),
    ]
    assert ranked == sorted(set(ranked))
    assert ranked[1] < 1 < ranked[2]
