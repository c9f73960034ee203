import pytest

from mammostyle.errors import UserError
from mammostyle.study.questionnaire import read_questionnaire


@pytest.mark.parametrize(
    ("survey", "advice"),
    [
        ("a: {question: Why}\nb: {question: How}\n'a': {question: When}", "line 3 repeats .* 'a'"),
        ("a: {question: Why, choices: [x, y], choices: [z]}", "repeats the name 'choices'"),
        ('a: {question: Why, choices: [x y, "x\\ny\\n"]}', "lists a choice twice"),
        ("a: {question: Why, choices: [x, ' ']}", "printable"),
        ('a: {question: Why, choices: [x, "\\0"]}', "printable"),
        ("'': {question: Why}", "printable"),
        ("[a]: {question: Why}", "cannot be read"),
    ],
)
def test_a_survey_that_would_lose_or_confuse_a_reply_is_refused(survey, advice, tmp_path):
    (tmp_path / "survey.yaml").write_text(survey)
    with pytest.raises(UserError, match=advice):
        read_questionnaire(tmp_path / "survey.yaml")
