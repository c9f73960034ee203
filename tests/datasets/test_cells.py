import hashlib
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import picture, table

from mammostyle.datasets.cells import canonical, comparable, plain
from mammostyle.datasets.domains import people_per_scanner, read_domain
from mammostyle.datasets.splits import HashedSplit, split_domains
from mammostyle.errors import UserError

NFC, NFD = "M\u00fcller", "Mu\u0308ller"


def folder(root, heading, *cells, where=None):
    for index in range(len(cells)):
        picture(root / f"{index}.png", like=str(index))
    rows = [f"{index}.png;{cell}" for index, cell in enumerate(cells)]
    table(root / "labels.csv", f"file;{heading}", *rows)
    return read_domain("folder", root, where=where).records


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (NFC, NFD),
        (NFC, "M\u00dcLLER"),
        ("007", "'007"),
        ("007", '="007"'),
        ("007", "7.0"),
        ("007", "\uff10\uff10\uff17"),
        ("A 1", "A\u00a0 1\u200b"),
        ("O'Brien", "O\u2019Brien"),
    ],
)
def test_equal_ids_are_one_patient_in_one_split(tmp_path, one, other):
    records = folder(tmp_path, "person", one, other, "X1", "X2", "X3")
    assert records[0].person == records[1].person
    assert people_per_scanner(records) == {"unknown": 4}
    for seed in range(8):
        (parts,) = split_domains([records], seed)
        assert any({*records[:2]} <= {*part} for part in parts.values())
    assert len(read_domain("folder", tmp_path, where={"person": other}).records) == 2


@pytest.mark.parametrize(("one", "other"), [("1.1", "1.10"), ("1e3", "1000"), (NFC, "Muller")])
def test_unequal_ids_stay_apart(one, other):
    assert canonical(one) != canonical(other)


@pytest.mark.parametrize(("one", "other"), [("1,000", "1"), ("10", "1"), ("0", ""), ("-1", "1")])
def test_unequal_values_stay_apart(one, other):
    assert comparable(one) != comparable(other)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("'=\"\u2019 \u200b0.,7u\u0308\uff17\udcfc"))
def test_an_id_is_equal_to_its_plain_spelling(text):
    assert plain(plain(text)) == plain(text)
    assert canonical(plain(text)) == canonical(text)


def test_equal_labels_and_scanners_are_one(tmp_path):
    rows = ["1;Planmed Nuance;1.0", "1.0;Planmed Planmed Nuance;0.0", "'1;planmed  nuance;TRUE"]
    records = folder(tmp_path, "label;scanner;phantom", *rows)
    assert {(record.label, record.scanner) for record in records} == {("1", "Planmed Nuance")}
    assert [record.phantom for record in records] == [True, False, True]


@pytest.mark.parametrize(
    ("heading", "cells", "where"),
    [
        ("year", ["2020", "2020.0", "2021"], {"year": 2020}),
        ("dose", ["0,5", "0.50", "5"], {"dose": ".5"}),
        ("dose", ["0,070", "7.0E-02", "70"], {"dose": 0.07}),
        ("site", [NFC, NFD, "x"], {"site": NFC}),
        ("site", ["", "N/A", "x"], {"site": None}),
        ("day", ["2020-01-02", "2020-01-02 00:00:00", "2020-01-03"], {"day": "2020-01-02"}),
        ("side", ["L", "left", "R"], {"side": "Left"}),
        ("label", ["BI-RADS 4", "birads4", "BI-RADS 5"], {"label": "BIRADS 4"}),
        ("scanner", ["A B", "A A B", "A C"], {"scanner": "A A B"}),
        ("Gro\u0308\u00dfe", ["1", "1", "2"], {"gr\u00f6\u00dfe": 1}),
        ("Dose.mGy", ["1", "1", "2"], {"dose": {"mgy": 1}}),
    ],
)
def test_where_keeps_every_spelling_of_a_value(tmp_path, heading, cells, where):
    records = folder(tmp_path, heading, *cells, where=where)
    assert [record.file for record in records] == ["0.png", "1.png"]


def test_a_value_that_a_list_parted_at_its_comma_is_refused(tmp_path):
    where = {"scanner": ["HOLOGIC", "Inc. Selenia", "GE"]}
    with pytest.raises(UserError, match=r'\["HOLOGIC, Inc\. Selenia",'):
        folder(tmp_path, "scanner", "HOLOGIC, Inc. Selenia", "GE", where=where)


def first_format(records, typed, splits):
    """The split as 0.1.0 stored it, for ids that it only put in lower case and unpadded."""
    return HashedSplit(
        "salt",
        {
            "source": {
                hashlib.sha256(json.dumps(["salt", name]).encode()).hexdigest()[:32]: split
                for record, person, split in zip(records, typed, splits, strict=True)
                for name in (person.lower().lstrip("0"), record.fingerprint.lstrip("0"))
            }
        },
    )


def files(parts):
    return [[record.file[0] for record in part] for part in parts.values()]


@pytest.mark.parametrize("odd", [NFD, "'00712345", "A\u00a0B", "\uff21\uff22"])
def test_a_released_run_still_knows_an_id_as_it_was_typed(tmp_path, odd):
    typed = [odd, "Ann", "Bea"]
    records = folder(tmp_path, "person", *typed)
    known = first_format(records, typed, ["train", "validation", "test"])

    (parts,) = split_domains([records], 0, known)

    assert files(parts) == [["0"], ["1"], ["2"]]
    assert known.fits({"source": parts})
    assert known.splits_of([replace(records[0], fingerprint="new")]) == [{"train"}]
    assert not known.fits({"source": parts | {"train": []}})
    assert not known.fits({"source": parts | {"train": [*parts["train"], *parts["test"]]}})


@pytest.mark.parametrize(("then", "now"), [(NFD, NFC), (NFC, NFD), ("'00712345", "00712345")])
def test_a_released_run_knows_an_id_that_was_saved_again(tmp_path, then, now):
    (record,) = folder(tmp_path, "person", now)
    known = first_format([record], [then], ["train"])
    assert known.splits_of([replace(record, fingerprint="new")]) == [{"train"}]


def test_whom_a_released_run_trained_on_under_one_spelling_is_not_tested_under_another(tmp_path):
    typed = [NFC, "Ann", "Bea", NFD]
    records = folder(tmp_path, "person", *typed)
    known = first_format(records, typed, ["train", "validation", "test", "test"])
    (parts,) = split_domains([records], 0, known)
    assert files(parts) == [["0", "3"], ["1"], ["2"]]
    assert known.fits({"source": parts})
