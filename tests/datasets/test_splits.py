from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mammostyle.datasets.cells import canonical
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import SPLITS, Record
from mammostyle.datasets.splits import HashedSplit, require_people, split_domains
from mammostyle.errors import UserError

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def image(person, pixels=None, file=None):
    pixels = pixels or f"pixels of {person}"
    file = file or f"{person}/{pixels}"
    return Record(Path(file), file, pixels, person)


def people(prefix, count):
    return [image(f"{prefix}{number}") for number in range(count)]


def split_of(parts):
    return {identity(record): split for split in SPLITS for record in parts[split]}


@pytest.mark.parametrize(
    ("count", "sizes"),
    [(1, [1, 0, 0]), (2, [1, 0, 1]), (3, [1, 1, 1]), (20, [12, 3, 5]), (100, [60, 15, 25])],
)
def test_people_are_cut_60_15_25(count, sizes):
    (parts,) = split_domains([people("a", count)], seed=0)
    assert [len(parts[split]) for split in SPLITS] == sizes


def test_the_split_depends_on_the_seed_but_not_on_a_stranger_or_on_more_images():
    ours = people("a", 30)
    (alone,) = split_domains([ours], seed=1)
    assert split_domains([people("b", 7), ours], seed=1)[1] == alone
    assert split_domains([ours], seed=2) != [alone]
    more = ours + [image(record.person, f"0{record.person}") for record in ours]
    assert split_of(split_domains([more], seed=1)[0]) == split_of(alone)


@pytest.mark.parametrize("spelling", ["10.0", "010", "010.00", "10,0"])
def test_a_number_is_one_person_however_a_spreadsheet_wrote_it(spelling):
    assert canonical(spelling) == "10"
    (parts,) = split_domains([[image("10"), image(spelling)]], seed=0)
    assert len(parts["train"]) == 2


def test_other_ids_with_a_point_stay_apart():
    ids = ["1", "10", "1.1", "1.10", "1.01", "1.2", "1.2.0", "a1", "a1.0"]
    assert [canonical(person) for person in ids] == ids


tangled = st.lists(
    st.builds(
        image,
        st.none() | st.sampled_from("abcdefghijklmnop"),
        st.integers(1, 40).map(str),
    ),
    max_size=20,
    unique=True,
)


@seeded
@given(tangled, tangled, st.integers())
def test_no_person_or_image_crosses_a_split_in_any_order(first, second, seed):
    result = split_domains([first, second], seed)

    seen = defaultdict(set)
    for records, parts in zip((first, second), result, strict=True):
        assert sorted(r.file for part in parts.values() for r in part) == sorted(
            record.file for record in records
        )
        for split, part in parts.items():
            for record in part:
                seen[identity(record)].add(split)
                seen[record.fingerprint].add(split)
    assert all(len(splits) == 1 for splits in seen.values())
    assert split_domains([second[::-1], first[::-1]], seed) == result[::-1]


@seeded
@given(st.integers(0, 6), st.integers(0, 6), st.integers(0, 6))
def test_a_domain_fills_as_many_splits_as_its_people_allow(here, there, both):
    domains = [people("a", here) + people("c", both), people("b", there) + people("c", both)]
    for records, parts in zip(domains, split_domains(domains, seed=0), strict=True):
        assert sum(map(bool, parts.values())) == min(len(records), 3)


def test_ids_that_lost_their_zeros_split_alike():
    padded = [image(f"{number:03}", f"a{number}") for number in range(1, 21)]
    bare = [image(str(number), f"b{number}") for number in range(1, 21)]
    first, second = map(split_of, split_domains([padded, bare], seed=0))
    assert {person.lstrip("0"): split for person, split in first.items()} == second


def test_known_people_and_images_pin_their_group_and_the_rest_are_cut():
    records = [image("a", "same"), image("b", "same"), image("renamed", "old"), image("c")]
    then = {"train": [image("b")], "validation": [image("former", "old")]}
    known = HashedSplit.of({"source": then | {"test": [image("a"), image("c")]}})

    (parts,) = split_domains([records + people("new", 20)], seed=0, known=known)

    splits = split_of(parts)
    assert [splits[r.person] for r in records] == ["train", "train", "validation", "test"]
    assert [len(parts[split]) for split in SPLITS] == [2 + 12, 1 + 3, 1 + 5]


def test_a_persons_copies_count_once_and_pool_their_lesions():
    calc = replace(image("a", file="calc"), label="benign", masks=(Path("1"),))
    mass = replace(image("a", file="mass"), label="malignant", masks=(Path("2"),))
    (parts,) = split_domains([[mass, calc]], seed=0)
    assert parts["train"] == [replace(calc, label="malignant", masks=(Path("1"), Path("2")))]


def test_too_few_people_are_counted():
    two, three = split_domains([people("a", 2), people("b", 3)], seed=0)
    require_people(three, "source")
    with pytest.raises(UserError, match=r"2 \(1 for train, 0 for validation.*target\.root"):
        require_people(two, "target")
