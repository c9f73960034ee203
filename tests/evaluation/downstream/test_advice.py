import pytest
from statsmodels.stats.power import NormalIndPower

from mammostyle.evaluation.downstream.advice import advise
from mammostyle.evaluation.downstream.measures import Measured
from mammostyle.evaluation.downstream.results import cue_warnings
from mammostyle.evaluation.intervals import Estimate
from mammostyle.evaluation.scorecard import Score


def trial(error=0.01, freedom=1e6, **gains):
    """Each arm's gains in balanced accuracy and AUC, with independent errors."""

    def arm(name, values):
        own = {} if name == "source_only" else {name: error}
        return {
            measure: Measured(Estimate(value, own, 1e6), Estimate(value, {}, freedom))
            for measure, value in zip(("balanced_accuracy", "auc"), values, strict=True)
        }

    return {name: arm(name, values) for name, values in {"source_only": (0, 0), **gains}.items()}


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        (trial(a=(0.1, 0), b=(0.04, 0), target=(0.3, 0.3)), ("use", "a", [])),
        (trial(a=(0.09, 0), b=(0.1, 0), c=(0, 0)), ("use", "b", ["a"])),
        (trial(a=(0.1, -0.05), b=(0.04, 0)), ("use", "b", [])),
        (trial(a=(0, 0.1), b=(0, 0)), ("use", "a", [])),
        (trial(a=(0.021, 0)), ("use", "a", [])),
        (trial(a=(0.021, 0), b=(0, 0), c=(0, 0)), ("open", "a", [])),
        (trial(0.002, a=(0.001, 0), b=(-0.1, 0.1)), ("none", None, [])),
        (trial(freedom=0, a=(0.3, 0.3)), ("few", None, [])),
    ],
    ids=["clear", "tie", "harm", "auc", "one tried", "three tried", "no gain", "one seed"],
)
def test_the_advice(arms, expected):
    advice = advise(arms)
    assert (advice.outcome, advice.remedy, advice.rivals) == expected


def test_the_people_that_it_asks_for_would_give_the_power():
    growth = advise(trial(0.04, a=(0.05, 0))).growth
    power = NormalIndPower().power(0.05 / 0.04, growth, 0.025, ratio=0, alternative="larger")
    assert power == pytest.approx(0.8, abs=0.001)


@pytest.mark.parametrize(("cue", "warned"), [(0.5, False), (0.72, True), (0.2, True)])
def test_a_cue_that_rivals_the_classifier_either_way_round_is_named(cue, warned):
    warnings = cue_warnings({"brightness": Score(cue)}, Score(0.75, 0.7, 0.8))
    assert ["Brightness alone" in each for each in warnings] == [True] * warned
