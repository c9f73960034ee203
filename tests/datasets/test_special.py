import pytest
from tiny import dicom, notes, picture, reasons, table

from mammostyle.checkpoints.migration import upgraded
from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.reading import DomainSettings, Reading
from mammostyle.errors import UserError
from tests.imaging.files import SPECIAL


@pytest.fixture
def root(tmp_path):
    for kind, tags in {"standard": {}, **SPECIAL}.items():
        dicom(tmp_path / kind, PatientID=kind, **tags)
    return tmp_path


def kinds(root, **options):
    return {record.acquisition for record in read_domain("folder", root, **options).records}


def test_special_images_are_left_out_with_the_way_back(root):
    domain = read_domain("folder", root, key="target")
    assert [record.file for record in domain.records] == ["standard"]
    assert reasons(domain).keys() == SPECIAL.keys()
    for kind, reason in reasons(domain).items():
        assert "target.special_images=true" in reason
        assert f"target.where.acquisition={kind}" in reason
        assert kinds(root, where={"acquisition": kind}) == {kind}
    assert kinds(root, where={"Acquisition": ["standard", "spot"]}) == {"standard", "spot"}
    assert kinds(root, reading=Reading(special_images=True)) == {"standard", *SPECIAL}


def test_one_kind_alone_is_used_and_a_mixture_without_a_standard_view_is_refused(root):
    domain = read_domain("folder", root, where={"person": "implant"})
    assert "Special images in use (implant)" in notes(domain)
    with pytest.raises(UserError, match=r"(?s)no standard view.*special_images=true"):
        read_domain("folder", root, where={"person": ["implant", "spot"]})


def test_a_table_outranks_the_header(root):
    picture(root / "a.png")
    table(
        root / "labels.csv",
        "file,acquisition",
        "a.png,Spot",
        "implant,standard",
        "spot,",
        "standard,",
    )
    assert [record.file for record in read_domain("folder", root).records] == [
        "implant",
        "standard",
    ]
    assert len(read_domain("folder", root, where={"acquisition": "spot"}).records) == 2


def test_a_column_of_that_name_may_mean_something_else(root):
    table(root / "labels.csv", "file,acquisition", "standard,2019", "spot,2019", "implant,2020")
    assert kinds(root, where={"acquisition": 2019}) == {"standard"}


def test_a_run_of_the_first_format_keeps_its_special_images(root):
    keys = DomainSettings(**upgraded({"source": {"root": root}})["source"])
    assert kinds(root, reading=keys) == {"standard", *SPECIAL}
