import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    """Real public mammograms and label tables, which are not part of the project."""
    folder = os.environ.get("MAMMOSTYLE_SAMPLES")
    if not folder:
        pytest.skip("set MAMMOSTYLE_SAMPLES to a folder of real mammograms")
    return Path(folder).resolve()
