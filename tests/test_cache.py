import os
import shutil

import pytest
from filelock import FileLock

from mammostyle.cache import provide_entry


@pytest.fixture
def provide(tmp_path):
    def build(draft):
        (draft / "pixels").write_bytes(b"0123456789")
        builds.append(draft)
        return {"build": len(builds)}

    builds = []
    return lambda name="entry": provide_entry(tmp_path / name, build)["build"]


def flip(file):
    status, data = file.stat(), bytearray(file.read_bytes())
    data[-3] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", ["pixels", ".seal"])
@pytest.mark.parametrize("damage", [flip, os.unlink, lambda file: os.truncate(file, 0)])
def test_a_damaged_entry_is_built_again(provide, tmp_path, name, damage):
    assert provide() == provide() == 1
    damage(tmp_path / "entry" / name)
    assert provide() == provide() == 2
    assert (tmp_path / "entry/pixels").read_bytes() == b"0123456789"


def test_a_copied_entry_is_still_sound(provide, tmp_path):
    provide()
    shutil.copytree(tmp_path / "entry", tmp_path / "copy")
    assert provide("copy") == 1


def test_the_drafts_of_killed_jobs_go_and_a_running_jobs_stays(provide, tmp_path):
    for name in ("entry", "killed", "running"):
        (tmp_path / f".draft-{name}").mkdir()
    with FileLock(tmp_path / "running.lock"):
        provide()
    assert [each.name for each in tmp_path.glob(".draft-*")] == [".draft-running"]
