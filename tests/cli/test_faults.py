import sys

import pytest
from processes import launch

from mammostyle.config.composition import CONF

pytestmark = pytest.mark.slow


def test_each_kind_of_fault_ends_in_the_undisturbed_result_or_a_refusal(tmp_path):
    """The script's exit status says so. Its first seven faults cover every kind and verb."""
    script = CONF.parent / "benchmarks/faults.py"
    assert "7 faults took" in launch([sys.executable, script, "--faults=7"], tmp_path)
