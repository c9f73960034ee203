import csv
import shutil
from collections import Counter, defaultdict

import pytest
from tiny import SECONDARY_CAPTURE, dicom, notes, picture, reasons, table

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.splits import split_domains
from mammostyle.errors import UserError
from mammostyle.imaging.header import same_proportions

FILM = "Mass-Test_P_00016_LEFT_CC"
TABLE = "mass_case_description_test_set.csv"
HEADING = "breast_density,pathology,image file path,cropped image file path,ROI mask file path"


def row(subject=FILM, series="1.1", pathology="BENIGN", lesion=1, density=4):
    part = f"{subject}_{lesion}/9.9/{series}.{lesion}"
    film = f"{subject}/9.9/{series}/000000.dcm"
    return f'{density},{pathology},{film},{part}/000000.dcm,"{part}/000001.dcm\n"'


def capture(path, series, shape=(100, 60), bits=16, **tags):
    return dicom(path, shape, bits, SOPClassUID=SECONDARY_CAPTURE, SeriesInstanceUID=series, **tags)


def test_without_tables_the_folder_name_describes_the_one_full_image(tmp_path):
    capture(tmp_path / FILM / "07-20-2016-DDSM-NA-1/1.000000-NA-2/1-1.dcm", "1.1")
    mask = capture(tmp_path / f"{FILM}_1/a/b/1-1.dcm", "1.2", bits=8)
    capture(tmp_path / f"{FILM}_1/a/b/1-2.dcm", "1.2", shape=(50, 30))

    domain = read_domain("cbis", tmp_path)

    (record,) = domain.records
    assert (record.person, record.side, record.view, record.label) == ("P_00016", "L", "CC", None)
    assert record.extra["split"] == "test"
    assert record.masks == (mask,)
    assert list(reasons(domain).values()) == ["lesion mask", "lesion crop"]
    assert "Labels need the four case description CSVs" in notes(domain)


def test_rows_join_on_the_series_and_any_malignant_lesion_decides(tmp_path):
    capture(tmp_path / "renamed/a.dcm", "1.1", PatientID="P_00016_LEFT_CC.dcm")
    mask = capture(tmp_path / "renamed/b.dcm", "1.1.2", bits=8)
    benign = row(pathology="BENIGN_WITHOUT_CALLBACK", density=0)
    table(tmp_path / "tables" / TABLE, HEADING, benign, row(pathology="MALIGNANT", lesion=2))

    (record,) = read_domain("cbis", tmp_path).records

    assert (record.label, record.density, record.masks) == ("malignant", "4", (mask,))


def test_a_film_in_both_subsets_keeps_each_subsets_masks(tmp_path):
    calc = "Calc-Training_P_00016_LEFT_CC"
    masks = []
    for subject in (calc, FILM):
        capture(tmp_path / subject / "1-1.dcm", "1.1")
        masks.append((capture(tmp_path / f"{subject}_1/1-1.dcm", "1.2", bits=8),))
    assert [record.masks for record in read_domain("cbis", tmp_path).records] == masks


@pytest.mark.parametrize("with_info", [False, True])
def test_kaggle_jpegs_join_on_the_series_folder(tmp_path, with_info):
    picture(tmp_path / "jpeg/1.1/1-211.jpg", (100, 60))
    picture(tmp_path / "jpeg/1.1.1/1-001.jpg", (20, 12))
    mask = picture(tmp_path / "jpeg/1.1.1/2-001.jpg", (100, 60))
    table(tmp_path / "csv" / TABLE, HEADING, row())
    if with_info:
        table(
            tmp_path / "csv/dicom_info.csv",
            "image_path,BitsAllocated,PatientID,SeriesDescription",
            "CBIS-DDSM/jpeg/1.1/1-211.jpg,16,P_00016_LEFT_CC.dcm,",
            f"CBIS-DDSM/jpeg/1.1.1/1-001.jpg,16,{FILM}_1,cropped images",
            f"CBIS-DDSM/jpeg/1.1.1/2-001.jpg,8,{FILM}_1,ROI mask images",
        )

    domain = read_domain("cbis", tmp_path)

    (record,) = domain.records
    assert (record.person, record.label, record.masks) == ("P_00016", "benign", (mask,))
    assert record.lossy
    assert "lossy" in notes(domain)


def test_a_failed_download_is_counted_and_an_empty_one_refused(tmp_path):
    table(tmp_path / TABLE, HEADING, row(), row("Mass-Test_P_00017_LEFT_CC", "1.7"))
    film = capture(tmp_path / FILM / "1-1.dcm", "1.1")
    assert "1 found and 1 missing" in notes(read_domain("cbis", tmp_path))

    film.unlink()
    with pytest.raises(UserError, match="0 found and 2 missing"):
        read_domain("cbis", tmp_path)

    capture(tmp_path / "Mass-Test_P_00099_LEFT_CC/1-1.dcm", "1.9")
    with pytest.raises(UserError, match="0 found and 2 missing"):
        read_domain("cbis", tmp_path)


