"""Finding the patient, and telling one site's patient 1 from another's."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from tiny import dicom, notes, picture, table

from mammostyle.config.request import Request
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.patients import of_same_patients
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.splits import HashedSplit, split_domains
from mammostyle.errors import UserError
from mammostyle.study.overlap import links_by_id

VIEWS = ("L_CC", "L_MLO", "R_CC", "R_MLO")


def read(root, where=None, **keys):
    return read_domain("folder", root, where=where, reading=Reading(**keys)).records


def site(root, spelling="{}", count=8):
    rows = []
    for number in range(1, count + 1):
        for view in ("CC", "MLO"):
            picture(root / f"{number}_{view}.png")
            rows.append(f"{number}_{view}.png,{spelling.format(number)},{view}")
    table(root / "labels.csv", "file,person,view", *rows)
    return root


@pytest.mark.parametrize(
    "heading",
    ["patient_id", "Patient ID", "PatientID", "patient", "subject", "patient-id", "Subject.ID"],
)
def test_other_headings_name_the_patient(tmp_path, heading):
    picture(tmp_path / "a.png")
    table(tmp_path / "labels.csv", f"file,{heading}", "a.png,007")
    (record,) = read(tmp_path)
    assert (record.person, record.identified, [*record.extra.values()]) == ("007", True, ["007"])
    assert read(tmp_path, infer_person=False)[0].person is None


@pytest.mark.parametrize(
    ("path", "person"),
    [
        ("patient_{n}/{i}.png", "patient_1"),
        ("benign/P00{n}/2021/{i}.png", "P001"),
        ("{view}/subject-{n}/image.png", "subject-1"),
        ("images/00{n}/{i}.png", "001"),
        ("study{n}/{i}.png", "study1"),
        ("1.2.840.{n}/1.2.840.{n}.{i}/image.png", "1.2.840.1"),
        ("D1-000{n}/{i}.png", "D1-0001"),
        ("{name}/{view}.png", "Okafor"),
        ("{label}/{i}.png", None),
        ("{label}/{view}.png", None),
        ("images/{n}_{view}.png", None),
        ("{view}/{n}.png", None),
        ("{n}/{i}.png", None),
        ("birads{n}/{i}.png", None),
        ("batch_00{n}/{i}.png", None),
        ("202{n}/{i}.png", None),
        ("2021010{n}/{i}.png", None),
        ("10{n}{i}/image.png", None),
    ],
)
def test_only_a_folder_that_clearly_holds_one_patient_names_her(tmp_path, path, person):
    cases = zip(("Okafor", "Smith", "Weber"), ("benign", "malignant", "normal"), strict=True)
    for n, (name, label) in enumerate(cases, 1):
        for i, view in enumerate(VIEWS):
            picture(tmp_path / path.format(n=n, i=i, view=view, name=name, label=label))
    people = [record.person for record in read(tmp_path)]
    assert (people[0], people.count(person)) == (person, 4 if person else 12)
    assert {record.person for record in read(tmp_path, infer_person=False)} == {None}


@pytest.mark.parametrize(
    ("path", "size", "identified"),
    [
        ("{name}_{side}/{side}_{view}.png", 4, True),
        ("{name} {side}/{view}.png", 4, True),
        ("{name}_{side}_{view}/{side}_{view}.png", 4, True),
        ("{name}_exam{k}/{side}_{view}.png", 4, True),
        ("AB10{n}_{k}/{view}.png", 4, True),
        ("AB10{n}{side}/{view}.png", 4, True),
        ("patient_{n}/{side}_{view}.png", 4, True),
        ("patient_{n}_{k}/{view}.png", 4, True),
        ("D1-000{n}/{side}_{view}.png", 4, True),
        ("{name}/study{k}/{view}.png", 4, True),
        ("{name}/visit_{k}/{side}_{view}.png", 4, True),
        ("{name}/10{n}{k}/{view}.png", 4, False),
        ("{name}_{k}/{side}_{view}.png", 4, False),
        ("study{n}/{side}_{view}.png", 4, False),
        ("1.2.840.{n}/{side}_{view}.png", 4, False),
        ("10{n}{k}/{view}.png", 2, False),
        ("case{n}{k}/{side}_{view}.png", 2, False),
        ("{side}_{name}/{side}_{view}.png", 2, False),
    ],
)
def test_a_breast_or_an_exam_is_not_taken_for_a_patient(tmp_path, path, size, identified):
    truth = {}
    for n, name in enumerate(("Okafor", "Smith", "Weber"), 1):
        for (k, side), view in product(enumerate("LR", 1), ("CC", "MLO")):
            file = path.format(n=n, name=name, k=k, side=side, view=view)
            picture(tmp_path / file)
            truth[file] = name
    records = read(tmp_path)
    groups = Counter((record.person, truth[record.file]) for record in records)
    assert {*groups.values()} == {size}
    assert len({record.person for record in records}) == 12 // size
    assert {record.identified for record in records} == {identified}
    assert {record.person for record in read(tmp_path, infer_person=False)} == {None}


def test_two_sites_do_not_share_their_numbered_exams(tmp_path):
    for name, n, view in product("ab", (1, 2, 3), VIEWS):
        picture(tmp_path / f"{name}/study{n}/{view}.png")
    assert not of_same_patients(read(tmp_path / "a"), read(tmp_path / "b"))


def test_numbered_batches_and_folders_that_part_an_exam_name_nobody(tmp_path):
    for n in range(3):
        for i in range(7):
            picture(tmp_path / f"batches/00{n}/{i}.png")
        for i in range(2):
            dicom(tmp_path / f"series/10{n}/{i}", StudyInstanceUID="1.2")
    assert not any(r.identified for name in ("batches", "series") for r in read(tmp_path / name))


@pytest.mark.parametrize("patient_id", ["", "Anonymous"])
def test_an_exam_without_a_patient_id_is_held_together_but_unknown(tmp_path, patient_id):
    for name, study in zip("abc", ("1.1", "1.1", "1.2"), strict=True):
        dicom(tmp_path / name, PatientID=patient_id, StudyInstanceUID=study)
    domain = read_domain("folder", tmp_path, key="target")
    assert [record.person for record in domain.records] == ["1.1", "1.1", "1.2"]
    assert "no known person" in notes(domain)
    assert "target.person_pattern" in notes(domain)


@pytest.mark.parametrize("pattern", [r"(\d+)_", r"^(in|out)/(?P<person>\d{1,3})_[A-Z]+", r"\d+"])
def test_a_pattern_finds_the_id_as_it_was_typed(tmp_path, pattern):
    config = Request.parse("inspect", [f"source.person_pattern={pattern}"]).config
    assert config["source"]["person_pattern"] == pattern
    for name in ("in/007_CC", "in/007_MLO", "in/12_CC"):
        picture(tmp_path / f"{name}.png")
    assert [r.person for r in read(tmp_path, person_pattern=pattern)] == ["007", "007", "12"]


def test_a_pattern_that_is_faulty_or_misses_a_path_is_refused(tmp_path):
    for name in ("1_CC", "stray"):
        picture(tmp_path / f"{name}.png")
    with pytest.raises(UserError, match="no regular expression"):
        read(tmp_path, person_pattern="(")
    with pytest.raises(UserError, match=r"no id in 1 of 2 paths, such as 'stray\.png'"):
        read(tmp_path, person_pattern=r"(\d+)_")


@pytest.mark.parametrize(
    ("spelling", "shared"),
    [
        *((serial, 0) for serial in ("{}", "{:04}", "P{:03}", "patient_{}")),
        *((distinctive, 16) for distinctive in ("P_{:05}", "BC00268{}", "4821337{}", "482{}")),
    ],
)
def test_two_folders_share_patients_only_by_distinctive_ids(tmp_path, spelling, shared):
    ours, theirs = (read(site(tmp_path / name, spelling)) for name in "ab")
    known = HashedSplit.of({"source": split_domains([ours], seed=0)[0]})
    assert len(of_same_patients(theirs, ours)) == shared
    assert sum(map(bool, known.splits_of(theirs))) == shared
    assert 2 * len(links_by_id({"real": ours, "synthetic": theirs})) == shared


def test_one_site_is_recognised_by_its_folder_or_by_an_image(tmp_path):
    root = site(tmp_path / "a")
    trained, other_views = read(root, {"view": "CC"}), read(root, {"view": "MLO"})
    moved = read(shutil.copytree(root, tmp_path / "moved"))
    known = HashedSplit.of({"source": split_domains([trained], seed=0)[0]})
    first_format = replace(known, issuers={})

    assert len(of_same_patients(other_views, trained)) == 8
    assert len(of_same_patients(moved, trained)) == 16
    assert known.splits_of(other_views) == known.splits_of(trained)
    assert first_format.with_roots({"source": root}) == known
    assert all(known.splits_of(moved))
    assert all(first_format.splits_of(moved))


def test_a_new_site_is_not_pinned_by_the_numbers_of_a_run(tmp_path):
    old, new = (read(site(tmp_path / name)) for name in "ab")
    known = HashedSplit.of({"source": {"train": old}})
    assert split_domains([new], 0, known) == split_domains([new], 0)


def test_numbered_folders_keep_the_split_of_the_first_release(tmp_path):
    domains = [read(site(tmp_path / "a")), read(site(tmp_path / "b", count=12))]
    tested = [sorted({r.person for r in parts["test"]}) for parts in split_domains(domains, 0)]
    assert tested == [["5", "6"], ["12", "5", "6"]]
