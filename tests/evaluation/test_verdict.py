from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from mammostyle.config.composition import CONF
from mammostyle.evaluation.content import summarise
from mammostyle.evaluation.intervals import interval
from mammostyle.evaluation.scorecard import Score
from mammostyle.evaluation.verdict import Thresholds, judge


def finding(topic, distances=(), **scores):
    return judge(scores, distances, {"lesion_retention_p5": "No probe."}, Thresholds())[topic]


@pytest.mark.parametrize(
    ("shift", "outcome"),
    [
        (Score(0.2, 0.1, 0.5), "pass"),
        (Score(0.2, 0.1, 0.6), "inconclusive"),
        (Score(0.7, 0.4, 0.9), "inconclusive"),
        (Score(0.7, 0.6, 0.9), "fail"),
        (Score(0.2), "inconclusive"),
        (Score(0.7), "fail"),
        (Score(None), "inconclusive"),
    ],
)
def test_the_whole_interval_decides(shift, outcome):
    assert finding("shift", shift_px=shift, shift_px_p95=Score(1, 1, 1)).outcome == outcome


def test_a_fault_in_a_tenth_of_the_images_is_not_averaged_away():
    spoiled = np.arange(1000) % 10 == 0
    table = pd.DataFrame({"mse": 0.01, "polarity": 1.0, "added_contrast": 0.0}, range(1000))
    table["shift_px"], table["ssim_registered"] = (
        np.where(spoiled, 4, 0),
        np.where(spoiled, 0.05, 1),
    )
    estimates = summarise(table, [f"p{index // 20}" for index in range(1000)])
    scores = {name: interval(estimate) for name, estimate in estimates.items()}
    for topic in ("shift", "content"):
        assert [check.outcome for check in finding(topic, **scores).checks][:2] == ["pass", "fail"]


def test_style_must_hold_for_every_encoder():
    scores = {"gap_closed_fid": Score(0.8, 0.7, 0.9), "gap_closed_fd_clip": Score(0.1, 0, 0.2)}
    assert finding("style", ["fid"], **scores).outcome == "pass"
    assert finding("style", ["fid", "fd_clip"], **scores).outcome == "fail"
    assert finding("style", [], **scores).outcome == "inconclusive"


def test_annotated_lesions_can_fail_a_tool_but_never_pass_it():
    def lesions(median):
        return finding(
            "lesions", added_spot_share=Score(0, 0, 0), annotated_retention_median=median
        )

    assert lesions(Score(0.1, 0, 0.2)).summary == "Annotated lesions lose contrast."
    assert lesions(Score(1, 0.9, 1.1)).outcome == "inconclusive"
    assert lesions(Score(1, 0.9, 1.1)).summary == "No probe."


def test_the_config_holds_the_default_thresholds():
    assert OmegaConf.load(CONF / "train.yaml").verdict == asdict(Thresholds())
