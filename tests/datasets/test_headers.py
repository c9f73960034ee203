"""The header index gives what reading every file afresh would give."""

import os
import time
from unittest import mock

import pytest
from tiny import dicom, picture

from mammostyle.datasets import headers
from mammostyle.datasets.domains import read_domain
from mammostyle.imaging.header import UnusableImage


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "SETTLED_NS", 0)
    dicom(tmp_path / "in/a.dcm", PatientID="one", ImagerPixelSpacing=[0.07, 0.07])
    dicom(tmp_path / "in/b.dcm", PatientID="two")
    picture(tmp_path / "in/Zürich/c.png")
    (tmp_path / "in/notes.txt").write_text("no image")
    return tmp_path / "in"


def opened(root):
    """Index `root` through the cache, and name the files that had to be opened."""
    with mock.patch.object(headers, "read_header", wraps=headers.read_header) as reader:
        domain = read_domain("folder", root, cache=root.parent / "cache")
    assert domain == read_domain("folder", root)
    return {call.args[0].name for call in reader.call_args_list}


ALL = {"a.dcm", "b.dcm", "c.png", "notes.txt"}


def test_only_new_files_are_opened(root):
    assert opened(root) == ALL
    assert opened(root) == set()
    (root / "b.dcm").unlink()
    dicom(root / "d.dcm")
    assert opened(root) == {"d.dcm"}
    assert opened(root) == set()


def test_an_edit_that_keeps_size_and_modification_time_is_seen(root):
    opened(root)
    path, before = root / "a.dcm", (root / "a.dcm").stat()
    path.write_bytes(path.read_bytes().replace(b"one", b"six"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # Users are spared this by SETTLED_NS.
        time.sleep(0.01)
        path.chmod(before.st_mode)
    assert opened(root) == {"a.dcm"}


def test_a_link_turned_to_another_file_is_seen(root):
    twins = [dicom(root.parent / name, like=0, PatientID=name) for name in ("x", "y")]
    for twin in twins:
        (root / "link").unlink(missing_ok=True)
        (root / "link").symlink_to(twin)
        assert "link" in opened(root)


def test_a_file_just_written_is_not_trusted_to_its_stamp(root, monkeypatch):
    monkeypatch.setattr(headers, "SETTLED_NS", 3600 * 10**9)
    assert opened(root) == opened(root) == ALL


def test_a_failure_to_read_is_not_remembered(root):
    failure = UnusableImage("a", "unreadable: input/output error")
    with mock.patch.object(headers, "read_header", side_effect=failure):
        headers.read_headers(root.resolve(), ["a.dcm"], root.parent / "cache")
    assert opened(root) == ALL


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("_source_hash", lambda: "edited"),
        ("pydicom.__version__", "9"),
        ("why_undecodable", lambda syntax: "no decoder"),
    ],
)
def test_another_reader_starts_afresh(root, monkeypatch, name, value):
    opened(root)
    monkeypatch.setattr(f"{headers.__name__}.{name}", value)
    assert opened(root) == ALL


@pytest.mark.parametrize(
    "content", [b"", b'[["a.dcm", [1', b"\xff\xfe\xfd", b"7", b'[["a", 1, 2]]']
)
def test_a_damaged_index_is_rebuilt(root, content):
    opened(root)
    (index,) = (root.parent / "cache").iterdir()
    index.write_bytes(content)
    assert opened(root) == ALL
    assert opened(root) == set()


def test_a_cache_that_cannot_be_written_only_warns(root, caplog):
    (root.parent / "cache").write_text("a file in the way")
    assert opened(root) == ALL
    assert "cannot write" in caplog.text
