"""Each model's distance is a mean over 12 patients, so that a t test gives the right interval."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from reports import Page, with_analysis
from scipy.stats import ttest_ind, ttest_rel

from mammostyle.evaluation.findings import Finding
from mammostyle.evaluation.intervals import mean_estimate
from mammostyle.evaluation.results import PatientErrors, Results
from mammostyle.evaluation.scorecard import Score
from mammostyle.report.answer import Origin
from mammostyle.report.comparison.grouping import group_runs
from mammostyle.report.comparison.page import write_standings
from mammostyle.report.comparison.runs import find_runs
from mammostyle.report.comparison.standings import Standings, difference

PATIENTS = np.arange(12) * 10.0
NOISE = np.tile([1.0, -1.0], 6)


@pytest.fixture(scope="module")
def results(run):
    return replace(with_analysis(Results.load(run), examples=[]), pictures=[])


@pytest.fixture
def add(results, tmp_path):
    def saved(name, distances, outcome="pass", seed=0, **model):
        card, mean = deepcopy(results.scorecard), mean_estimate(distances, [*"abcdefghijkl"])
        card.settings.update(phantom=False, seed=seed, model={"name": name, **model})
        card.settings["source"]["preprocessing"]["equalise"] = False
        card.arms["translated"]["fd_texture"] = Score(mean.value)
        with_analysis(
            replace(results, scorecard=card),
            verdict={"style": Finding("pass", "", []), "lesions": Finding(outcome, "", [])},
            errors={"fd_texture": PatientErrors(dict(mean.contributions), mean.freedom)},
        ).save(tmp_path / f"{name}{seed}")

    return saved


@pytest.fixture
def standings(tmp_path):
    def of():
        (comparison,) = group_runs(find_runs(tmp_path))
        return Standings.of(comparison, *comparison.tasks, lambda run: Origin(model=[run.folder]))

    return of


def test_a_lead_that_only_pairing_shows_wins_but_not_for_a_model_that_fails(
    add, standings, tmp_path
):
    add("far", PATIENTS + 2 + NOISE)
    add("harmful", PATIENTS - 50, "fail")
    add("near", PATIENTS)
    found = standings()
    gap = difference(*found.entries[:2], "fd_texture")
    expected = ttest_rel(PATIENTS, PATIENTS + 2 + NOISE).confidence_interval()
    assert (gap.low, gap.high) == pytest.approx(expected)
    assert (found.answer.sentence, found.answer.step.words[:2]) == (
        "Use near.",
        ["translate", "near0"],
    )
    write_standings([found], [], tmp_path / "page.html")
    page = Page.of(tmp_path / "page.html")
    places = [page.text.index(row) for row in ("1. near pass", "2. far", "3. harmful fail lesions")]
    assert places == sorted(places)
    assert "<mark>5.000</mark>" in page.html
    assert "Fréchet distance (texture) ↓" in page.text


def test_the_luck_of_training_counts(add, standings):
    seeds = {"a": [0, 3, 6], "b": [4, 5, 9]}
    for name, offsets in seeds.items():
        for seed, offset in enumerate(offsets):
            add(name, PATIENTS + offset, seed=seed)
    found = standings()
    gap = difference(*found.entries, "fd_texture")
    expected = ttest_ind(*seeds.values(), equal_var=False).confidence_interval()
    assert (gap.low, gap.high) == pytest.approx(expected)
    assert found.answer.sentence == "a and b cannot be told apart."


@pytest.mark.parametrize(
    ("lead", "outcomes", "model", "words"),
    [
        (0.2, ("pass", "pass"), {}, "a and b cannot be told apart. Their difference in style is"),
        (9, ("pass", "pass"), {"encoder": "texture"}, "cannot be told apart. Only texture judged"),
        (9, ("inconclusive", "pass"), {}, "Use b. It alone passes"),
        (9, ("inconclusive", "inconclusive"), {}, "a leads, but is not cleared."),
        (9, ("fail", "fail"), {}, "Use none"),
    ],
)
def test_no_model_is_recommended_by_chance_flattery_or_without_a_pass(
    add, standings, lead, outcomes, model, words
):
    add("a", PATIENTS, outcomes[0], **model)
    add("b", PATIENTS + lead + NOISE, outcomes[1])
    answer = standings().answer
    assert words in f"{answer.sentence} {answer.grounds}"


def test_one_failed_seed_fails_its_model(add, standings):
    add("a", PATIENTS)
    add("a", PATIENTS, "fail", seed=1)
    assert standings().answer.outcome == "fail"