def test_a_mask_is_kept_only_if_its_proportions_agree(tmp_path):
    capture(tmp_path / FILM / "1-1.dcm", "1.1", (100, 60))
    scaled = capture(tmp_path / f"{FILM}_1/1-1.dcm", "1.2", (87, 52), bits=8)
    capture(tmp_path / f"{FILM}_2/1-1.dcm", "1.3", (101, 58), bits=8)

    domain = read_domain("cbis", tmp_path)

    assert domain.records[0].masks == (scaled,)
    assert "dropped" in reasons(domain)[f"{FILM}_2/1-1.dcm"]
    assert f"proportions: 1 ({FILM}_2/1-1.dcm)" in notes(domain)
    assert "proportions" in domain.records[0].lost_lesion


def test_a_film_has_lost_its_lesion_if_others_have_their_masks(tmp_path):
    capture(tmp_path / FILM / "1-1.dcm", "1.1", (100, 60))
    capture(tmp_path / "Mass-Test_P_00017_LEFT_CC/1-1.dcm", "1.2", (100, 60))
    assert [r.lost_lesion for r in read_domain("cbis", tmp_path).records] == [None, None]
    capture(tmp_path / f"{FILM}_1/1-1.dcm", "1.3", (100, 60), bits=8)
    lost = [record.lost_lesion for record in read_domain("cbis", tmp_path).records]
    assert lost == [None, "lesion mask missing or unreadable"]


def test_the_real_tables_give_the_published_counts_and_nobody_crosses_a_split(samples, tmp_path):
    tables = shutil.copytree(samples / "tables/cbis_ddsm", tmp_path / "csv")
    with (tables / "metadata.csv").open(encoding="utf-8") as manifest:
        for series in csv.DictReader(manifest):
            if series["Series Description"] == "full mammogram images":
                picture(tmp_path / "jpeg" / series["Series UID"] / "1-1.png")

    domain = read_domain("cbis", tmp_path)

    records = domain.records
    assert (len(records), domain.skipped) == (3103, ())
    assert "3,103 found and 0 missing" in notes(domain)
    assert {record.label for record in records} == {"benign", "malignant"}
    assert {record.density for record in records} == {"1", "2", "3", "4", None}
    for column, in_both in (("abnormality_type", 79), ("split", 31)):
        values = defaultdict(set)
        for record in records:
            values[record.person].add(record.extra[column])
        assert Counter(map(len, values.values())) == {1: 1566 - in_both, 2: in_both}
    films = Counter((record.person, record.side, record.view) for record in records)
    assert Counter(films.values())[2] == 71
    mixed = [r for r in records if all(p in r.extra["pathology"] for p in ("BENIGN", "MALIGNANT"))]
    assert [record.label for record in mixed] == ["malignant"] * 17

    (parts,) = split_domains([records], seed=0)
    people = [{record.person for record in part} for part in parts.values()]
    assert [len(part) for part in people] == [1034, 183, 349]
    assert len(set.union(*people)) == 1566


@pytest.mark.parametrize("copy", [" - Copy.csv", " (1).csv", "_old.csv"])
def test_a_copy_does_not_outrank_the_table(tmp_path, copy):
    capture(tmp_path / FILM / "1-1.dcm", "1.1")
    table(tmp_path / TABLE.replace(".csv", copy), HEADING, row())
    assert read_domain("cbis", tmp_path).records[0].label == "benign"
    table(tmp_path / "csv" / TABLE, HEADING, row(pathology="MALIGNANT"))
    assert read_domain("cbis", tmp_path).records[0].label == "malignant"


def test_two_tables_of_one_name_must_agree(tmp_path):
    capture(tmp_path / FILM / "1-1.dcm", "1.1")
    table(tmp_path / "backup" / TABLE, HEADING, row())
    table(tmp_path / "csv" / TABLE, HEADING, row())
    assert read_domain("cbis", tmp_path).records[0].label == "benign"
    table(tmp_path / "csv" / TABLE, HEADING, row(pathology="MALIGNANT"))
    with pytest.raises(UserError, match=r"backup.* and .*csv.* differ"):
        read_domain("cbis", tmp_path)


def test_a_repeated_row_is_no_second_lesion(tmp_path):
    capture(tmp_path / FILM / "1-1.dcm", "1.1")
    mask = capture(tmp_path / f"{FILM}_1/1-1.dcm", "1.2", bits=8)
    table(tmp_path / TABLE, HEADING, row(), row())
    (record,) = read_domain("cbis", tmp_path, where={"lesion_type": "mass"}).records
    assert (record.lost_lesion, record.only_lesions().masks) == (None, (mask,))


@pytest.mark.parametrize(
    ("mask", "image", "rescaled"),
    [
        ((4688, 3088), (4624, 3056), False),  # Calc-Test_P_00353_LEFT_CC_2
        ((4624, 3080), (4640, 3072), False),  # Calc-Test_P_00353_LEFT_MLO_2
        ((4386, 1789), (5041, 2056), True),  # Mass-Test_P_00145_LEFT_CC_1
        ((4373, 2155), (5026, 2476), True),  # Mass-Test_P_00145_LEFT_MLO_1
        ((4686, 3186), (5386, 3661), True),  # Mass-Test_P_00381_LEFT_MLO_1
        ((512, 208), (5041, 2056), True),
    ],
)
def test_a_mask_is_a_rescaled_copy_only_if_one_scale_gives_both_sides(mask, image, rescaled):
    assert same_proportions(mask, image) == same_proportions(image, mask) == rescaled
