import secrets

import pandas as pd
import pytest
from readers import REPLIES, numbered_study
from scipy import stats

from mammostyle.study.analysis import analyse


def take_part(study, score, rounds=10, **replies):
    cookie = secrets.token_hex()
    study.enrol(cookie, REPLIES | replies)
    for number in range(rounds):
        at = study.position(cookie)
        is_left = (study.show(at.token).real_side == "left") == (number < score)
        study.answer(at.reader, at.token, "left" if is_left else "right")


def test_the_tables_count_each_reader_and_group(tmp_path):
    study = numbered_study(tmp_path)
    formula = '=SUM(1,2)&"x"'
    for score in (10, 10, 9, 10):
        take_part(study, score, role="Breast radiologist", reader_code=formula)
    for score in (5, 4, 6):
        take_part(study, score)
    take_part(study, 1, rounds=3, reader_code="'); DROP TABLE rounds; --")
    take_part(study, 0, rounds=0)
    summary = analyse(study, tmp_path)
    answers, readers, groups = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("answers", "readers", "groups")
    )

    assert (len(answers), answers.correct.sum()) == (73, 55)
    assert list(readers.correct) == [10, 10, 9, 10, 5, 4, 6, 1, 0]
    assert list(readers.finished) == [1] * 7 + [0, 0]
    assert readers.exact_low[2] == pytest.approx(stats.binomtest(9, 10).proportion_ci().low)
    # Ten of ten has p = 2 / 1024, and eight readers were tested.
    assert readers.p_holm[0] == pytest.approx(8 * 2 / 1024)
    assert readers.survey_reader_code[0] == f"'{formula}"
    assert readers.survey_reader_code[7] == "'); DROP TABLE rounds; --"

    assert groups[["group", "readers", "answers", "correct"]].to_numpy().tolist() == [
        ["All readers", 8, 73, 55],
        ["Breast radiologist", 4, 40, 39],
        ["Radiographer", 4, 33, 16],
        ["Never", 8, 73, 55],
        ["No", 8, 73, 55],
    ]
    assert (groups.pooled_low < groups.exact_low).all()
    assert groups.p_holm[1:].min() == pytest.approx(min(1, 4 * groups.p[1:].min()))
    assert "2 of 9 enrolled readers did not finish" in summary


@pytest.mark.parametrize(
    ("scores", "conclusion"),
    [
        ([10], "too few readers"),
        ([5] * 3, "does not make the images indistinguishable"),
        ([10] * 4, "found the real image more often"),
        ([0] * 4, "took the synthetic image for real"),
    ],
)
def test_the_conclusion(scores, conclusion, tmp_path):
    study = numbered_study(tmp_path)
    for score in scores:
        take_part(study, score)
    assert conclusion in analyse(study, tmp_path)
