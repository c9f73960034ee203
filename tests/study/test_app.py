import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from readers import REPLIES, Reader, numbered_study, serving

from mammostyle.study.database import Study

pytestmark = pytest.mark.slow


@pytest.fixture
def study(tmp_path):
    return numbered_study(tmp_path)


@pytest.fixture
def url(study):
    with serving(study) as url:
        yield url


def test_twenty_readers_at_once_lose_no_answer(study, url):
    together = threading.Barrier(20)

    def read(code):
        with Reader(url) as reader:
            together.wait(60)
            page, seen = reader.begin(reader_code=code), []
            while page["stage"] == "round":
                seen.append(reader.look(page))
                page = reader.pick(page, "left")
        return code, seen

    with ThreadPoolExecutor(20) as threads:
        seen = dict(threads.map(read, map(str, range(20))))
    replies, answers = Study(study.folder).results()
    assert (len(replies), len(answers)) == (20, 200)
    for answer in answers:
        left, right = seen[replies[answer.reader]["reader_code"]][answer.round - 1]
        assert {left, right} == {answer.real.number, answer.synthetic.number}
        assert answer.correct == (left <= 12)
    # The server's coin takes no seed, so this allows six standard deviations.
    assert 57 < sum(answer.correct for answer in answers) < 143


def test_an_answer_counts_once_and_only_for_its_reader(study, url):
    with Reader(url) as reader, Reader(url) as other:
        first = reader.begin()
        other.begin()
        assert reader.pick(first, "right") == first, "a pair that was not yet shown"
        reader.look(first)
        assert other.get(first["pair"]).status_code == 404
        other.pick(first, "right")
        second = reader.pick(first, "left")
        assert second["round"] == 2
        assert reader.pick(first, "left") == reader.begin() == second
        assert "already confirmed the left image" in reader.pick(first, "right")["detail"]
    replies, (answer,) = study.results()
    assert (len(replies), answer.reader, answer.chosen_side) == (2, 1, "left")


def test_nothing_received_depends_on_the_side_or_on_being_right(url):
    wrappings, sides = set(), set()
    for name in ("Reader 1", "Reader 2", "Reader 3"):
        with Reader(url) as reader:
            page = reader.begin()
            for number in range(1, 11):
                assert page == {
                    "rounds": 10,
                    "reader": name,
                    "stage": "round",
                    "round": number,
                    "pair": page["pair"],
                }
                pair = reader.get(page["pair"])
                headers = tuple(item for item in pair.headers.items() if item[0] != "date")
                wrappings.add((len(page["pair"]), headers, pair.content[: -2 * 40 * 32]))
                sides.add(reader.look(page)[0] <= 12)
                page = reader.pick(page, "left")
            assert page == {"rounds": 10, "reader": name, "stage": "done"}
    assert (len(wrappings), len(sides)) == (1, 2)


def test_only_the_pages_and_ones_own_pair_are_served(study, url):
    with Reader(url) as reader:
        assert reader.get(url.removesuffix("/"), follow_redirects=True).status_code == 200
        pair = reader.begin()["pair"]
        for path in ("study.sqlite", "images/1.png", "results/answers.csv", "docs", "pairs/1"):
            assert reader.get(path).status_code == 404
        assert reader.get("%2e%2e/schema.sql").status_code == 404
        assert reader.get(url.replace(study.code, "guess") + "page").status_code == 404
        assert reader.post("leave").json()["stage"] == "survey"
        assert reader.get(pair).status_code == 401


def test_bad_replies_are_refused_and_store_nothing(study, url):
    with Reader(url) as reader:
        assert "allow cookies" in reader.post("survey", json=REPLIES).json()["detail"]
        reader.take_seat()
        for change, status, advice in [
            ({"role": "Wizard"}, 422, "Which describes you best?"),
            ({"reader_code": "x" * 201}, 422, "at most 200"),
            ({"reader_code": ["x"]}, 422, "malformed"),
            ({"reader_code": "x" * 70_000}, 413, "too long"),
        ]:
            response = reader.post("survey", json=REPLIES | change)
            assert response.status_code == status
            assert advice in response.json()["detail"]
        assert study.results() == ({}, [])
        page = reader.begin()
        reader.look(page)
        assert reader.pick(page, "both") == {"detail": "That request is malformed."}
    assert study.results()[1] == []
