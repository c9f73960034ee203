import re

import pandas as pd
import pytest
from tiny import SECONDARY_CAPTURE, dicom, notes, picture, reasons, table

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.reading import Reading
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.errors import UserError

CLEAN = """file,person,side,view,label,density,spacing,mask,boxes,site name
in/Zürich.png,007,L,CC,benign,2,0.07,masks/a.png,"[[1, 2.5, 3, 4]]",north
in/b.png,010,R,MLO,BI-RADS 4,C,,,,south
"""
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and blank rows": "Our cases,,\n\n" + CLEAN.replace("north\n", "north\n,,,\n\n"),
    "backslashes": CLEAN.replace("in/", ".\\in\\").replace("masks/", "masks\\"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "typed by hand": """File, Person, Side, View, Label, Density, Spacing, Mask, Boxes, Site Name
IN/zürich.PNG, 007 , Left, ｃｃ, Benign., 2.0, .07, masks/a.png, "[1, 2.5, 3, 4]", north
in/b.png, 010, right, mlo, birads 4, Density c, N/A, NA, , south
""",
    "semicolons": """file;person;side;view;label;density;spacing;mask;boxes;site name;
in/Zürich.png;007;L;CC;benign;2;0,07;masks/a.png;[[1, 2.5, 3, 4]];north;
in/b.png;010;R;MLO;BI-RADS 4;C;;;;south;
""",
}


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "Site [A] (2021)"
    for file in ("in/Zürich.png", "in/b.png", "masks/a.png"):
        picture(root / file)
    return root


@pytest.mark.parametrize("form", SAVED)
def test_labels_read_alike_however_they_were_saved(root, form):
    (root / "Labels.csv").write_bytes(SAVED[form].encode())

    domain = read_domain("folder", root)

    assert [
        (r.file, r.person, r.side, r.view, r.label, r.density, r.spacing_mm, r.boxes)
        for r in domain.records
    ] == [
        ("in/Zürich.png", "007", "L", "CC", "benign", "2", 0.07, ((1, 2.5, 3, 4),)),
        ("in/b.png", "010", "R", "MLO", "BI-RADS 4", "C", None, ()),
    ]
    assert [r.masks for r in domain.records] == [(root / "masks/a.png",), ()]
    assert [r.extra for r in domain.records] == [{"site_name": "north"}, {"site_name": "south"}]
    assert (reasons(domain), domain.notes) == ({"masks/a.png": "lesion mask"}, ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (b"", "heading row with the columns: file"),
        (b"image,person\nin/b.png,1", "first row is 'image, person'"),
        (b"file,person\n", "lists no image"),
        (b"file\nb.png", "0 found and 1 missing, such as 'b.png'"),
        (b"file\n../b.png", "paths below"),
        (b"file,person\n,1", "row 2: file is ''"),
        (b"file,person\nin/b.png,1\nin/b.png,2", "row 3: .* Row 2 differs"),
        (b"file,side,Side\nin/b.png,L,R", "two columns named 'side'"),
        (b"file,side\n\nin/b.png,both", "row 3: side is 'both'. Write L or R"),
        (b"file,spacing\nin/b.png,70", "millimetres per pixel"),
        (b"file,spacing\nin/b.png,0.07 mm", "without a unit"),
        (b"file,spacing\nin/b.png,0,07", "3 cells under 2 headings"),
        (b"file,person\nin/b.png,1.23457E+11", "rounded this id"),
        (b"file,person\nin/b.png,#REF!", "lost or rounded this id"),
        (b"file;spacing\nin/b.png;1,020", "may part thousands"),
        (b'file,boxes\nin/b.png,"[[1, 2, 3]]"', "x, y, width and height"),
        (b'file,boxes\nin/b.png,"[[1, 2, NaN, 4]]"', "x, y, width and height"),
        (b'file,person\nin/b.png,"1\nin/c.png,2', "quotation marks"),
        (b"file,phantom\nin/b.png,maybe", "true or false"),
    ],
)
def test_a_faulty_table_names_its_fault(root, content, message):
    (root / "labels.csv").write_bytes(content)
    with pytest.raises(UserError, match=rf"(?s)(?=.*labels\.csv).*{message}"):
        read_domain("folder", root)


def test_whatever_the_table_names_in_vain_is_reported(root):
    picture(root / "masks/wide.png", (10, 10))
    table(
        root / "labels.csv",
        "file;person;mask;boxes;phantom",
        'in/b.png;1;["masks/a.png", "masks/wide.png", "masks/gone.png"];[[50, 0, 2, 2]];True',
        "in/gone.png;2",
    )

    domain = read_domain("folder", root)

    (record,) = domain.records
    assert (record.masks, record.boxes, record.phantom) == ((root / "masks/a.png",), (), True)
    assert reasons(domain)["in/gone.png"] == "listed in labels.csv but not found"
    assert reasons(domain)["in/Zürich.png"] == "not listed in labels.csv"
    for phrase in ("1 found; missing: 1", "1 (masks/gone.png)", "1 (masks/wide.png)", "Boxes"):
        assert phrase in notes(domain)


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("in/labels.csv", "as the root"),
        ("labels (1).csv", "Rename it"),
        ("train_labels.csv", "Rename it"),
        ("cases.csv", "Rename it"),
        ("labels.xls", "CSV UTF-8"),
        ("labels.csv.txt", "CSV UTF-8"),
    ],
)
def test_a_table_that_would_be_passed_over_is_refused(root, name, fix):
    table(root / name, CLEAN)
    with pytest.raises(UserError, match=rf"{re.escape(name)} looks like .*{fix}"):
        read_domain("folder", root)


