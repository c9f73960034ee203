import errno
import io
import os

import pytest
from tiny import dicom, notes, picture, reasons, table

from mammostyle.datasets import headers
from mammostyle.datasets.domains import people_per_scanner, read_domain
from mammostyle.errors import UserError
from mammostyle.registry import DATASETS


@pytest.mark.parametrize("layout", DATASETS)
@pytest.mark.parametrize("name", ["absent", "."])
def test_no_data_says_where_it_belongs_and_how_to_do_without(tmp_path, layout, name):
    with pytest.raises(UserError) as caught:
        read_domain(layout, tmp_path / name, key="target")
    for phrase in (str(tmp_path / name), "target.root", "experiment=demo"):
        assert phrase in str(caught.value)
    assert ("https://" in str(caught.value)) == (layout != "folder")


def test_a_folder_of_unusable_files_says_why(tmp_path):
    dicom(tmp_path / "a", Modality="CT")
    with pytest.raises(UserError, match="modality CT"):
        read_domain("folder", tmp_path)


@pytest.mark.parametrize("many", [1, 500], ids=["parallel", "serial"])
def test_every_file_is_used_or_skipped(tmp_path, monkeypatch, many):
    monkeypatch.setattr(headers, "_MANY_FILES", many)
    root = tmp_path / "root"
    whole = dicom(root / "good.dcm").read_bytes()
    (root / "cut.dcm").write_bytes(whole[:-20])
    (root / "notes.txt").write_text("hello")
    (root / ".DS_Store").write_text("hidden")
    (root / "linked").symlink_to(picture(tmp_path / "elsewhere/a.png").parent)
    (root / "linked/back").symlink_to(root)
    (root / "broken").symlink_to(tmp_path / "nothing")
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.chdir(tmp_path)

    domain = read_domain("folder", root.relative_to(tmp_path))

    assert [record.path for record in domain.records] == [root / "good.dcm", root / "linked/a.png"]
    assert list(reasons(domain)) == ["broken", "cut.dcm", "linked/back", "notes.txt"]
    assert "split by image" in notes(domain)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.fixture
def clinic(tmp_path):
    for name, like in zip("abcd", "abca", strict=True):
        picture(tmp_path / f"{name}.png", like=like)
    rows = ["a.png,1,GE,2020", "b.png,1,GE,2021", "c.png,2,GE,2021", "d.png,3,Hologic,"]
    table(tmp_path / "labels.csv", "file,person,scanner,Exam Year", *rows)
    return tmp_path


def test_mixtures_and_duplicates_are_noted(clinic):
    domain = read_domain("folder", clinic)
    assert people_per_scanner(domain.records) == {"GE": 2, "Hologic": 1}
    assert "GE: 2, Hologic: 1" in notes(domain)
    assert "a.png = d.png" in notes(domain)
    assert read_domain("folder", clinic, where={"scanner": "GE"}).notes == ()


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"scanner": "hologic"}, "d"),
        ({"exam_year": 2021}, "bc"),
        ({"Exam Year": None}, "d"),
        ({"person": [1, "3"], "scanner": "GE"}, "ab"),
    ],
)
def test_where_keeps_matches_and_lists_the_rest(clinic, where, kept):
    domain = read_domain("folder", clinic, where=where)
    assert "".join(record.file[0] for record in domain.records) == kept
    assert ["source.where" in skip.reason for skip in domain.skipped] == [True] * (4 - len(kept))


def test_a_slip_in_where_is_answered_with_what_exists(clinic):
    with pytest.raises(UserError, match=r"target\.where .*'year'.*exam_year"):
        read_domain("folder", clinic, where={"year": 2020}, key="target")
    with pytest.raises(UserError, match=r"'GE' \(3\), 'Hologic' \(1\)"):
        read_domain("folder", clinic, where={"scanner": "Fuji"})
    partly = read_domain("folder", clinic, where={"scanner": ["GE", "Fuji"]})
    assert "no image has 'Fuji'" in notes(partly)


@pytest.mark.parametrize(
    ("module", "call", "name"),
    [(os, "stat", "a.png"), (os, "scandir", "more"), (io, "open", "people.csv")],
)
def test_a_failing_filesystem_never_passes_for_a_missing_file(
    tmp_path, monkeypatch, module, call, name
):
    picture(tmp_path / "a.png")
    picture(tmp_path / "more/b.png")
    table(tmp_path / "people.csv", "file,age", "a.png,50")
    sound = getattr(module, call)

    def failing(path, *arguments, **keywords):
        if str(path).endswith(name):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), str(path))
        return sound(path, *arguments, **keywords)

    monkeypatch.setattr(module, call, failing)
    with pytest.raises(OSError, match=name):
        read_domain("folder", tmp_path)
