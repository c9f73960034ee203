import pytest

from mammostyle.evaluation.downstream.results import ArmResult, DownstreamResults
from mammostyle.evaluation.scorecard import Score
from mammostyle.report.downstream import conclusion


@pytest.mark.parametrize(
    ("gain", "by_seed", "words"),
    [
        (Score(0.1, 0.05, 0.15), [0.75, 0.85], "helped"),
        (Score(-0.1, -0.15, -0.05), [0.55, 0.65], "did harm"),
        (Score(0.1, -0.05, 0.25), [0.75, 0.85], "includes 0"),
        (Score(0.1, 0.05, 0.15), [0.65, 0.95], "seeds disagree"),
        (Score(0.1, 0.05, 0.15), [0.8], "One seed"),
        (Score(0.1), [0.75, 0.85], "Too few test people"),
    ],
)
def test_a_claim_needs_the_interval_and_every_seed(gain, by_seed, words):
    arms = {
        "source_only": ArmResult(Score(0.7), [0.7] * len(by_seed), None, None),
        "translated": ArmResult(Score(0.7 + gain.value), by_seed, None, gain),
    }
    assert words in conclusion(DownstreamResults({}, arms, {}, []))
