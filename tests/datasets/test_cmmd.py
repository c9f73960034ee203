import csv
import shutil
from collections import defaultdict

import pandas as pd
import pytest
from tiny import dicom, notes, table

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.splits import split_domains
from mammostyle.errors import UserError

TABLE = "CMMD_clinicaldata_revision.xlsx"


def clinical(root, *rows):
    columns = ["ID1", "LeftRight", "classification", "Age"]
    pd.DataFrame(rows, columns=columns).to_excel(root / TABLE, index=False)


def exam(root, person, sides, folder="07-18-2010-NA-NA-79377/1.000000-NA-70244"):
    for number, side in enumerate(sides, 1):
        path = root / "CMMD" / person / folder / f"1-{number}.dcm"
        dicom(path, bits=8, PatientID=person, ImageLaterality=side)


def test_labels_join_on_the_breast_and_one_without_a_row_stays_unlabelled(tmp_path):
    exam(tmp_path, "D1-0001", "RLLR")
    exam(tmp_path, "D1-0002", "LR", folder="1.3.6.1/1.3.6.2")
    rows = [("D1-0001", "L", "Benign"), ("D1-0001", "R", "Malignant"), ("D1-0002", "R", "Benign")]
    clinical(tmp_path, *[(*row, 44) for row in rows])

    domain = read_domain("cmmd", tmp_path)

    labels = [record.label for record in domain.records]
    assert labels == ["malignant", "benign", "benign", "malignant", None, "benign"]
    assert domain.records[0].extra == {"age": "44"}
    assert "unlabelled rather than benign: 1 " in notes(domain)


def test_the_known_duplicates_are_unlabelled_and_split_together(tmp_path):
    for person in ("D1-0808", "D1-1292", "D1-0001", "D1-0002"):
        exam(tmp_path, person, "L")
    clinical(tmp_path, ("D1-0808", "L", "Benign", 40), ("D1-1292", "L", "Malignant", 40))

    records = read_domain("cmmd", tmp_path).records

    assert [record.label for record in records] == [None] * 4
    for seed in range(10):
        (parts,) = split_domains([records], seed)
        assert ["D1-0808", "D1-1292"] in [[r.person for r in part] for part in parts.values()]


def test_a_missing_table_is_noted_and_a_broken_one_named(tmp_path):
    exam(tmp_path, "D1-0001", "L")
    assert TABLE in notes(read_domain("cmmd", tmp_path))

    (tmp_path / TABLE).write_text("<html>Please log in</html>")
    with pytest.raises(UserError, match=f"{TABLE} cannot be read"):
        read_domain("cmmd", tmp_path)


def test_the_real_table_gives_the_published_counts(samples, tmp_path):
    shutil.copy(samples / "tables/cmmd" / TABLE, tmp_path)
    first_side = pd.read_excel(tmp_path / TABLE).groupby("ID1")["LeftRight"].first()
    # Editing bytes is far quicker than encoding five thousand files.
    templates = {
        side: dicom(tmp_path / ".template", PatientID="D0-0000", ImageLaterality=side).read_bytes()
        for side in "LR"
    }
    with (samples / "tables/cmmd/metadata.csv").open(encoding="utf-8") as manifest:
        for series in csv.DictReader(manifest):
            person = series["Subject ID"]
            sides = "LLRR" if series["Number of Images"] == "4" else first_side[person] * 2
            for number, side in enumerate(sides):
                stored = templates[side].replace(b"D0-0000", person.encode())
                name = f"{person}{number}"
                (tmp_path / name).write_bytes(stored[:-8] + name.encode())

    domain = read_domain("cmmd", tmp_path)

    labels = defaultdict(set)
    for record in domain.records:
        labels[record.person].add(record.label)
    assert (len(domain.records), len(labels)) == (5202, 1775)
    # The table has 30 people with both diagnoses; D1-0202, a known duplicate, is left unlabelled.
    assert list(labels.values()).count({"benign", "malignant"}) == 29
    assert labels["D1-0202"] == {None}
    assert "1,872 found and 0 missing" in notes(domain)
    assert "unlabelled rather than benign: 1,458 " in notes(domain)


def test_a_repeated_row_counts_once_and_a_conflicting_one_is_refused(tmp_path):
    exam(tmp_path, "D1-0001", "L")
    clinical(tmp_path, ("d1-0001", "L", "Benign", 44), ("D1-0001", "Left", "BENIGN", "44.0"))
    assert read_domain("cmmd", tmp_path).records[0].label == "benign"

    clinical(tmp_path, ("D1-0001", "L", "Malignant", 44), ("D1-0001", "L", "Benign", 44))
    with pytest.raises(UserError, match=r"row 3: classification is 'Benign'.*'Malignant'"):
        read_domain("cmmd", tmp_path)


def test_a_breast_with_both_abnormalities_is_found_under_each(tmp_path):
    exam(tmp_path, "D1-0001", "LR")
    rows = ["D1-0001,L,Benign,both", "D1-0001,R,Benign,mass"]
    table(tmp_path / "CMMD_clinicaldata.csv", "ID1,LeftRight,classification,abnormality", *rows)
    for kind, sides in (("mass", ["L", "R"]), ("calcification", ["L"])):
        records = read_domain("cmmd", tmp_path, where={"lesion_type": kind}).records
        assert [record.side for record in records] == sides
