import shlex
from dataclasses import replace

import pytest
import yaml
from runs import settings_of

from mammostyle.evaluation.findings import Check, Finding
from mammostyle.evaluation.results import Results
from mammostyle.evaluation.scorecard import Score
from mammostyle.report.answer import answer
from mammostyle.workflows.report import origin_of

PASS = Finding("pass", "Fine.", [])


def failing(name, value=9):
    return Finding("fail", "Bad.", [Check(name, "", Score(value), "at most", 5, "fail", "")])


@pytest.fixture
def ask(run):
    """The answer for a run on real, whole images whose findings pass unless they are given."""
    results = Results.load(run)
    card, config = results.scorecard, yaml.safe_load((run / "config.yaml").read_text())
    card.settings["phantom"] = card.settings["source"]["preprocessing"]["equalise"] = False
    card.arms["translated"]["fd_texture"] = Score(1)

    def asked(settings=None, **findings):
        verdict = dict.fromkeys(results.analysis.verdict, PASS) | findings
        ours = replace(card, settings=card.settings | (settings or {}))
        analysis = replace(results.analysis, verdict=verdict)
        return answer(ours, analysis, origin_of(card, config, run))

    return asked


@pytest.mark.parametrize(
    ("findings", "opening", "worse", "verb"),
    [
        ({}, "You can use", False, "translate"),
        ({"lesions": failing("unexplained_spot")}, "Do not use", True, "train"),
        ({"style": failing("gap_closed_traits", -0.4)}, "Do not use", True, "train"),
        ({"style": failing("gap_closed_traits", 0.1)}, "Do not use", False, "train"),
        ({"content": failing("ssim_registered")}, "Do not use", False, "train"),
        ({"shift": Finding("inconclusive", "Open.", [], 40)}, "Not yet known", False, "evaluate"),
    ],
)
def test_each_verdict_has_its_sentence_and_a_command_that_is_accepted(
    ask, findings, opening, worse, verb
):
    found = ask(**findings)
    assert found.sentence.startswith(opening)
    assert ("worse than doing nothing" in found.sentence) == worse
    program, *words = shlex.split(found.step.command)
    assert (program, words[0]) == ("mammostyle", verb)
    assert settings_of(*words).source.layout == "vdm"


def test_too_few_patients_are_counted(ask):
    assert "about 40 scored patients" in ask(shift=Finding("inconclusive", "", [], 40)).grounds


def test_a_pass_by_an_earlier_version_or_on_validation_patients_is_to_be_scored_again(ask):
    assert ask({"scoring": 1}).outcome == "inconclusive"
    for settings in ({"scoring": 1}, {"split": "validation"}):
        assert ask(settings).step.words[0] == "evaluate"