def test_a_table_of_something_else_is_no_obstacle(root):
    table(root / "metadata.csv", "Series UID,Subject ID,File Location", "1.2,D1,./in")
    assert len(read_domain("folder", root).records) == 3


def test_a_workbook_is_read_as_its_csv_is(root):
    table(root / "labels.csv", CLEAN)
    expected = read_domain("folder", root).records
    pd.read_csv(root / "labels.csv", dtype=str).to_excel(root / "labels.xlsx", index=False)
    assert read_domain("folder", root).records == expected
    table(root / "labels.csv", "file", "in/b.png")
    with pytest.raises(UserError, match=r"labels\.xlsx has the column boxes"):
        read_domain("folder", root)
    (root / "labels.csv").unlink()
    assert read_domain("folder", root).records == expected


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        ("masks/gone.png;", "mask missing"),
        ("masks/wide.png;", "proportions"),
        ("masks/a.png;[[50, 0, 2, 2]]", "box lies outside"),
    ],
)
def test_an_image_that_lost_a_lesion_can_be_skipped_with_the_cause(root, marks, cause):
    picture(root / "masks/wide.png", (10, 10))
    table(root / "labels.csv", "file;mask;boxes", f"in/b.png;{marks}", "in/Zürich.png;;")
    domain = read_domain("folder", root).without_lost_lesions()
    assert [record.file for record in domain.records] == ["in/Zürich.png"]
    assert cause in reasons(domain)["in/b.png"]


def test_a_spacing_is_given_only_to_images_that_state_none(root):
    table(root / "labels.csv", CLEAN)
    records = read_domain("folder", root, reading=Reading(spacing_mm=0.1)).records
    assert [record.spacing_mm for record in records] == [0.07, 0.1]


def test_a_hospital_export_is_sorted_by_its_headers(tmp_path):
    dicom(tmp_path / "IM1", PatientID="A", ImageLaterality="R", ViewPosition="CC")
    dicom(tmp_path / "IM2", StudyInstanceUID="1.2", ImageType=["DERIVED", "PRIMARY"])
    dicom(tmp_path / "raw", PresentationIntentType="FOR PROCESSING")
    dicom(tmp_path / "ultrasound", Modality="US")
    dicom(tmp_path / "capture", SOPClassUID=SECONDARY_CAPTURE)
    dicom(tmp_path / "volume", (3, 10, 6), SOPClassUID=SECONDARY_CAPTURE)

    domain = read_domain("folder", tmp_path)

    assert [(r.person, r.side, r.view, r.acquisition) for r in domain.records] == [
        ("A", "R", "CC", "standard"),
        ("1.2", None, None, "standard"),
    ]
    words = ["Secondary Capture", "FOR PROCESSING", "modality US", "multi-frame"]
    assert all(word in why for word, why in zip(words, reasons(domain).values(), strict=True))

    table(tmp_path / "labels.csv", "file", "capture", "raw", "ultrasound", "volume")
    assert [record.file for record in read_domain("folder", tmp_path).records] == ["capture"]


def test_cbis_in_a_plain_folder_is_split_by_woman_not_by_film(tmp_path):
    for name in ("Mass-Test_P_00016_LEFT_CC", "P_00016_RIGHT_MLO.dcm", "P_00016_LEFT_CC_1.dcm"):
        dicom(tmp_path / name, SOPClassUID=SECONDARY_CAPTURE, PatientID=name)
    records = read_domain("folder", tmp_path).records
    assert [(r.person, r.side) for r in records] == [("P_00016", "L"), ("P_00016", "R")]
    assert [(r.held_out, bool(r.lost_lesion)) for r in records] == [("test", True), ("test", False)]


@pytest.mark.parametrize(
    ("name", "images", "people", "masks"),
    [("cbis", 16, 14, 7), ("kau", 18, 15, 0), ("cbis_dicom", 1, 1, 0)],
)
def test_real_folders(samples, name, images, people, masks):
    records = read_domain("folder", samples / name).records
    assert len(records) == images
    assert len({record.person for record in records} - {None}) == people
    assert sum(len(record.masks) for record in records) == masks


def test_the_settings_of_a_translation_are_passed_over(tmp_path):
    picture(tmp_path / "a.png")
    table(tmp_path / "labels.csv", "file", "a.png")
    (tmp_path / "translation.json").write_text("{}")
    assert read_domain("folder", tmp_path).skipped == ()


def test_a_workbook_that_was_edited_after_its_csv_is_refused(root):
    table(root / "labels.csv", CLEAN)
    edited = pd.read_csv(root / "labels.csv").assign(label="malignant")
    edited.to_excel(root / "labels.xlsx", index=False)
    with pytest.raises(UserError, match=r"label is 'benign'. labels\.xlsx has 'malignant'"):
        read_domain("folder", root)


@pytest.mark.parametrize("name", ["M\udcfcller.png", " a.png", "a\\b.png", "a\rb.png"])
def test_an_odd_name_is_found_as_a_table_spells_it(tmp_path, name):
    picture(tmp_path / name, like="a")
    write_csv(tmp_path / "labels.csv", [{"file": name}], ["file"])
    assert [record.file for record in read_domain("folder", tmp_path).records] == [name]
