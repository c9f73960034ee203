from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf
from scipy import stats

from mammostyle.checkpoints.migration import upgraded
from mammostyle.config.composition import CONF
from mammostyle.evaluation.fidelity.appearance import TRAITS
from mammostyle.evaluation.resemblance import differences
from mammostyle.evaluation.scorecard import Score
from mammostyle.evaluation.verdict import (
    NOTHING_TO_TRANSLATE,
    Style,
    Thresholds,
    judge_fidelity,
    judge_style,
)


def shift(score, people=20, **limits):
    scores = {"local_shift_px": score, "shift_px_p95": Score(2, 1.9, 2.1)}
    return judge_fidelity(scores, {}, Thresholds(**limits), people)["shift"]


@pytest.mark.parametrize(
    ("score", "outcome"),
    [
        (Score(0.2, 0.1, 0.5), "pass"),
        (Score(0.2, 0.1, 0.6), "inconclusive"),
        (Score(0.7, 0.4, 0.9), "fail"),
        (Score(0.2), "inconclusive"),
        (Score(0.7), "fail"),
        (Score(None), "inconclusive"),
    ],
)
def test_a_pass_takes_the_whole_interval_and_a_fault_that_is_seen_fails(score, outcome):
    assert shift(score).outcome == outcome


def test_the_papers_scores_decide_only_under_a_limit_of_the_users():
    assert shift(Score(0, 0, 0), max_shift_px_p95=1.5).outcome == "fail"


def test_an_inconclusive_finding_says_how_many_patients_would_settle_it():
    halved = shift(Score(0.25, 0, 0.75))
    assert halved.patients_needed == 80
    assert "About 80 patients would settle it, and there are 20." in halved.summary
    assert shift(Score(0.2), people=4).patients_needed == 10


def site(name, count=30, **offsets):
    random = np.random.default_rng(sum(name.encode()))
    spread = [0.03 if trait == "brightness" else 0.15 for trait in TRAITS]
    table = pd.DataFrame(random.normal(0, spread, (count, len(TRAITS))), columns=list(TRAITS))
    table += [offsets.get(trait, 0) for trait in TRAITS]
    return table.assign(person=[f"{name}{index}" for index in range(count)])


def style(gap, move, count=30, encoders=None, trait="grain"):
    target = site("b", count, **{trait: gap})
    before, after = (differences(site("a", count, **{trait: x}), target) for x in (0, move))
    return judge_style(Style(before, after, encoders or {}), Thresholds(), count)


def test_the_chance_of_a_difference_is_welchs():
    ours, theirs = site("a", 5), site("b", 9, grain=0.2)
    expected = stats.ttest_ind(ours.grain, theirs.grain, equal_var=False).pvalue
    assert differences(ours, theirs)["grain"].chance == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("gap", "move", "outcome", "words"),
    [
        (1, 1, "pass", "are the target's"),
        (1, 2, "fail", "more grain"),
        (3, 2.3, "fail", "less grain"),
        (0.25, 0, "fail", "little or no closer"),
        (0, 0.05, "pass", NOTHING_TO_TRANSLATE),
        (0, 0, "inconclusive", NOTHING_TO_TRANSLATE),
        (0, -1, "fail", "less grain"),
    ],
)
def test_style_is_missed_by_too_much_as_by_too_little(gap, move, outcome, words):
    finding = style(gap, move)
    assert (finding.outcome, words in finding.summary) == (outcome, True)


def test_few_patients_fail_style_only_by_more_than_they_differ():
    assert style(1, 0, count=3).outcome == "fail"
    assert style(1, 1, count=3).outcome == "inconclusive"


def test_an_encoder_that_sees_the_gap_must_see_it_closed():
    assert style(1, 1, encoders={"gap_closed_fid": Score(0.1, 0, 0.2)}).outcome == "fail"


def test_the_config_holds_the_default_thresholds():
    assert OmegaConf.load(CONF / "train.yaml").verdict == asdict(Thresholds())


def test_a_former_run_keeps_only_the_limits_that_its_user_chose():
    limits = upgraded({"verdict": {"min_ssim": 0.8, "min_lesion_retention": 0.9}})["verdict"]
    assert limits == {"min_ssim": None, "min_lesion_retention": 0.9}
