import gzip
import json
import shutil

import pytest
from pinned import STORED


@pytest.fixture
def root(tmp_path):
    """A copy of all that the release wrote."""
    copy = shutil.copytree(STORED, tmp_path / "pinned")
    for packed in list(copy.rglob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return copy


@pytest.fixture(scope="session")
def expected():
    return json.loads((STORED / "expected.json").read_text())
