import pytest
from tiny import dicom, notes, picture, reasons, table

from mammostyle.datasets.domains import read_domain
from mammostyle.errors import UserError

STUDY = "48575a27b7c992427041a82fa750d3fa"
COLUMNS = "study_id,image_id,laterality,view_position,height,width,breast_birads,breast_density"


def annotations(root, size, *corners):
    row = f"{STUDY},ab,R,MLO,{size},BI-RADS 4,DENSITY C"
    missing = f"{STUDY},cd,L,MLO,{size},BI-RADS 1,DENSITY C"
    table(root / "breast-level_annotations.csv", f"{COLUMNS},split", f"{row},test", missing)
    table(
        root / "finding_annotations.csv",
        f"{COLUMNS},finding_categories,xmin,ymin,xmax,ymax",
        *[f"{row},\"['Suspicious Calcification', 'Mass']\",{box}" for box in corners],
        f"{missing},['No Finding'],,,,",
    )


def original(root):
    tags = {"SOPClassUID": None, "ImagerPixelSpacing": [0.085] * 2, "ImageLaterality": "R"}
    return dicom(root / "images" / STUDY / "ab.dicom", (100, 60), StudyInstanceUID=STUDY, **tags)


def test_a_wget_mirror_gives_labels_and_boxes_clipped_to_the_image(tmp_path):
    release = tmp_path / "physionet.org/files/vindr-mammo/1.0.0"
    original(release).with_name("index.html").write_text("<html></html>")
    annotations(release, "100,60", "10.5,20,30,50", "-2,90,10,104", "70,0,80,10")

    domain = read_domain("vdm", tmp_path)

    (record,) = domain.records
    assert (record.person, record.side, record.view) == (STUDY, "R", "MLO")
    assert (record.label, record.density, record.spacing_mm) == ("BI-RADS 4", "C", 0.085)
    assert record.boxes == ((10.5, 20, 19.5, 30), (0, 90, 10, 10))
    assert record.extra["split"] == "test"
    assert [skip.file.rpartition("/")[2] for skip in domain.skipped] == ["index.html"]
    assert "1 found and 1 missing" in notes(domain)
    assert "outside their image: 1 " in notes(domain)
    assert record.lost_lesion == "lesion box lies outside its image"


def test_without_tables_the_exam_is_the_person(tmp_path):
    original(tmp_path)
    picture(tmp_path / "figure.png")
    picture(tmp_path / "images_png" / STUDY / "ab.png")

    domain = read_domain("vdm", tmp_path)

    assert [(r.person, r.side, r.label) for r in domain.records] == [(STUDY, "R", None)]
    assert "not in a VinDr-Mammo study folder" in reasons(domain)["figure.png"]
    assert "copy of a DICOM" in reasons(domain)[f"images_png/{STUDY}/ab.png"]
    assert "breast-level_annotations.csv" in notes(domain)


def test_kaggles_resized_png_keeps_its_labels_but_not_boxes_or_spacing(tmp_path):
    picture(tmp_path / "images_png" / STUDY / "ab.png", (1520, 912))
    annotations(tmp_path, "3518,2800", "10,20,30,50")
    heading = "SOP Instance UID,SOP Instance UID,Manufacturer,Manufacturer's Model Name"
    table(tmp_path / "metadata.csv", heading, "ab,ab,SIEMENS,Mammomat")

    domain = read_domain("vdm", tmp_path)

    (record,) = domain.records
    assert (record.label, record.boxes, record.spacing_mm) == ("BI-RADS 4", (), None)
    assert record.scanner == "SIEMENS Mammomat"
    assert "boxes and spacing are dropped: 1 " in notes(domain)


def categorised(root):
    original(root)
    annotations(root, "100,60")
    rows = [
        "\"['Suspicious Calcification', 'Mass']\",1,1,9,9",
        "['Suspicious Lymph Node'],2,2,9,9",
        "\"['Skin Thickening', 'Mass']\",3,3,9,9",
        "['Focal Asymmetry'],4,4,9,9",
    ]
    heading = "study_id,image_id,height,width,finding_categories,xmin,ymin,xmax,ymax"
    table(root / "finding_annotations.csv", heading, *[f"{STUDY},ab,100,60,{row}" for row in rows])


@pytest.mark.parametrize(
    ("chosen", "corners"),
    [
        (None, [1, 3]),
        ("Suspicious Calcification", [1]),
        (["lymph node", "focal asymmetry"], [2, 4]),
    ],
)
def test_only_masses_and_calcifications_are_lesions_unless_chosen(tmp_path, chosen, corners):
    categorised(tmp_path)
    (record,) = read_domain("vdm", tmp_path, where=chosen and {"lesion_type": chosen}).records
    assert len(record.boxes) == 4
    assert [box[0] for box in record.only_lesions().boxes] == corners


@pytest.mark.parametrize("corners", [",20,30,50", "10,20,30,", ",,,"])
def test_a_finding_without_all_its_corners_is_refused(tmp_path, corners):
    original(tmp_path)
    annotations(tmp_path, "100,60", corners)
    with pytest.raises(UserError, match=r"row 2: .*all four corners"):
        read_domain("vdm", tmp_path)


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("breast-level_annotations", "100,60,BI-RADS 1,DENSITY C,test", "Row 2 differs"),
        ("finding_annotations", "50,30,BI-RADS 4,DENSITY C,['Mass'],1,1,2,2", "height is '50'"),
    ],
)
def test_rows_that_disagree_on_an_image_are_refused(tmp_path, name, cells, message):
    original(tmp_path)
    annotations(tmp_path, "100,60")
    with (tmp_path / f"{name}.csv").open("a") as file:
        file.write(f"{STUDY},ab,R,MLO,{cells}\n")
    with pytest.raises(UserError, match=message):
        read_domain("vdm", tmp_path)


def test_a_maker_is_named_once(tmp_path):
    tags = {"Manufacturer": "Planmed", "ManufacturerModelName": "Planmed Nuance"}
    dicom(tmp_path / "images" / STUDY / "ab.dicom", **tags)
    (record,) = read_domain("vdm", tmp_path, where={"scanner": "Planmed Nuance"}).records
    assert record.scanner == "Planmed Nuance"
