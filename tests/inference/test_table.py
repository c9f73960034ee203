import csv
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import picture, table

from mammostyle.datasets.cells import canonical, plain
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.labels import findings
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import HashedSplit
from mammostyle.datasets.spreadsheet import read_table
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


ODD = ["a", "A", " ", "\t", "\n", "\r", "\\", "'", '"', ",", ";", "=", "-", "[", "]", "%FC"]
ODD += ["\udcfc", "\u00fc", "u\u0308", "\u00a0", "\u2028", "Nan", "007", "1E+5", "\u4e73" * 40]
WORDS = st.lists(st.sampled_from(ODD), min_size=1, max_size=2).map("".join)
KINDS = st.sampled_from(["", "mass", "lymph node", "calcification; mass"])
IMAGES = st.tuples(
    st.lists(WORDS, min_size=1, max_size=2).map("/".join), WORDS, st.lists(KINDS, max_size=3)
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(IMAGES, min_size=1, max_size=5, unique_by=lambda image: image[0]))
def test_whatever_is_written_is_read_back(tmp_path_factory, images):
    root, records, written = tmp_path_factory.mktemp("translated"), [], {}
    for number, (name, person, kinds) in enumerate(images):
        boxes = tuple((float(x), 0.0, 0.5, 0.5) for x in range(len(kinds)))
        found = [each for pair in zip(kinds, boxes, strict=True) for each in findings(*pair)]
        record = Record(root, f"{name}.png", str(number), person if plain(person) else "P")
        records.append(replace(record, boxes=boxes, findings=tuple(found), spacing_mm=number * 3))
    for record, stem in zip(records, Names().stems(records), strict=True):
        file, masks = f"{stem}.png", [] if record.boxes else [f"lesion_masks/{stem}_1.png"]
        written[record] = [Written(file, masks, [*record.boxes], record.spacing_mm, 1, [], 0)]
        for each in (file, *masks):
            picture(root / each)

    write_labels(root / "labels.csv", written, Recipe(Names(), model="m"), None)

    read = {record.file: record for record in read_domain("folder", root).records}
    assert len(read) == len(records)
    assert {row["file"] for row in read_table(root / "labels.csv")} == read.keys()
    for record, (each,) in written.items():
        again = read[each.file]
        assert again.identified
        assert canonical(again.person) == canonical(record.person)
        assert again.masks == tuple(root / mask for mask in each.masks)
        assert (again.boxes, again.findings) == (record.boxes, record.findings)


def test_a_patch_has_the_categories_of_its_own_boxes(tmp_path):
    cells = '"[[1,1,2,2],[3,3,2,2]]","[""mass"",""lymph node""]"'
    (record,) = folder(tmp_path / "a", "file,boxes,lesion_type", f"a.png,{cells}")
    patches = [
        Written("0.png", [], [], None, 1, [0, 0], 0, []),
        Written("1.png", [], [[0, 0, 2, 2]], None, 1, [3, 3], 0, [1]),
    ]
    write_labels(tmp_path / "labels.csv", {record: patches}, Recipe(Names()), None)
    assert [row["lesion_type"] for row in read_table(tmp_path / "labels.csv")] == ["", "lymph node"]
