import csv
import shutil

import pytest
from tiny import picture, table

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.splits import HashedSplit
from mammostyle.inference.dataset import Recipe
from mammostyle.inference.journal import Written
from mammostyle.inference.naming import Names, open_pseudonyms
from mammostyle.inference.table import write_labels

OURS = "source_file,source_scanner,translator,strength,variant,clipped"


def folder(root, heading, *rows):
    for row in rows:
        picture(root / row.partition(",")[0])
    table(root / "labels.csv", heading, *rows)
    return read_domain("folder", root).records


def translate(records, root, split=None, names=None):
    """The rows written for two variants of each image, and the records that they are read as."""
    written = {
        record: [Written(f"{v}{record.file}", [], [], None, v, [], 0) for v in (1, 2)]
        for record in records
    }
    for files in written.values():
        for each in files:
            picture(root / each.file)
    recipe = Recipe(names or Names(), model="m")
    write_labels(root / "labels.csv", written, recipe, split)
    with (root / "labels.csv").open() as file:
        return list(csv.DictReader(file)), read_domain("folder", root).records


def test_the_users_columns_keep_their_names_through_two_translations(tmp_path):
    records = folder(tmp_path / "a", "file,patient_id,split,variant", "a.png,1,Hold-out,BRCA1")
    trained = HashedSplit.of({"source": {"train": records}})
    users = {"patient_id": "1", "split": "Hold-out", "variant": "BRCA1", "translator_variant": "1"}

    (once, _), results = translate(records, tmp_path / "t", trained)
    (twice, *_), _ = translate(results, tmp_path / "u", trained)

    assert once.items() >= {**users, "translator_split": "train"}.items()
    assert twice.items() >= {**users, "translator_split": "train"}.items()
    assert twice["source_translator_split"] == "train"
    assert results[0].held_out == "test"


def test_pseudonyms_keep_the_split_and_drop_the_ids(tmp_path):
    records = folder(tmp_path / "a", "file,patient_id,split", "a.png,007,test")
    (row, _), _ = translate(records, tmp_path / "t", names=Names(b"key"))
    assert (row["split"], row["id_issuer"], "patient_id" in row) == ("test", "", False)


def test_another_sites_patient_1_is_unseen(tmp_path):
    ours, theirs = (folder(tmp_path / name, "file,person", "a.png,1") for name in "ab")
    (row, _), _ = translate(theirs, tmp_path / "t", HashedSplit.of({"source": {"train": ours}}))
    assert row["translator_split"] == "unseen"


def test_two_sites_get_two_pseudonyms_and_a_moved_one_keeps_its_own(tmp_path):
    ours, theirs = (folder(tmp_path / name, "file,person", "a.png,1") for name in "ab")
    moved = read_domain("folder", shutil.copytree(tmp_path / "b", tmp_path / "c")).records
    first, second, third = (
        open_pseudonyms(tmp_path, records).person(records[0]) for records in (ours, theirs, moved)
    )
    assert first != second == third
    assert first == "p" + open_pseudonyms(tmp_path, ours).token("person", "1")[:16]


@pytest.mark.parametrize("key", [None, b"key"])
def test_unknown_patients_stay_unknown_and_their_variants_together(tmp_path, key):
    records = folder(tmp_path / "a", "file", "a.png", "b.png")
    rows, results = translate(records, tmp_path / "t", names=Names(key))
    assert {row["person"] for row in rows} == {""}
    assert not any(record.identified for record in results)
    assert results[0].person == results[2].person != results[1].person


@pytest.mark.parametrize(
    ("heading", "cells", "supplied"),
    [
        ("split", "unseen", None),
        ("split,source_split", "train,test", "test"),
        ("split,source_split,source_translator,source_source_split", "train,test,m,val", "val"),
    ],
)
def test_the_first_format_is_read_and_translated_rightly(tmp_path, heading, cells, supplied):
    row = f"a.png,{'0f' * 16},x.png,,m,1,1,0,{cells}"
    (record,) = folder(tmp_path / "a", f"file,person,{OURS},{heading}", row)
    (again, _), _ = translate([record], tmp_path / "t")
    assert (record.split, record.identified) == (supplied, False)
    assert again.get("split") == supplied
    assert again["source_translator_split"] == cells.partition(",")[0]
