import os
import subprocess
import sys
import zipfile

import pytest

from mammostyle.config.composition import CONF

pytestmark = pytest.mark.slow


def test_the_wheel_runs_from_another_folder_with_its_own_configs(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path]
    subprocess.run([*build, CONF.parent], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    demo = tmp_path / "site/mammostyle/conf/experiment/demo.yaml"
    demo.write_text(demo.read_text() + "\nseed: 1234\n")
    printed = subprocess.check_output(
        [sys.executable, "-m", "mammostyle", "train", "experiment=demo", "--cfg", "job"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert "\nseed: 1234\n" in printed

    study = CONF.parent / "src/mammostyle/study"
    for file in [*study.glob("static/*"), study / "schema.sql", study / "survey.yaml"]:
        assert (tmp_path / "site" / file.relative_to(study.parents[1])).is_file()
