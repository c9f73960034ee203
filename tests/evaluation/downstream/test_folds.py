import pytest
from cases import record
from hypothesis import given, settings
from hypothesis import strategies as st

from mammostyle.evaluation.downstream.folds import Candidate, apart, plan_folds

PEOPLE = st.sets(st.integers(0, 11))


def images(people, view):
    return [record(f"{person} {view}", person=f"woman {person}") for person in sorted(people)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(source=PEOPLE, test=PEOPLE, by_network=PEOPLE, by_fit=PEOPLE)
def test_nothing_in_a_fold_has_learned_from_its_test_people(source, test, by_network, by_fit):
    """Here a translator is the images that it learned from."""

    def candidate(people, refit=None):
        seen = images(people, "earlier")
        return Candidate("", (seen, None), refit, frozenset(seen))

    halves = images(test, "MLO"), images(set(range(12)) - test, "MLO")
    candidates = candidate(by_network), candidate(by_fit, lambda a, b: ([*a, *b], [*a, *b]))
    folds = plan_folds(images(source, "CC"), [halves, halves[::-1]], candidates)
    for fold in folds:
        learned = [each or [] for own in fold.candidates for each in own.translators]
        used = {each.person for group in (fold.source, fold.others, *learned) for each in group}
        assert not used & {each.person for each in fold.test}
    tested = sorted(each.file for fold in folds for each in fold.test)
    assert tested == sorted(each.file for each in images(set(range(12)) - by_network, "MLO"))


@pytest.mark.parametrize(
    "leaked",
    [record("7.0"), record("x", twin="007"), record("y", fingerprint="pixels of 007")],
    ids=["person", "twin", "pixels"],
)
def test_one_patient_is_known_under_any_name(leaked):
    assert apart([leaked, record("8")], [record("007")]) == [record("8")]


def test_the_same_number_at_another_site_is_a_stranger():
    theirs = record("7", issuer="b", fingerprint="other pixels")
    assert apart([theirs], [record("7", issuer="a")]) == [theirs]
